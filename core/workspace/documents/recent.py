"""Holds a few large things in memory for a short time."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

SECONDS = 600
"""How long a thing is held after its last use."""


class Recent(Generic[T]):
    """A cache with a limit on its whole size. It is only for the event loop's thread."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._held: dict[Hashable, tuple[T, int, asyncio.TimerHandle]] = {}

    def get(self, key: Hashable) -> T | None:
        if key not in self._held:
            return None
        value, size, _ = self._held[key]
        self.put(key, value, size)
        return value

    def put(self, key: Hashable, value: T, size: int) -> None:
        """What was used longest ago makes room."""
        self.drop(key)
        while self._held and size > self._room:
            self.drop(next(iter(self._held)))
        self._held[key] = (value, size, asyncio.get_running_loop().call_later(SECONDS, self.drop, key))
        self._room -= size

    def drop(self, key: Hashable) -> None:
        if held := self._held.pop(key, None):
            self._room += held[1]
            held[2].cancel()
