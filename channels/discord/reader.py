"""Reads Discord's messages: who wrote what, where, and whether it is meant for the bot."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import discord

from ...core.contracts.people import Address, Person
from ..earlier import LEFT_OUT, MAX_EARLIER, UNREADABLE, unfetched
from ..protocol import Doubtful, Inbound, IncomingFile, Refused, Retry, SendError
from .render import unescape
from .rest import Rejected, Rest, translated

_THREAD_EXISTS = 160004
_LONGEST_THREAD_WAIT = 10.0
_WRITTEN = (discord.MessageType.default, discord.MessageType.reply)
_APP_OUTPUT = (discord.MessageType.chat_input_command, discord.MessageType.context_menu_command)


@dataclass(frozen=True, slots=True)
class Where:
    """The place of a message on Discord: its address, its channel's name and its server."""

    address: Address
    name: str = ""
    guild_id: int | None = None

    def person(self, user: discord.User | discord.Member) -> Person:
        roles = [role.id for role in user.roles] if isinstance(user, discord.Member) and user.guild else []
        groups = dict.fromkeys((self.address.chat, self.guild_id, *roles)) if self.guild_id else ()
        return Person(f"discord:{user.id}", user.display_name, groups=tuple(f"discord:{group}" for group in groups))


def locate(channel: object, user_id: int) -> Where:
    """A thread or forum post belongs to its channel, for access, routes and files."""
    if isinstance(channel, discord.Thread):
        address = Address("discord", str(channel.parent_id), str(channel.id))
        return Where(address, f"#{channel.parent.name}" if channel.parent else "", channel.guild.id)
    if isinstance(channel, discord.abc.GuildChannel):
        return Where(Address("discord", str(channel.id)), f"#{channel.name}", channel.guild.id)
    if isinstance(channel, discord.PartialMessageable) and channel.guild_id:
        return Where(Address("discord", str(channel.id)), "", channel.guild_id)
    return Where(Address("discord", str(user_id), private=True))


def may(channel: discord.abc.GuildChannel | discord.Thread, needed: discord.Permissions) -> bool:
    """Where the gateway has not told the bot its roles, the only way to know is to try."""
    guild = channel.guild
    return not (guild.me and guild.default_role) or channel.permissions_for(guild.me).is_superset(needed)


@dataclass(frozen=True, slots=True)
class Reader:
    """Translates Discord's messages into `Inbound`."""

    rest: Rest
    threads: bool
    commands: frozenset[str]

    @property
    def bot_id(self) -> int:
        return int(self.rest.user_id)

    def message(self, message: discord.Message, author: discord.User | discord.Member) -> Inbound | None:
        if message.author.id == self.bot_id or message.type not in (*_WRITTEN, *_APP_OUTPUT):
            return None
        where = locate(message.channel, author.id)
        content, called = self._without_name(message)
        text = self._text(message, content) or (self._text(message, message.content) if called else "")
        files = tuple(_files(message))
        if not (text or files):
            return None
        replied = message.reference.resolved if message.reference else None
        replied = replied if isinstance(replied, discord.Message) else None
        unreadable = UNREADABLE if message.type == discord.MessageType.reply else ""
        to_bot = replied is not None and replied.author.id == self.bot_id
        to_others = bool(message.mentions or message.role_mentions)
        human = not author.bot  # Two bots that answer each other never stop.
        # A command acts on the channel's own conversation, and a reply to the bot goes on with it.
        in_place = to_bot or (text.startswith("/") and text.split()[0][1:].lower() in self.commands)
        return Inbound(
            key=str(message.id),
            address=where.address,
            sender=where.person(author),
            text=text,
            addressed=human and (where.address.private or called or to_bot),
            follow_up=human and bool(where.address.thread) and not (to_others or message.message_snapshots),
            from_app=author.bot,
            chat_name=where.name,
            quote=self._line(replied) if replied else unreadable,
            files=files,
            earlier=self.earlier(message.channel, message.id),
            open_thread=partial(self._open_thread, message, text) if not in_place and self._may_open(message) else None,
            sent=message.created_at.timestamp(),
        )

    def _without_name(self, message: discord.Message) -> tuple[str, bool]:
        # Discord gives a bot a role of the same name, and people pick it by mistake.
        role = message.guild.self_role if message.guild else None
        names = f"!?{self.bot_id}" + (f"|&{role.id}" if role else "")
        content, count = re.subn(rf"<@(?:{names})>[,:]? ?", "", message.content)
        return content.strip(), count > 0

    def _text(self, message: discord.Message, content: str) -> str:
        names = {f"<@{sign}{user.id}>": f"@{user.display_name}" for user in message.mentions for sign in ("", "!")}
        names |= {f"<@&{role.id}>": f"@{role.name}" for role in message.role_mentions}
        names |= {f"<#{channel.id}>": f"#{channel.name}" for channel in message.channel_mentions}
        lines = [re.sub(r"<[@#][!&]?\d+>", lambda found: names.get(found[0], found[0]), content)]
        if message.author.bot:  # Alerts are embeds. A person's embeds only preview their links.
            lines += _embedded(message.embeds)
        for forwarded in message.message_snapshots:
            lines += ["[Forwarded]", forwarded.content, *_embedded(forwarded.embeds)]
        lines += [f"[Sticker {sticker.name}]" for sticker in message.stickers]
        lines += [f"[Poll: {message.poll.question}]"] if message.poll else []
        return "\n".join(filter(None, lines))

    def _line(self, message: discord.Message) -> str:
        content = unescape(message.content) if message.author.id == self.bot_id else message.content
        return " ".join([self._text(message, content), *(unfetched(file.name) for file in _files(message))]).strip()

    def earlier(self, channel: object, before: int) -> Callable[[], Awaitable[Sequence[str]]] | None:
        return partial(self._thread_so_far, channel, before) if isinstance(channel, discord.Thread) else None

    async def _thread_so_far(self, thread: discord.Thread, before: int) -> list[str]:
        found: dict[int, discord.Message] = {}
        # The opening message has the thread's id. It is in the channel, unless the thread is a forum post.
        home = thread.parent if isinstance(thread.parent, discord.TextChannel) else thread
        latest: list[discord.Message] = []
        if thread.id != before:
            if not may(thread, discord.Permissions(read_message_history=True)):  # Discord would answer with none.
                raise Refused("the bot lacks the permission Read Message History")
            with contextlib.suppress(Refused), translated():  # It was deleted, or the thread began with none.
                found[thread.id] = await home.fetch_message(thread.id)
            with translated():
                latest = [m async for m in thread.history(limit=MAX_EARLIER + 1, before=discord.Object(before))]
        found |= {message.id: message for message in latest[:MAX_EARLIER]}
        gap = [LEFT_OUT] if len(latest) > MAX_EARLIER else []
        said = [(m.author, self._line(m)) for _, m in sorted(found.items()) if m.type in (*_WRITTEN, *_APP_OUTPUT)]
        lines = [f"{author.display_name} (discord:{author.id}): {text}" for author, text in said if text]
        return [" ".join([f"[Thread: {thread.name}]", *lines[:1]]), *gap, *lines[1:]]

    def _may_open(self, message: discord.Message) -> bool:
        needed = discord.Permissions(create_public_threads=True, send_messages_in_threads=True)
        return self.threads and isinstance(message.channel, discord.TextChannel) and may(message.channel, needed)

    async def _open_thread(self, message: discord.Message, text: str) -> Address:
        """A thread takes the id of its first message, so one that an earlier try made is easy to find."""
        channel, asked = message.channel.id, {"name": " ".join(text[:400].split())[:50].strip() or "Sayso"}
        here, thread = Address("discord", str(channel)), Address("discord", str(channel), str(message.id))
        try:
            made = await self.rest.channel("POST", channel, "/messages/{item}/threads", thread.thread, json=asked)
        except Rejected as refusal:
            return thread if refusal.code == _THREAD_EXISTS else here
        except Retry as problem:
            if (problem.after or 0) > _LONGEST_THREAD_WAIT:
                return here
            raise
        except Doubtful:
            return thread if await self._exists(message.id) else here
        return Address("discord", str(channel), str(made["id"]))

    async def _exists(self, thread: int) -> bool:
        """Asked a few times, since the fault that hid whether it was made may not be over."""
        for pause in (0, 1, 2):
            await asyncio.sleep(pause)
            try:
                await self.rest.channel("GET", thread)
            except Rejected:
                break
            except SendError:
                continue
            return True
        return False


def _embedded(embeds: Sequence[discord.Embed]) -> Iterator[str]:
    for embed in embeds:
        yield from (embed.title or "", embed.description or "")
        yield from (f"{field.name}: {field.value}" for field in embed.fields)


def _files(message: discord.Message) -> Iterator[IncomingFile]:
    for source in (message.attachments, *(forwarded.attachments for forwarded in message.message_snapshots)):
        for file in source:
            media_type = file.content_type or "application/octet-stream"
            yield IncomingFile(file.filename, media_type, file.size, partial(_download, file), file.is_voice_message())


async def _download(file: discord.Attachment) -> bytes:
    with translated():
        return await file.read()
