"""A wrapper around a channel that notes what the live check does through it, so that all of it can be removed."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Coroutine
from typing import Any, TypeVar, cast

from ....channels.protocol import Channel, Doubtful, Host, Part, Refused, SendError, Upload, Uploader
from ....core.contracts.ids import new_id
from ....core.contracts.people import Address
from ....core.contracts.store import StoreError
from ....core.loop.engine import Engine
from ...outbound.previews import SHOWN, ShownPreview

T = TypeVar("T")


class Watched:
    """The `Channel` that the check sends through. Whoever made the real one runs and closes it.

    Each message is stored as a preview whose turn is over. So if the process dies, the next start deletes it.
    """

    def __init__(self, channel: Channel, engine: Engine, address: Address) -> None:
        self.name, self.limits = channel.name, channel.limits
        self._channel, self._engine, self._address = channel, engine, address
        self.standing: dict[str, str] = {}
        """The key of each message's record, by the message's id, from the oldest on."""
        self.files_without_id = 0
        self.in_doubt: set[str] = set()
        """The keys of the sends that may have made a message whose id is not known."""
        self.previews = 0
        self.last_failure: SendError | None = None
        self.refused_edit: Refused | None = None
        self._under_way: set[asyncio.Task[Any]] = set()

    async def run(self, host: Host) -> None:
        raise RuntimeError("The channel is running already.")

    async def close(self) -> None:
        """Give up on the sends that are still under way."""
        for task in self._under_way:
            task.cancel()
        await self.settled()

    async def settled(self) -> None:
        """Wait for the sends whose callers were cancelled."""
        if self._under_way:
            await asyncio.wait(self._under_way)

    async def send(self, address: Address, part: Part, key: str) -> str:
        return await self._making(key, self._channel.send(address, part, key))

    async def preview(self, address: Address, part: Part, key: str, message_id: str | None, person: str) -> str | None:
        call = self._channel.preview(address, part, key, message_id, person)
        makes_none = message_id is not None or self.limits.private_drafts
        shown_in = await (self._noting(call) if makes_none else self._making(key, call))
        if shown_in:
            await self._keep(shown_in)
        self.previews += 1
        return shown_in

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self._making(key, self._counting(self._channel.send_file(address, name, data, key)))

    async def find(self, address: Address, part: Part | None, key: str, since: float) -> str | None:
        found = await self._noting(self._channel.find(address, part, key, since))
        if found:
            await self._keep(found)
        if found or self.limits.finds:
            self.in_doubt.discard(key)
        return found

    async def edit(self, address: Address, message_id: str, part: Part) -> None:
        try:
            await self._noting(self._channel.edit(address, message_id, part))
        except Refused as refusal:
            self.refused_edit = refusal
            raise

    async def delete(self, address: Address, message_id: str) -> None:
        await self._noting(self._channel.delete(address, message_id))
        await self.forget(message_id)

    async def typing(self, address: Address) -> None:
        await self._channel.typing(address)

    async def forget(self, message_id: str) -> None:
        """Note that a message is gone, or that no start could delete it."""
        if record := self.standing.pop(message_id, None):
            with contextlib.suppress(StoreError):  # The next start then finds nothing to delete.
                await self._engine.commit([SHOWN.delete(record)])

    async def _keep(self, message_id: str) -> None:
        if message_id not in self.standing:
            record = self.standing[message_id] = new_id()
            shown = ShownPreview(self._address, record, time.time(), message_id)
            with contextlib.suppress(StoreError):  # The record matters only after a crash.
                await self._engine.commit([SHOWN.put(record, shown, tag=self.name)])

    async def _counting(self, upload: Awaitable[str | None]) -> str | None:
        file_id = await upload
        if not file_id:
            self.files_without_id += 1
        return file_id

    async def _noting(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except SendError as failure:
            self.last_failure = failure
            raise

    async def _making(self, key: str, call: Coroutine[Any, Any, T]) -> T:
        """A call that makes a message. It outlasts its caller, since only its answer has the message's id."""

        async def to_its_end() -> T:
            try:
                made = await self._noting(call)
            except (Doubtful, asyncio.CancelledError):
                self.in_doubt.add(key)
                raise
            if isinstance(made, str):
                await self._keep(made)
            return made

        task = asyncio.create_task(to_its_end())
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(task)


class _WatchedUploader(Watched):
    """The same for a channel that is an `Uploader`."""

    async def send_upload(self, address: Address, upload: Upload, key: str) -> str | None:
        return await self._making(key, self._counting(cast(Uploader, self._channel).send_upload(address, upload, key)))


def watch(channel: Channel, engine: Engine, address: Address) -> Watched:
    """A wrapper that is an `Uploader` only if the channel is, so that a file goes as it always would."""
    return (_WatchedUploader if isinstance(channel, Uploader) else Watched)(channel, engine, address)
