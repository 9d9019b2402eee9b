"""Reads Slack's messages, clicks and slash commands."""

import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from ...core.contracts.people import Address, Person
from ..earlier import LEFT_OUT, MAX_EARLIER, UNREADABLE, unfetched
from ..protocol import Click, Inbound, IncomingFile, Refused, SendError
from .directory import Directory
from .memos import Memos
from .text import MENTION, readable, shared, written
from .web import Json, WebApi

_SPOKEN = {None, "file_share", "thread_broadcast", "me_message", "bot_message"}
_BANG = re.compile(r"!([a-z][\w-]*)(?=\s|$)", re.IGNORECASE)
_SPLIT_PASTE = 3900
_MAX_NAMES = 20


def _thread_of(message: Json) -> str:
    """A thread's first message names itself as its thread, but is in the channel."""
    thread = message.get("thread_ts") or ""
    return "" if thread == message["ts"] else thread


@dataclass(frozen=True, slots=True)
class Reader:
    """Translates Slack's events into `Inbound` and `Click`."""

    web: WebApi
    directory: Directory
    memos: Memos
    user_id: str
    bot_id: str | None

    def is_own(self, message: Json) -> bool:
        return message.get("user") == self.user_id or message.get("bot_id", "") == self.bot_id

    async def message(self, channel: str, message: Json) -> Inbound | None:
        from_app = "bot_id" in message or message.get("user") == "USLACKBOT"
        private = channel.startswith("D")
        if message.get("subtype") not in _SPOKEN or self.is_own(message) or (from_app and private):
            return None
        ts, raw, thread = message["ts"], written(message), _thread_of(message)
        mentioned = set() if from_app else set(MENTION.findall(raw))
        called = private or self.user_id in mentioned
        in_our_thread = self.memos.knows(channel, thread)
        bare = re.sub(rf"<@{self.user_id}(\|[^>]*)?>[,:]?[ \xa0]?", "", raw).strip()
        text, quote = await self._readable(bare or raw), await self._readable(shared(message))
        files = tuple([await self._file(file) for file in message.get("files", ())])
        if not (text or quote or files):
            return None
        # Slack runs no slash command in a thread, so `!stop` stands for `/stop`.
        bang = _BANG.match(text)
        if bang and not from_app:
            called = called or (in_our_thread and any(c.name == bang[1].lower() for c in self.memos.host.commands()))
            text = f"/{text[1:]}" if called or in_our_thread else text
        sender = await self._sender(message)
        if private:
            await self.memos.found_dm(message["user"], channel)
            if thread and not (in_our_thread or quote):
                quote = await self._opening(channel, thread, ts)
        address = Address("slack", message["user"] if private else channel, thread, private)
        follow_up = bool(thread) and not (called or from_app or mentioned)
        if private and thread:
            await self.memos.called_in(channel, thread)
        return Inbound(
            key=f"{channel}:{ts}",  # Not the event's id: one message can come as several events, and from history.
            address=address,
            sender=sender,
            text=text,
            addressed=called,
            follow_up=follow_up,
            from_app=from_app,
            chat_name="" if private else await self.directory.channel_name(channel),
            quote=quote,
            files=files,
            more_coming=len(raw) >= _SPLIT_PASTE,
            earlier=partial(self._earlier, channel, thread, ts) if thread else None,
            open_thread=partial(self._enter, channel, thread or ts) if (called or follow_up) and not private else None,
            sent=float(ts),
        )

    async def click(self, payload: Json, envelope: str) -> Click:
        user, action, container = payload["user"]["id"], payload["actions"][0], payload.get("container", {})
        channel = payload.get("channel", {}).get("id") or container.get("channel_id", "")
        message = {"ts": container.get("message_ts", ""), "thread_ts": container.get("thread_ts")}
        message, private = message | payload.get("message", {}), channel[:1] in ("D", "")
        return Click(
            f"click:{user}:{action.get('action_ts', envelope)}",
            Address("slack", user if private else channel, _thread_of(message), private),
            message["ts"],
            await self.directory.person(user),
            action.get("value", ""),
            chat_name="" if private else await self.directory.channel_name(channel),
        )

    async def command(self, payload: Json, envelope: str) -> Inbound:
        """A command that is typed in any DM, even one with another person, is answered in the DM with the bot."""
        channel, user = payload["channel_id"], payload["user_id"]
        private = channel.startswith("D")
        text = re.sub(r"&(amp|lt|gt);", lambda entity: readable(entity[0], {}), payload.get("text", ""))
        return Inbound(
            key=f"command:{payload.get('trigger_id', envelope)}",
            address=Address("slack", user if private else channel, private=private),
            sender=await self.directory.person(user),
            text=f"/{text.strip().lstrip('/!') or 'help'}",
            chat_name="" if private else await self.directory.channel_name(channel),
        )

    async def _enter(self, channel: str, thread: str) -> Address:
        await self.memos.called_in(channel, thread)
        return Address("slack", channel, thread)

    async def _opening(self, channel: str, thread: str, before: str) -> str:
        try:
            return "\n".join((await self._earlier(channel, thread, before))[:1])
        except SendError:
            return UNREADABLE

    async def _earlier(self, channel: str, thread: str, before: str) -> Sequence[str]:
        said = [m for m in await self.web.messages(channel, thread, latest=before) if m["ts"] < before]
        opening, replies = said[:1], said[1:]
        lines = [await self._line(message) for message in opening + replies[-MAX_EARLIER:]]
        if len(replies) > MAX_EARLIER:
            lines.insert(1, LEFT_OUT)
        return lines

    async def _line(self, message: Json) -> str:
        words = await self._readable("\n".join(filter(None, (written(message), shared(message)))))
        files = (unfetched(file.get("name", "file")) for file in message.get("files", ()))
        return " ".join([f"{(await self._sender(message)).label}: {words}", *files])

    async def _sender(self, message: Json) -> Person:
        if "bot_id" in message:
            name = message.get("username") or message.get("bot_profile", {}).get("name", "an app")
            return Person(f"slack:{message['bot_id']}", name)
        return await self.directory.person(message.get("user", "USLACKBOT"))

    async def _readable(self, text: str) -> str:
        users = list(dict.fromkeys(MENTION.findall(text)))[:_MAX_NAMES]
        return readable(text, {user: (await self.directory.person(user)).name for user in users})

    async def _file(self, file: Json) -> IncomingFile:
        if file.get("file_access") == "check_file_info":  # From another workspace, only the id comes.
            with contextlib.suppress(SendError):
                file = (await self.web.read("files.info", file=file["id"])).get("file", file)

        async def fetch() -> bytes:
            if not (url := file.get("url_private_download") or file.get("url_private")):
                raise Refused("Slack has deleted or hidden it")
            return await self.web.download(url, media_type)

        voice = file.get("subtype") == "slack_audio"
        media_type = file.get("mimetype", "application/octet-stream")
        # Slack labels some voice clips as video.
        media_type = media_type.replace("video/", "audio/") if voice else media_type
        return IncomingFile(file.get("name", "file"), media_type, file.get("size", 0), fetch, voice)
