"""Connects to Discord and sends to it, through discord.py."""

import json
import logging
import time
from dataclasses import replace

import discord
from discord.http import Route

from ...config.channels import DiscordSettings
from ...config.network import Network, network_error_in
from ...core.contracts.people import Address
from .. import protocol as p
from ..document import CARD_MARK
from .bookmarks import Bookmarks, snowflake
from .listener import Listener
from .permissions import takes_threads
from .reader import Reader
from .render import TEXT_LIMIT, measure, payload, render
from .rest import BAD_TOKEN, Json, Rejected, Rest, translated
from .threads import start_thread

NO_INTENT = (
    "Discord's Message Content intent is off; switch it on under Privileged Gateway Intents "
    "on the Bot page of the Developer Portal, and start Sayso again."
)
_THREAD_ARCHIVED = 50083
_CLOCK_SKEW = 60.0
_NONCE_LIFE = 60.0  # Discord promises "a few minutes".
_PAGE = 100
_CHANNELS_URL = "https://discord.com/channels"


def _without_traceback(record: logging.LogRecord) -> bool:
    """The library logs a whole traceback each time that it fails to reconnect."""
    if record.exc_info and str(record.msg).startswith("Attempting a reconnect"):
        record.msg, record.args, record.exc_info = "Discord's gateway can't be reached: %s", record.exc_info[1:2], None
    return True


class Discord:
    """The `Channel` for Discord. It is an `Uploader`, a `Threader`, a `Linker` and a `Namer` too."""

    name = "discord"
    limits = p.Limits(
        text=TEXT_LIMIT,
        measure=measure,
        file_in=50_000_000,
        file_out=10_000_000,
        private_rate=p.Rate(5, 5),
        group_rate=p.Rate(5, 5),
        overall_rate=p.Rate(40, 1),  # Of 50, which reading shares.
        private_preview=2.0,
        group_preview=2.0,
        finds=True,
        caption=TEXT_LIMIT,
    )
    _marks: Bookmarks

    def __init__(self, settings: DiscordSettings, token: str, network: Network) -> None:
        self._threads = settings.threads
        self._rest = Rest(settings, token, network)
        self._dms: dict[str, str] = {}
        """DM channels by user."""
        self._guilds: dict[str, str] = {}
        """The server of each channel that was linked to."""
        self._listener: Listener | None = None
        logging.getLogger("discord.client").addFilter(_without_traceback)

    async def run(self, host: p.Host) -> None:
        self._marks = await Bookmarks.load(host)
        await self._rest.open()
        reader = Reader(self._rest, self._threads, frozenset(command.name for command in host.commands()))
        client = self._listener = Listener(host, reader, self._marks, self._dms)
        try:
            with translated():
                await client.start(self._rest.token)
        except discord.PrivilegedIntentsRequired:
            raise p.ChannelError(NO_INTENT) from None
        except discord.ConnectionClosed as closed:
            reason = f"Discord's gateway refused the connection with code {closed.code}."
            raise p.ChannelError(BAD_TOKEN if closed.code == 4004 else reason) from None
        except AttributeError as error:  # The library tries to resume a first connection that it never had.
            if client.ws is not None:
                raise
            if blocked := network_error_in(error.__context__):
                raise p.Retry(f"the gateway can't be reached: {blocked}") from None
        finally:
            await client.stop()
        raise p.Retry("the gateway can't be reached; check the network and discord.gateway_url")

    async def _channel(self, address: Address) -> str:
        target = address.thread or address.chat
        if not (target.isascii() and target.isdigit()):
            raise p.Refused(f"{address.key} is not a Discord id")
        if address.private and target not in self._dms:
            opened = await self._rest.call(Route("POST", "/users/@me/channels"), json={"recipient_id": target})
            self._dms[target] = opened["id"]
        return self._dms[target] if address.private else target

    async def send(self, address: Address, part: p.Part, key: str) -> str:
        return await self._post(address, key, json=payload(part) | _once(key))

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self.send_upload(address, p.Upload(name, data), key)

    async def send_upload(self, address: Address, upload: p.Upload, key: str) -> str:
        caption = payload(p.Part(upload.caption)) if upload.caption else {}
        described = json.dumps({"attachments": [{"id": 0, "filename": upload.name}], **caption, **_once(key)})
        file = {
            "name": "files[0]",
            "value": upload.data,
            "filename": "file",
            "content_type": "application/octet-stream",
        }
        return await self._post(address, key, form=[{"name": "payload_json", "value": described}, file])

    async def _post(self, address: Address, key: str, **request: object) -> str:
        channel = await self._channel(address)
        message_id = str((await self._rest.channel("POST", channel, "/messages", "", **request))["id"])
        await self._marks.note_sent(channel, message_id, key)
        return message_id

    async def find(self, address: Address, part: p.Part | None, key: str, since: float) -> str | None:
        """History has no nonces. A send that was cut off is a message of the bot's after its last noted one."""
        channel = await self._channel(address)
        last, last_key = self._marks.last_sent(channel)
        if last_key == key:
            return str(last)
        # A preview is not sent in turn, so something else may have been noted since.
        after = max(last if part else 0, snowflake(since - _CLOCK_SKEW))
        while True:
            try:
                page = await self._rest.channel("GET", channel, "/messages", params={"after": after, "limit": _PAGE})
            except p.Refused:
                return None  # The nonce is all that is left.
            except p.SendError:
                if part and time.time() - since < _NONCE_LIFE:  # A reply has another nonce than its preview.
                    return None
                raise
            for message in sorted(page, key=lambda message: int(message["id"])):
                if message["author"]["id"] == self._rest.user_id and _shows(message, part):
                    if int(message["id"]) > last:
                        await self._marks.note_sent(channel, message["id"], key)
                    return str(message["id"])
                after = int(message["id"])
            if len(page) < _PAGE:
                return None

    async def edit(self, address: Address, message_id: str, part: p.Part) -> None:
        await self._change("PATCH", address, message_id, json=payload(part))

    async def delete(self, address: Address, message_id: str) -> None:
        await self._change("DELETE", address, message_id)

    async def _change(self, method: str, address: Address, message_id: str, **request: object) -> None:
        channel = await self._channel(address)
        try:
            await self._rest.channel(method, channel, "/messages/{item}", message_id, **request)
        except Rejected as refusal:
            if refusal.code != _THREAD_ARCHIVED:
                raise
            # A card can wait for longer than its thread stays open.
            await self._rest.channel("PATCH", channel, json={"archived": False})
            await self._rest.channel(method, channel, "/messages/{item}", message_id, **request)

    async def preview(
        self, address: Address, part: p.Part, key: str, message_id: str | None, person: str
    ) -> str | None:
        if message_id is None:
            return await self.send(address, part, key)
        await self.edit(address, message_id, part)
        return message_id

    async def start_thread(self, address: Address, message_id: str, title: str) -> Address:
        if address.private or address.thread or not self._threads:
            return address
        channel_id = int(await self._channel(address))
        channel = await self._listener.described_channel(channel_id) if self._listener else None
        if channel is not None and not takes_threads(channel):
            return address
        return await start_thread(self._rest, address, message_id, title)

    async def link_to(self, address: Address) -> str:
        if address.private:
            return ""
        place = await self._channel(address)
        if address.chat not in self._guilds:
            try:
                self._guilds[address.chat] = (await self._rest.channel("GET", place)).get("guild_id", "")
            except Rejected:
                return ""
        guild = self._guilds[address.chat]
        return f"{_CHANNELS_URL}/{guild}/{place}" if guild else ""

    async def name_of(self, address: Address) -> str:
        if address.private:
            return ""
        try:
            name = (await self._rest.channel("GET", await self._channel(replace(address, thread="")))).get("name")
        except Rejected:
            return ""
        return f"#{name}" if name else ""

    async def typing(self, address: Address) -> None:
        await self._rest.channel("POST", await self._channel(address), "/typing")

    async def close(self) -> None:
        await self._rest.close()


def _once(key: str) -> Json:
    """For a few minutes, Discord answers a repeat with the first message."""
    return {"nonce": key, "enforce_nonce": True}


def _shows(message: Json, part: p.Part | None) -> bool:
    content: str = message["content"]
    if part is None:
        return content.endswith(p.CURSOR.strip())
    if not part.blocks:
        return bool(message["attachments"])
    if part.card:  # It may have been decided since, and only the id that ends its first line stays.
        return content.startswith(CARD_MARK) and part.blocks[0].text.split()[-1] in content.partition("\n")[0]
    if part.question:  # It may have been answered since, which changes only its end.
        return content.partition("\n")[0].split() == render(part.blocks).partition("\n")[0].split()
    return content.split() == render(part.blocks).split()
