"""Reads Slack's messages, clicks and slash commands."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ...core.contracts.people import Address, Person
from ..commands import command_in
from ..earlier import LEFT_OUT, MAX_EARLIER, UNREADABLE, unfetched
from ..protocol import Click, Inbound, IncomingFile, SendError
from ..shown import label, lines, title_first
from . import content, files
from .content import Content
from .directory import Directory
from .memos import Memos
from .text import unescaped
from .web import Json, WebApi

_HOUSEKEEPING = re.compile(
    r"(channel|group)_\w+|message_(deleted|replied)|bot_(add|remove|enable|disable)|(un)?pinned_item|reminder_add"
    r"|tombstone|tabbed_canvas_updated|assistant_app_thread|app_conversation_join"
)
"""The subtypes of Slack's notes about a conversation, such as that someone joined. Nobody expects an answer to them."""
_SLACK_ITSELF = ("USLACKBOT", "USLACK")
_THE_BOT = "\ufdd0"  # Stands for the bot's name until its mention is taken out. No text has this character.
_SPLIT_PASTE = 3900


def _user_of(message: Json) -> str:
    """A huddle is posted by Slackbot, for the person who began it."""
    return str(message.get("room", {}).get("created_by") or message.get("user", "USLACKBOT"))


def _is_from_app(message: Json) -> bool:
    return "bot_id" in message or _user_of(message) in _SLACK_ITSELF


def _editable(message: Json) -> str:
    """What its author can change in a message. Only an app writes its own attachments."""
    said = content.read(
        message | {"attachments": [a for a in message.get("attachments", ()) if "from_url" not in a]}, {}
    )
    return lines(said.own, said.others) if "bot_id" in message else said.own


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
    _latest: dict[str, str] = field(default_factory=dict)
    """The `ts` of the person's latest message in each DM, outside its threads."""

    def is_own(self, message: Json) -> bool:
        return message.get("user") == self.user_id or message.get("bot_id", "") == self.bot_id

    async def message(self, channel: str, message: Json) -> Inbound | None:
        """A new message or an edit. None for what is neither, or is the bot's own."""
        if message.get("subtype") == "message_changed":
            return await self._edit(channel, message)
        inbound = await self._as_it_stands(channel, message)
        if inbound is None:
            return None
        ts, thread, private = message["ts"], inbound.address.thread, inbound.address.private
        if private:
            await self.memos.found_dm(inbound.address.chat, channel)
            if not thread:
                self._latest[channel] = max(ts, self._latest.get(channel, ""))
            elif not self.memos.knows(channel, thread):
                inbound = await self._quoting_the_opening(channel, thread, inbound)
        if private and thread:
            await self.memos.called_in(channel, thread)
        invited = (inbound.addressed or inbound.follow_up or inbound.from_app) and not private
        return replace(
            inbound,
            more_coming=len(message.get("text") or "") >= _SPLIT_PASTE,
            earlier=partial(self._earlier, channel, thread, ts) if thread else None,
            opening_files=partial(self._opening_files, channel, thread) if thread else None,
            open_thread=partial(self.enter, channel, thread or ts) if invited else None,
        )

    async def _edit(self, channel: str, event: Json) -> Inbound | None:
        """Slack also reports a change when it unfurls a link, counts a reply or loses a file. Those are no edits."""
        message, previous = event["message"], event.get("previous_message")
        edited, from_app = message.get("edited", {}), "bot_id" in message
        # An app that updates its blocks, as a poll does at each vote, leaves no mark of an edit.
        if self.is_own(message) or not (from_app or edited.get("user", "nobody") == message.get("user")):
            return None
        words = _editable(message)
        if previous and words == _editable(previous):
            return None
        inbound = await self._as_it_stands(channel, message)
        if inbound is None:
            return None
        # An edit's time is in whole seconds. The key is the same whether the edit comes as an event or from history.
        digest = hashlib.sha256(words.encode(errors="replace")).hexdigest()[:12]
        key, sent = f"{inbound.key}:{event['ts'] if from_app else edited['ts']}:{digest}", float(event["ts"])
        return replace(inbound, key=key, edit_of=inbound.key, sent=sent)

    async def _as_it_stands(self, channel: str, message: Json) -> Inbound | None:
        """What the message itself says and holds, and whom it is for."""
        from_app, private = _is_from_app(message), channel.startswith("D")
        housekeeping = message.get("hidden") or _HOUSEKEEPING.fullmatch(message.get("subtype") or "")
        if housekeeping or self.is_own(message) or (from_app and private):
            return None
        ts, thread, points_at_another = message["ts"], _thread_of(message), content.shares_a_message(message)
        message = await self._completed(channel, message)
        mentioned = set() if from_app else content.people_addressed(message)
        called, in_our_thread = private or self.user_id in mentioned, self.memos.knows(channel, thread)
        said = await self._content(message, to_the_bot=not from_app)
        text = said.own
        # Slack runs no slash command in a thread, so `!stop` stands for `/stop`.
        bang = command_in(text) if text.startswith("!") else None
        if bang and not from_app:
            called = called or (in_our_thread and any(c.name == bang.name for c in self.memos.host.commands()))
            text = bang.text if called or in_our_thread else text
        follow_up = bool(thread) and not (called or from_app or mentioned)
        unsaved = () if called else message.get("files", ())
        shown = lines(said.others, *map(files.glimpse, (*unsaved, *content.files_pointed_at(message))))
        app = await self.directory.app(message)
        return Inbound(
            key=f"{channel}:{ts}",  # Not the event's id: one message can come as several events, and from history.
            address=Address("slack", _user_of(message) if private else channel, thread, private),
            sender=await self._sender(message),
            text=title_first(content.title(message), lines(text, shown)) if from_app else text,
            addressed=called,
            follow_up=follow_up,
            from_app=from_app,
            chat_name="" if private else await self.directory.channel_name(channel),
            quote="" if from_app else shown,
            quote_is_attached=bool(shown) and not points_at_another,
            files=self._incoming(message.get("files", ())),
            quoted_files=self._incoming(content.files_pointed_at(message)),
            sent=float(ts),
            app_ids=app.ids,
            app_name=app.name,
        )

    async def latest_in(self, dm: str) -> str:
        """The `ts` of the person's latest message in a DM, or else of the bot's. Empty if the DM has none."""
        if dm not in self._latest:
            recent = (await self.web.call("conversations.history", channel=dm, limit=20)).get("messages", ())
            theirs_first = sorted(recent, key=self.is_own)
            self._latest.setdefault(dm, theirs_first[0]["ts"] if recent else "")
        return self._latest[dm]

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
        text = unescaped(payload.get("text", ""))
        return Inbound(
            key=f"command:{payload.get('trigger_id', envelope)}",
            address=Address("slack", user if private else channel, private=private),
            sender=await self.directory.person(user),
            text=f"/{text.strip().lstrip('/!') or 'help'}",
            chat_name="" if private else await self.directory.channel_name(channel),
        )

    async def enter(self, channel: str, thread: str) -> Address:
        """The thread's address. From now on it is searched for what was missed, however old it gets."""
        await self.memos.called_in(channel, thread)
        return Address("slack", channel, thread)

    async def _opening(self, channel: str, thread: str) -> Json:
        """A thread's first message."""
        answer = await self.web.read("conversations.replies", channel=channel, ts=thread, limit=1)
        return await self._completed(channel, next(iter(answer.get("messages", ())), {}))

    async def _opening_files(self, channel: str, thread: str) -> Sequence[IncomingFile]:
        return self._all_files(await self._opening(channel, thread))

    async def _quoting_the_opening(self, channel: str, thread: str, inbound: Inbound) -> Inbound:
        """The first reply in a DM's thread starts a session, which has not seen what it replies to."""
        inbound = replace(inbound, quote_is_attached=False)
        try:
            opening = await self._opening(channel, thread)
        except SendError:
            return replace(inbound, quote=lines(UNREADABLE, inbound.quote))
        quote = lines(await self._line(opening, saved=True), inbound.quote)
        return replace(inbound, quote=quote, quoted_files=(*self._all_files(opening), *inbound.quoted_files))

    async def _earlier(self, channel: str, thread: str, before: str) -> Sequence[str]:
        said = [m for m in await self.web.messages(channel, thread, latest=before) if m["ts"] < before]
        opening, replies = said[:1], said[1:]
        told = [await self._line(await self._completed(channel, message), saved=True) for message in opening]
        if len(replies) > MAX_EARLIER:
            told.append(LEFT_OUT)
        return told + [await self._line(message) for message in replies[-MAX_EARLIER:]]

    async def _line(self, message: Json, *, saved: bool = False) -> str:
        """A message as context. With `saved`, its files come with the request."""
        said, its_own = await self._content(message), message.get("files", ())
        if saved:
            notes = [label("File", files.name_of(file)) for file in its_own]
        else:
            every = (*its_own, *content.files_pointed_at(message))
            notes = [note for file in every for note in (unfetched(files.name_of(file)), files.glimpse(file)) if note]
        return " ".join([f"{(await self._sender(message)).label}: {lines(said.own, said.others)}", *notes])

    async def _sender(self, message: Json) -> Person:
        if "bot_id" in message:
            name = message.get("username") or (await self.directory.app(message)).name or "an app"
            return Person(f"slack:{message['bot_id']}", name)
        return await self.directory.person(_user_of(message))

    async def _content(self, message: Json, *, to_the_bot: bool = False) -> Content:
        """With `to_the_bot`, the sender's words are without the bot's mention, unless that is all that they say."""
        names = await self.directory.names(content.mentioned_in(message))
        said = content.read(message, names)
        if not to_the_bot:
            return said

        def bare(*, as_typed: bool) -> str:
            own = content.read(message, names | {self.user_id: _THE_BOT}, as_typed=as_typed).own
            return re.sub(rf"@{_THE_BOT}[,:]?[ \xa0]?", "", own).strip()

        text = bare(as_typed=False)
        return replace(said, own=(bare(as_typed=True) if command_in(text) else text) or said.own)

    async def _completed(self, channel: str, message: Json) -> Json:
        """The message, with all that Slack can tell of its files and of those that it points at."""
        whole = dict(message)
        if "files" in message:
            whole["files"] = [await files.completed(self.web, file) for file in message["files"]]
        if "attachments" in message:
            ours = (self.user_id, channel)
            whole["attachments"] = [
                content.as_replied_to(attached)
                if (attached.get("author_id"), attached.get("channel_id")) == ours
                else await self._completed(channel, attached)
                for attached in message["attachments"]
            ]
        return whole

    def _all_files(self, message: Json) -> tuple[IncomingFile, ...]:
        if self.is_own(message):
            return ()
        return self._incoming([*message.get("files", ()), *content.files_pointed_at(message)])

    def _incoming(self, described: Sequence[Json]) -> tuple[IncomingFile, ...]:
        return tuple(one for file in described for one in files.incoming(self.web, file))
