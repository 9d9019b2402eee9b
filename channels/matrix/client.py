"""The bot's signed-in session. It sends and reads a room's events, the same way whether or not that is encrypted."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from functools import partial

from ..protocol import ChannelError, Doubtful, Refused, Retry
from ..registration import Folders
from . import signing
from .allowance import Allowance
from .api import Api, Query, Rejected, path, patiently
from .encryption import Encryption
from .events import ENCRYPTED, MESSAGE, Event, Json, is_too_long, list_at, table_at, text_at
from .key_store import KeyStore
from .rooms import Room, Rooms

log = logging.getLogger(__name__)

SEND_KEY = "sayso.key"
"""Holds the gateway's key in each new message, outside any encryption. A transaction id is forgotten after a day."""
NO_DEVICE = "MATRIX_ACCESS_TOKEN belongs to no device. Run `sayso setup`, and sign in with the bot's password."
_PAGE = 100


@dataclass(frozen=True, slots=True)
class Identity:
    """Whose a token is."""

    user: str
    device: str


async def who_am_i(api: Api) -> Identity:
    answer = await api.get("client/v3/account/whoami")
    if not text_at(answer, "device_id"):
        raise ChannelError(NO_DEVICE)
    return Identity(text_at(answer, "user_id"), text_at(answer, "device_id"))


class Client:
    """One device of the bot's account. Its methods raise `SendError`."""

    def __init__(self, api: Api, me: Identity, folders: Folders, allowance: Allowance) -> None:
        self.api, self.user, self.allowance = api, me.user, allowance
        self._device, self._secrets = me.device, folders.secrets
        self._keys = KeyStore(folders.device, me.user, me.device)
        self.rooms, self.encryption = Rooms(api, me.user), Encryption(api, self._keys, me.device)

    async def open(self, recovery_key: str) -> None:
        await self.rooms.load()
        keys = await signing.published(self.api, self.user, self._device)
        await self.encryption.publish(keys)
        if not keys.device:  # A new device has keys to sign only now.
            keys = await signing.published(self.api, self.user, self._device)
        if not keys.is_signed:
            try:
                await signing.sign_device(self.api, keys, await asyncio.to_thread(self._seed), recovery_key)
            except Refused as refusal:
                log.warning("Matrix: %s The cause: %s. %s", signing.UNSIGNED, refusal, signing.UNSIGNED_FIX)

    def _seed(self) -> bytes:
        """It outlasts the device, so that the bot's next one is signed by the same keys."""
        file = self._secrets / "signing-seed"
        if not (file.exists() and file.stat().st_size):
            self._secrets.mkdir(0o700, parents=True, exist_ok=True)
            with open(os.open(file, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as new:
                new.write(os.urandom(32))
                os.fsync(new.fileno())
        return file.read_bytes()

    async def close(self) -> None:
        await self._keys.close()

    async def send(self, room: Room, content: Json, key: str) -> str:
        """Send a message, and return its event's id. The homeserver answers a repeated key with the first event."""
        if not room.is_encrypted:
            return await self.send_as_is(room.id, MESSAGE, content | {SEND_KEY: key}, key)
        try:
            sealed = await self.encryption.sealed(room, content)
        except Doubtful as problem:  # That is about the keys. The message has not left.
            raise Retry(str(problem)) from problem
        return await self.send_as_is(room.id, ENCRYPTED, sealed | {SEND_KEY: key}, key)

    async def send_as_is(self, room_id: str, kind: str, content: Json, transaction: str) -> str:
        return await self._new_event(path("client/v3/rooms/{}/send/{}/{}", room_id, kind, transaction), content)

    async def delete(self, room_id: str, event_id: str) -> None:
        await self._new_event(path("client/v3/rooms/{}/redact/{}/{}", room_id, event_id, f"delete {event_id}"), {})

    async def _new_event(self, where: str, content: Json) -> str:
        self.allowance.spend()
        try:
            return text_at(await self.api.put(where, content), "event_id")
        except Retry as problem:
            if problem.after:
                self.allowance.run_out()
            raise

    async def event(self, room_id: str, event_id: str) -> Event | None:
        """As it was first sent, and decrypted. None if the bot can't see it or read it."""
        if is_too_long(event_id):
            return None
        try:
            raw = await self.api.get(path("client/v3/rooms/{}/event/{}", room_id, event_id))
        except Rejected:
            return None
        return await self.encryption.opened(Event(room_id, raw))

    async def is_deleted(self, room_id: str, event_id: str) -> bool:
        raw = await self.api.get_if_there(path("client/v3/rooms/{}/event/{}", room_id, event_id))
        return not table_at(raw, "content")

    async def as_it_reads_now(self, event: Event) -> Event:
        edit = event.latest_edit and await self.encryption.opened(event.latest_edit)
        return (edit and event.edited_by(edit)) or event

    def related(self, room_id: str, event_id: str, relation: str) -> AsyncIterator[Event]:
        """The events that have this relation to it, newest first, and still encrypted."""
        return self._pages(room_id, path("client/v1/rooms/{}/relations/{}/{}", room_id, event_id, relation), {})

    def history(self, room_id: str, query: Query) -> AsyncIterator[Event]:
        """The room's events, newest first, and still encrypted."""
        return self._pages(room_id, path("client/v3/rooms/{}/messages", room_id), query)

    async def _pages(self, room_id: str, where: str, query: Query) -> AsyncIterator[Event]:
        query = {"dir": "b", "limit": _PAGE, **query}
        while True:
            page = await patiently(partial(self.api.get, where, query))
            for raw in list_at(page, "chunk"):
                yield Event(room_id, table_at(raw))
            following = text_at(page, "end") or text_at(page, "next_batch")
            if not following or following == query.get("from"):
                return
            query = {**query, "from": following}
