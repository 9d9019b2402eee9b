"""Turns contract dataclasses into JSON text and back."""

from functools import cached_property
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Discriminator, TypeAdapter

from ..contracts.inbox import Input
from ..contracts.journal import Entry
from ..contracts.sessions import Session
from ..contracts.store import Send
from .upgrades import upgraded

T = TypeVar("T")


class Codec(Generic[T]):
    """Writes values of one type as JSON text, and reads them back with validation."""

    def __init__(self, shape: Any) -> None:
        self.shape = shape

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        # Built on first use, because building them all would slow the start.
        return TypeAdapter(self.shape)

    def dump(self, value: T) -> str:
        return self._adapter.dump_json(value, warnings="error").decode()  # What can't be read back is never stored.

    def load(self, text: str) -> T:
        return self._adapter.validate_json(upgraded(self.shape, text))


ENTRY: Codec[Entry] = Codec(Annotated[Entry, Discriminator("kind")])
INPUT: Codec[Input] = Codec(Annotated[Input, Discriminator("kind")])
SESSION: Codec[Session] = Codec(Session)
SEND: Codec[Send] = Codec(Send)
