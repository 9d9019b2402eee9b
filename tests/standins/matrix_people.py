"""Accounts on the real Synapse. A person's encryption is done by matrix-nio's own client."""

import asyncio
import functools
import hashlib
import hmac
import json
import logging
import time
import uuid
from urllib.parse import quote

import httpx

from tests.standins.synapse import PUPPETEER, SERVER, synapse_url

PASSWORD = "the bot's pass phrase"
ENCRYPTION = {"type": "m.room.encryption", "state_key": "", "content": {"algorithm": "m.megolm.v1.aes-sha2"}}


def register(name, *, admin=False):
    """A new ordinary account with `PASSWORD`. Returns its first token."""
    url = f"{synapse_url()}/_synapse/admin/v1/register"
    nonce = httpx.get(url, trust_env=False).json()["nonce"]
    signed = "\0".join((nonce, name, PASSWORD, "admin" if admin else "notadmin")).encode()
    account = {"nonce": nonce, "username": name, "password": PASSWORD, "admin": admin, "displayname": "Sayso"}
    mac = hmac.new(b"for tests", signed, hashlib.sha1).hexdigest()
    return httpx.post(url, json=account | {"mac": mac}, trust_env=False, timeout=60).json()["access_token"]


@functools.cache
def admin_token():
    return register("admin", admin=True)


class Account:
    """Calls Synapse directly, past any fault that a test has set."""

    def __init__(self, http, user, token):
        self.http, self.user, self.token = http, user, token

    async def call(self, method, path, *ids, body=None, data=None, allow=(), **query):
        """`path` is under `/_matrix/client/v3/` unless it starts with a slash. `allow` lists the errors to return."""
        path = path.format(*(quote(one, safe="") for one in ids))
        url = synapse_url() + (path if path.startswith("/") else f"/_matrix/client/v3/{path}")
        if self.token == PUPPETEER and self.user:
            query["user_id"] = self.user
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self.http.request(method, url, params=query, json=body, data=data, headers=headers) as response:
            if "/download/" in path and response.ok:
                return await response.read()
            answer = await response.json()
        assert response.ok or answer["errcode"] in allow, (path, answer)
        return answer

    async def join(self, room):
        await self.call("POST", "join/{}", room, body={})


class _NoStore:
    """A person's keys last only as long as the test, and matrix-nio's own stores can't be shared between threads."""

    def __init__(self, *_):
        from nio.crypto import DeviceStore, GroupSessionStore, SessionStore

        self.load_sessions, self.load_inbound_group_sessions = SessionStore, GroupSessionStore
        self.load_device_keys, self.load_outgoing_key_requests, self.load_encrypted_rooms = DeviceStore, dict, set

    def __getattr__(self, name):
        return lambda *_: None


class Person(Account):
    def __init__(self, http, user):
        super().__init__(http, user, PUPPETEER)
        self.app, self._lock, self._seen = None, asyncio.Lock(), {}

    @classmethod
    async def new(cls, http, localpart, name):
        account = {"type": "m.login.application_service", "username": localpart, "inhibit_login": True}
        await Account(http, "", PUPPETEER).call("POST", "register", body=account)
        person = cls(http, f"@{localpart}:{SERVER}")
        await person.call("PUT", "profile/{}/displayname", person.user, body={"displayname": name})
        return person

    async def open_app(self):
        """Sign in on a new device that can encrypt, in place of the last one."""
        import nio

        logging.getLogger("nio").setLevel(logging.ERROR)
        await self.close()
        login = {"type": "m.login.application_service", "identifier": {"type": "m.id.user", "user": self.user}}
        session = await Account(self.http, "", PUPPETEER).call("POST", "login", body=login)
        config = nio.AsyncClientConfig(store=_NoStore, encryption_enabled=True)
        self.app, self._seen = nio.AsyncClient(synapse_url(), self.user, store_path="unused", config=config), {}
        self.app.restore_login(self.user, session["device_id"], session["access_token"])
        await self.app.keys_upload()

    async def close(self):
        if self.app:
            await self.app.close()

    async def make_room(self, *invited, encrypted=False, **options):
        request = {"preset": "private_chat", "invite": invited, "initial_state": [ENCRYPTION] * encrypted}
        return (await self.call("POST", "createRoom", body=request | options))["room_id"]

    async def send(self, room, kind, content, *, behind=0):
        at = int((time.time() - behind) * 1000)
        sent = await self.call("PUT", "rooms/{}/send/{}/{}", room, kind, uuid.uuid4().hex, body=content, ts=at)
        return sent["event_id"]

    async def encrypt(self, room, kind, content, changes):
        """`changes` counts the devices and members that have come, so that the app looks again only when it must."""
        async with self._lock:
            if self._seen.get(room) != changes:
                self._seen[room] = changes
                await self.app.sync(timeout=0)
                await self.app.joined_members(room)
                self.app.olm.add_changed_users(set(self.app.rooms[room].users))
                await self.app.keys_query()
                self.app.invalidate_outbound_session(room)
            if self.app.olm.should_share_group_session(room):
                await self.app.share_group_session(room, ignore_unverified_devices=True)
            return self.app.encrypt(room, kind, content)[1]

    async def decrypt(self, room, content):
        """The type and the content. None if this person's app has not been given the key."""

        def key():
            return self.app.olm.inbound_group_store.get(room, content["sender_key"], content["session_id"])

        async with self._lock:
            for _ in range(3):  # Synapse may answer the first from its cache.
                if not key():
                    await self.app.sync(timeout=0)
                    if self.app.should_upload_keys:
                        await self.app.keys_upload()
        plain = key() and json.loads(key().decrypt(content["ciphertext"])[0])
        return plain and (plain["type"], plain["content"])
