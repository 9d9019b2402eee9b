"""Connects screens to the gateway. What is sent while no screen is open waits in the outbox."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

from ...core.contracts.ids import new_id
from ...core.contracts.people import LOCAL_OWNER, Address
from ...core.contracts.store import StoreError
from .. import protocol as p
from ..document import paragraph
from .frames import Draft, FromScreen, Show, ToScreen, Typed, Welcome

Display = Callable[[ToScreen], Awaitable[None]]


class Terminal:
    """The `Channel` for `sayso chat`."""

    name = "local"
    limits = p.Limits(
        text=200_000,
        measure=lambda block: len(block.text) + 2,
        file_out=50_000_000,
        private_preview=0.1,
        private_drafts=True,
        caption=100_000,
    )

    def __init__(self, downloads: Path) -> None:
        self._downloads = downloads
        self._screens: dict[Address, list[Display]] = {}
        self._running = asyncio.Event()

    async def run(self, host: p.Host) -> None:
        self._host = host
        host.alive()
        self._running.set()

    async def attend(self, address: Address, frames: AsyncIterator[FromScreen], display: Display) -> None:
        """Serve one screen until its frames end."""
        await self._running.wait()
        await display(Welcome(tuple(self._host.commands())))
        self._screens.setdefault(address, []).append(display)
        try:
            self._host.arrived(address)
            async for frame in frames:
                if answer := await self._take(address, frame):
                    await display(Show(new_id(), p.Part((paragraph(answer),))))
        finally:
            self._screens[address].remove(display)
            if not self._screens[address]:
                del self._screens[address]

    async def _take(self, address: Address, frame: FromScreen) -> str:
        try:
            if isinstance(frame, Typed):
                await self._host.receive(p.Inbound(new_id(), address, LOCAL_OWNER, frame.text))
                return ""
            return await self._host.click(p.Click(new_id(), address, frame.message_id, LOCAL_OWNER, frame.data))
        except StoreError as error:
            return f"That was not stored, so try it again. {error}"

    async def _display(self, address: Address, frame: ToScreen) -> None:
        shown = await asyncio.gather(*(show(frame) for show in self._screens.get(address, ())), return_exceptions=True)
        if all(shown):  # Each is None or an error.
            raise p.Absent("no terminal has this chat open")

    async def send(self, address: Address, part: p.Part, key: str) -> str:
        await self._display(address, Show(key, part))
        return key

    async def find(self, address: Address, part: p.Part | None, key: str, since: float) -> str | None:
        return None

    async def edit(self, address: Address, message_id: str, part: p.Part) -> None:
        await self._display(address, Show(message_id, part))

    async def delete(self, address: Address, message_id: str) -> None:
        """Only previews are deleted, and here they are drafts."""

    async def preview(self, address: Address, part: p.Part, key: str, message_id: str | None, person: str) -> None:
        await self._display(address, Draft(part))

    async def typing(self, address: Address) -> None:
        await self._display(address, Draft(None))

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self.send_upload(address, p.Upload(name, data), key)

    async def send_upload(self, address: Address, upload: p.Upload, key: str) -> None:
        """A terminal shows no picture, so it gives the path of a copy to open."""
        path = self._downloads / key / Path(upload.name).name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            await asyncio.to_thread(path.write_bytes, upload.data)
        except OSError as error:
            raise p.Retry(f"can't write {path}: {error.strerror}") from None
        size = " (a picture, {} by {} pixels)".format(*upload.picture) if upload.picture else ""
        await self.send(address, p.Part((paragraph(f"📎 {path}{size}"), *upload.caption)), key)

    async def close(self) -> None:
        """The screens' connections belong to whoever opened them."""
