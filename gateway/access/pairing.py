"""Listens on one platform until someone sends the pairing code. No model is called, and no other message is kept."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from ...channels.markdown.blocks import parse
from ...channels.protocol import Channel, Click, CommandInfo, Inbound, Part, SendError
from ...core.contracts.ids import new_id
from ...core.contracts.people import Address, Person
from ...core.contracts.store import Claim, Conflict
from .admission import Admission


class Pairing:
    """The `Host` of a channel during `sayso setup`. It waits for the pairing code, and ignores all else."""

    def __init__(self, channel: Channel, admission: Admission, listening: Callable[[], None]) -> None:
        self._channel, self._admission, self._store = channel, admission, admission.people.store
        self._listening: Callable[[], None] | None = listening
        self._paired: asyncio.Future[Inbound] = asyncio.get_running_loop().create_future()

    async def owner(self) -> Person:
        """Run the channel until someone sends the code, and return who did. Raises `ChannelError` or `SendError`."""
        receiving = asyncio.create_task(self._channel.run(self))
        try:
            either: list[asyncio.Future[Any]] = [receiving, self._paired]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not self._paired.done():
                await receiving
                raise SendError("the connection closed")
            message = self._paired.result()
            with contextlib.suppress(SendError):
                welcome = Part(tuple(parse("You are now an owner. Write to me once Sayso is running.")))
                await self._channel.send(message.address, welcome, new_id())
            return message.sender
        finally:
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)
            await self._channel.close()

    async def receive(self, message: Inbound) -> None:
        typed = "".join(filter(str.isalnum, message.text.removeprefix("/start"))).upper()
        if message.address.private and typed == self._admission.code.replace("-", "") and not self._paired.done():
            with contextlib.suppress(Conflict):  # So that the daemon passes over it, should it come again.
                await self._store.commit([Claim(f"{self._channel.name}:{message.key}")])
            self._paired.set_result(message)

    def alive(self) -> None:
        if listening := self._listening:
            self._listening = None
            listening()

    async def click(self, click: Click) -> str:
        return "Sayso is being set up. Try again once it is running."

    async def recall(self) -> dict[str, str]:
        return {}

    async def remember(self, key: str, value: str | None) -> None:
        """The daemon's cursors stay where they are."""

    async def moved(self, old: str, new: str) -> None:
        """The daemon learns of it at its first send."""

    async def people(self) -> Sequence[str]:
        return ()

    async def discarded(self, since: float, kept: float) -> None:
        """The daemon finds that out for itself."""

    def arrived(self, address: Address) -> None:
        """Nothing waits to be sent."""

    def commands(self) -> Sequence[CommandInfo]:
        return ()
