"""End-to-end encryption: publishes the device's keys, hands out room keys, and seals and opens events.

matrix-nio's machine does the cryptography. Its client is not used, because that tries calls again by itself, and takes
a room key for delivered even if sending it failed.
"""

import asyncio
import contextlib
import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import partial

import nio
import peewee
from nio.crypto import Olm

from ...core.contracts.ids import new_id
from ..protocol import ChannelError, Retry
from .api import Api, path
from .events import ENCRYPTED, MESSAGE, RELATES_TO, Event, Json, list_at, number_at, table_at, text_at
from .key_store import KeyStore
from .rooms import Room
from .signing import Published

log = logging.getLogger(__name__)

FOREIGN_DEVICE = "MATRIX_ACCESS_TOKEN belongs to a session whose encryption keys Sayso doesn't have."
FOREIGN_DEVICE_FIX = "Run `sayso setup`, and sign in with the bot's password. A token from a chat app can't be shared."
_ONE_TIME_KEYS = "signed_curve25519"


class Encryption:
    """The bot's device. It gives room keys to every device that the homeserver lists for a room's members."""

    def __init__(self, api: Api, store: KeyStore, device: str) -> None:
        self._api, self._store, self._device = api, store, device
        self._sealing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._device_changes = 0

    async def publish(self, known: Published) -> None:
        """Make the device known. Raises `ChannelError` rather than overwrite another program's keys."""
        published = text_at(known.device, "keys", f"ed25519:{self._device}")

        def own_key(olm: Olm) -> str:
            olm.account.shared = bool(published)
            return str(olm.account.identity_keys["ed25519"])

        if published and not self._store.exists():  # No keys are made then, so that `sayso doctor` can tell too.
            raise ChannelError(f"{FOREIGN_DEVICE} {FOREIGN_DEVICE_FIX}")
        if await self._store.use(own_key) != published and published:
            raise ChannelError(f"{FOREIGN_DEVICE} {FOREIGN_DEVICE_FIX}")
        await self._upload_keys()

    async def receive(self, sync: Json) -> None:
        """Store the keys that came with a sync. The next sync has the homeserver delete them."""
        changed = [*list_at(sync, "device_lists", "changed"), *list_at(sync, "device_lists", "left")]
        self._device_changes += bool(changed)

        def take(olm: Olm) -> None:
            olm.tracked_users -= set(changed)
            olm.uploaded_key_count = number_at(sync, "device_one_time_keys_count", _ONE_TIME_KEYS)
            if messages := list_at(sync, "to_device", "events"):
                for message in messages:
                    _take_room_key(olm, table_at(message))
                olm.save_account()  # A one-time key that was used is now gone from it.

        await self._store.use(take)

    async def keep_up(self) -> None:
        """Replace the one-time keys that were used, and start anew with each device whose messages can't be opened."""
        await self._upload_keys()
        if stuck := await self._store.use(lambda olm: [(d.user_id, d.id) for d in olm.wedged_devices]):
            await self._start_sessions(stuck)
            await self._store.use(lambda olm: olm.wedged_devices.clear())
        for message in await self._store.use(lambda olm: list(olm.outgoing_to_device_messages)):
            await self._to_devices(message.type, message.as_dict())
            await self._store.use(partial(Olm.handle_response, response=nio.ToDeviceResponse(message)))

    async def opened(self, event: Event) -> Event | None:
        """The event as its sender wrote it. None while its key is missing."""
        if event.type != ENCRYPTED or not event.content:
            return event
        plain = await self._store.use(partial(_decrypt, event=event))
        if plain is None:
            return None
        # The homeserver files an event by the relation that it can see, so that one counts.
        relation = table_at(event.content, RELATES_TO) or table_at(plain, "content", RELATES_TO)
        content = table_at(plain, "content") | {RELATES_TO: relation}
        return Event(event.room, event.raw | {"type": text_at(plain, "type"), "content": content})

    async def sealed(self, room: Room, content: Json) -> Json:
        """The content of an encrypted message, once each device in the room has been sent its key."""
        async with self._sealing[room.id]:
            await self._learn_devices(room.members)
            if await self._store.use(partial(_needs_a_new_key, room=room)):
                await self._share_a_new_key(room)
            sealed = await self._store.use(partial(_encrypt, room=room, plain={"type": MESSAGE, "content": content}))
        return sealed | ({RELATES_TO: content[RELATES_TO]} if RELATES_TO in content else {})

    async def _upload_keys(self) -> None:
        def fresh_keys(olm: Olm) -> Json:
            if not olm.should_upload_keys:
                return {}
            keys: Json = olm.share_keys()
            olm.save_account()  # Before anyone can use them.
            return keys

        if keys := await self._store.use(fresh_keys):
            counts = await self._api.post("client/v3/keys/upload", keys)
            uploaded = nio.KeysUploadResponse(0, number_at(counts, "one_time_key_counts", _ONE_TIME_KEYS))
            await self._store.use(partial(Olm.handle_response, response=uploaded))

    async def _learn_devices(self, users: Collection[str]) -> None:
        changes = self._device_changes
        if not (unknown := await self._store.use(lambda olm: set(users) - olm.tracked_users)):
            return
        answer = await self._api.post("client/v3/keys/query", {"device_keys": dict.fromkeys(unknown, ())})

        def learn(olm: Olm) -> None:
            for user in unknown & table_at(answer, "device_keys").keys():
                with _passing_over_nonsense():
                    olm.handle_response(nio.KeysQueryResponse({user: table_at(answer, "device_keys", user)}, {}))
            if changes != self._device_changes:  # The answer may be from before that.
                olm.tracked_users -= unknown

        await self._store.use(learn)

    async def _share_a_new_key(self, room: Room) -> None:
        def without_a_session(olm: Olm) -> list[tuple[str, str]]:
            missing = olm.get_missing_sessions(list(room.members))
            return [(user, device) for user, devices in missing.items() for device in devices]

        def messages(olm: Olm) -> list[Json]:
            olm.create_outbound_group_session(room.id)
            batches = olm.share_group_session_parallel(room.id, list(room.members), ignore_unverified_devices=True)
            return [batch for _, batch in batches]

        def note_shared(olm: Olm) -> None:
            if session := olm.outbound_group_sessions.get(room.id):
                session.users_shared_with, session.shared = _devices(olm, room), True

        await self._start_sessions(await self._store.use(without_a_session))
        for batch in await self._store.use(messages):
            await self._to_devices(ENCRYPTED, batch)
        await self._store.use(note_shared)

    async def _start_sessions(self, devices: Collection[tuple[str, str]]) -> None:
        if not devices:
            return
        wanted: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for user, device in devices:
            wanted[user][device] = _ONE_TIME_KEYS
        answer = await self._api.post("client/v3/keys/claim", {"one_time_keys": wanted})

        def start(olm: Olm) -> None:
            for user, device in devices:
                if key := table_at(answer, "one_time_keys", user, device):
                    with _passing_over_nonsense():
                        olm.handle_response(nio.KeysClaimResponse({user: {device: key}}, {}))

        await self._store.use(start)

    async def _to_devices(self, kind: str, batch: Json) -> None:
        await self._api.put(path("client/v3/sendToDevice/{}/{}", kind, new_id()), batch)


@contextlib.contextmanager
def _passing_over_nonsense() -> Iterator[None]:
    """Anyone can send keys and ciphertext, and the library raises errors of every kind for malformed ones."""
    try:
        yield
    except peewee.PeeweeException:
        raise
    except Exception as error:
        log.debug("Matrix: a key or a ciphertext was passed over: %s", type(error).__name__)


def _take_room_key(olm: Olm, message: Json) -> None:
    """Requests for keys and for verification get no answer, so only encrypted messages matter."""
    if text_at(message, "type") == ENCRYPTED:
        with _passing_over_nonsense():
            olm.handle_to_device_event(nio.ToDeviceEvent.parse_event(message))


def _decrypt(olm: Olm, event: Event) -> Json | None:
    with _passing_over_nonsense():
        # The sender's key and device are optional in an event, so the room key is found by its own id alone.
        wanted = event.content["session_id"]
        key = next(keys[wanted] for keys in olm.inbound_group_store[event.room].values() if wanted in keys)
        text, index = key.decrypt(event.content["ciphertext"])
        named = event.content | {"sender_key": key.sender_key, "device_id": ""}
        sealed = nio.MegolmEvent.from_dict(event.raw | {"content": named})
        if olm.message_index_ok(index, sealed):  # Otherwise someone has copied another event's ciphertext.
            return table_at(json.loads(text))
    return None


def _devices(olm: Olm, room: Room) -> set[tuple[str, str]]:
    return {(user, device.id) for user in room.members for device in olm.device_store.active_user_devices(user)}


def _needs_a_new_key(olm: Olm, room: Room) -> bool:
    """A device that has left can't read what follows, and one that is new can't read what came before."""
    if olm.should_share_group_session(room.id):
        return True
    return bool(olm.outbound_group_sessions[room.id].users_shared_with != _devices(olm, room))


def _encrypt(olm: Olm, room: Room, plain: Json) -> Json:
    if olm.should_share_group_session(room.id):  # The keys were read from disk again meanwhile.
        raise Retry("the room's key must be shared again")
    sealed: Json = olm.group_encrypt(room.id, plain)
    return sealed
