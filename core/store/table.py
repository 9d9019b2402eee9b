"""Typed access to one kind of record."""

import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ..contracts.store import Delete, Put, Record, Store
from .codec import Codec
from .unreadable import load_record

T = TypeVar("T")


class Table(Generic[T]):
    def __init__(self, kind: str, shape: type[T], *, if_unreadable: Callable[[str], T] | None = None) -> None:
        """A record that no longer parses counts as absent.

        Where absence would allow something, `if_unreadable` gives the value that stands for it, by its key.
        """
        self.kind, self.if_unreadable = kind, if_unreadable
        self.codec: Codec[T] = Codec(shape)

    def put(
        self,
        key: str,
        value: T,
        *,
        scope: str = "",
        tag: str = "",
        at: float | None = None,
        expect: int | None = None,
    ) -> Put:
        at = time.time() if at is None else at
        return Put(Record(self.kind, key, self.codec.dump(value), scope, tag, at), expect, self.codec)

    def delete(self, key: str) -> Delete:
        return Delete(self.kind, key)

    def load(self, store: Store, record: Record) -> T | None:
        value = load_record(store, self.codec, record)
        return self.if_unreadable(record.key) if value is None and self.if_unreadable else value

    async def get(self, store: Store, key: str) -> T | None:
        return (await self.versioned(store, key))[0]

    async def versioned(self, store: Store, key: str) -> tuple[T | None, int]:
        """The value, and the version to `expect` when changing it."""
        record = await store.record(self.kind, key)
        return (self.load(store, record), record.version) if record else (None, 0)

    async def find(self, store: Store, **filters: Any) -> dict[str, T]:
        """Values by key, oldest first. The filters are those of `Store.records`."""
        loaded = ((r.key, self.load(store, r)) for r in await store.records(self.kind, **filters))
        return {key: value for key, value in loaded if value is not None}
