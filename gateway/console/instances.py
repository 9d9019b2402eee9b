"""The instances that have sessions, and what people call them. Their folders' names end in a hash, and can't tell."""

import asyncio
import contextlib
import math
import time
from collections.abc import Collection

from ...channels.protocol import ChannelError, Namer, SendError
from ...core.contracts.people import LOCAL_OWNER, Address
from ...core.contracts.sessions import Session
from ..daemon.app import App

_PAGE = 500
_OVERLAP = 60.0
"""Seconds of sessions that are read twice, since commits and the clocks of a cluster are not quite in order."""
_SESSIONS_KEPT = 300.0
"""Seconds after which all sessions are read again, so that erased ones drop out."""
_PATIENCE = 1.5
"""Seconds that one listing waits for the platforms to name their chats. The next goes on where it stopped."""
_NAME_KEPT, _FAILURE_KEPT = 3600.0, 60.0


class Instances:
    """Reads through all sessions a page at a time, and for a while after that only those that were used since."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._sessions: dict[tuple[str, str], Session] = {}
        self._groups: dict[str, Address] = {}
        self._chat_names: dict[str, tuple[str, float]] = {}
        """By room, its name and when to ask again."""
        self._read_to = self._expires = -math.inf
        self._reading = asyncio.Lock()

    async def sessions(self) -> list[Session]:
        """One for each instance in each of its chats."""
        async with self._reading:
            if time.monotonic() > self._expires:
                self._sessions, self._read_to, self._expires = {}, -math.inf, time.monotonic() + _SESSIONS_KEPT
            began, until, limit = time.time(), None, _PAGE
            while page := await self._app.store.sessions(until=until, limit=limit):
                self._note(page)
                if len(page) < limit or page[-1].updated < self._read_to:
                    break
                # Those that share the last one's time may go on beyond the page, so they are read again.
                limit = limit * 2 if page[0].updated == page[-1].updated else _PAGE
                until = math.nextafter(page[-1].updated, math.inf)
            self._read_to = began - _OVERLAP
        return list(self._sessions.values())

    def _note(self, page: list[Session]) -> None:
        for session in page:
            address = session.address
            self._sessions[session.instance, address.room if address else ""] = session
            if address and not address.private:
                self._groups[address.room] = Address(address.platform, address.chat)

    async def names(self, instance_ids: Collection[str]) -> dict[str, str]:
        """By id, the name of the person or the chat, or else the id itself."""
        await self._ask_platforms(instance_ids)
        return {instance_id: await self._name(instance_id) for instance_id in instance_ids}

    async def matching(self, instance_ids: Collection[str], text: str) -> set[str]:
        """Those whose id or name holds the text, in any case."""
        await self._ask_platforms(instance_ids)
        people, wanted = await self._app.people.matching(text), text.casefold()
        return {
            one
            for one in instance_ids
            if one.removeprefix("web:") in people or wanted in f"{self._chat_name(one)}\n{one}".casefold()
        }

    async def _name(self, instance_id: str) -> str:
        if instance_id in self._groups:
            return self._chat_name(instance_id) or instance_id
        person_id = instance_id.removeprefix("web:")
        name = await self._app.people.name(person_id) or ("Owner" if person_id == LOCAL_OWNER.id else person_id)
        return name if person_id == instance_id else f"{name}, in the console"

    def _chat_name(self, room: str) -> str:
        return self._chat_names.get(room, ("", 0.0))[0]

    async def _ask_platforms(self, instance_ids: Collection[str]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                for room in instance_ids:
                    if room in self._groups and self._chat_names.get(room, ("", 0.0))[1] <= time.monotonic():
                        await self._ask_platform(self._groups[room])

    async def _ask_platform(self, chat: Address) -> None:
        link = self._app.links.get(chat.platform)
        if not (link and isinstance(link.channel, Namer)):
            return
        self._chat_names[chat.room] = self._chat_name(chat.room), time.monotonic() + _FAILURE_KEPT
        with contextlib.suppress(SendError, ChannelError):
            name = await link.channel.name_of(link.outward(chat))
            self._chat_names[chat.room] = name or self._chat_name(chat.room), time.monotonic() + _NAME_KEPT
