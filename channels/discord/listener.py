"""One gateway client: hands over what happens, and first what was missed, in each channel's order."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import discord
from discord.http import Route

from ...core.contracts.store import StoreError
from ..catch_up import PATIENCE, CatchUp, expired
from ..protocol import Click, Doubtful, Host, Inbound, Refused, Retry, SendError
from . import interactions
from .bookmarks import Bookmarks, snowflake
from .permissions import may
from .reader import Reader, locate
from .rest import LONGEST_PAUSE, single_try, translated

log = logging.getLogger(__name__)

MAX_CHATTER = 1000
"""How many of a channel's latest missed messages are all stored.

Of older ones, only possible requests are, and as many again from apps, since a route may name one.
"""
MAX_READ_AGAIN = 100
"""How many of a channel's latest messages are searched for edits that were made while the bot was away."""
_ARCHIVED_AFTER = 3600  # The least number of quiet seconds after which Discord archives a thread.
_NOT_STORED = "That could not be stored, so nothing was done. Try again."

Members = dict[int, discord.User | discord.Member]
Visits = dict[int, CatchUp[discord.Message] | None]
"""What is left to catch up on in each channel, since one gateway session began. None means that nothing is."""


class Listener(discord.Client):
    """The discord.py client that receives events, and gives each message or click to the `Host`."""

    def __init__(self, host: Host, reader: Reader, marks: Bookmarks, dms: dict[str, str]) -> None:
        # These warn about voice channels, which voice messages don't need.
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        super().__init__(
            intents=discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True),
            connector=reader.rest.network.aiohttp_connector(limit=0),
            max_messages=None,
            enable_debug_events=True,
            http_trace=single_try(),
            max_ratelimit_timeout=LONGEST_PAUSE,
        )
        self._host, self._reader, self._marks, self._dms = host, reader, marks, dms
        self._work: set[asyncio.Task[None]] = set()
        self._order: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._reading = asyncio.Semaphore(4)
        self._identified = self._stopping = False
        self._described = False
        """The gateway is connected, and has told of every channel."""
        self._ready_once = asyncio.Event()
        self._visits: Visits = {}
        self._spoke_in: set[int] = set()
        """The channels in which the bot wrote before this gateway session, and whose missed edits are still unread."""

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        def finished(task: asyncio.Task[None]) -> None:
            self._work.discard(task)
            if not task.cancelled() and task.exception():
                log.error("A Discord event could not be handled", exc_info=task.exception())

        if self._stopping:
            return work.close()
        task = asyncio.create_task(work)
        self._work.add(task)
        task.add_done_callback(finished)

    async def stop(self) -> None:
        """What is cut off here is still past its channel's bookmark, so the next client reads it."""
        # Before the connection closes: work that met a closed one would skip its message, and the bookmark pass it.
        self._stopping = True
        for task in self._work:
            task.cancel()
        await self.close()
        await asyncio.gather(*self._work, return_exceptions=True)

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if not self._stopping:  # The library's timer for `ready` outlives `close`, and would fail.
            super().dispatch(event, *args, **kwargs)

    async def on_socket_raw_receive(self, _: str) -> None:
        if self._identified:  # On a quiet connection, these are the answers to heartbeats.
            self._host.alive()
        if self._described and not self._work and self._marks.online_is_stale:
            self._start(_persist(self._marks.note_online))

    async def on_disconnect(self) -> None:
        self._described = False

    async def on_resumed(self) -> None:
        self._described = self.is_ready()

    async def on_connect(self) -> None:
        """A new session, which unlike a resumed one replays nothing."""
        if not self._identified and self.application_id:
            self._start(interactions.register(self._reader.rest, self.application_id, self._host.commands()))
        self._identified, self._visits = True, {}
        self._spoke_in = set(self._marks.channels("sent"))
        self._host.alive()
        for channel_id in self._marks.channels("dm"):
            self._visit(channel_id, self._visits, private=True)
        self._start(_persist(partial(self._find_dms, self._visits)))

    async def _find_dms(self, visits: Visits) -> None:
        """A bot can't list its DMs, but it can ask for the one with a person. A first message may be waiting there."""
        for user in await self._host.people():
            if not user.isdecimal() or self._marks.has_met(user):
                continue
            with contextlib.suppress(Refused):
                opened = await self._reader.rest.call(Route("POST", "/users/@me/channels"), json={"recipient_id": user})
                channel_id = int(opened["id"])
                await self._marks.note_dm(channel_id)
                if channel_id not in visits:
                    self._visit(channel_id, visits, private=True)
            await self._marks.note_met(user)

    async def _find_archived(self, channel: discord.TextChannel | discord.ForumChannel, visits: Visits) -> None:
        """The gateway tells only of open threads, and one can be both begun and archived during a downtime."""
        async with self._reading:
            with translated():
                async for thread in channel.archived_threads(limit=None):  # The latest to be archived comes first.
                    if thread.archive_timestamp.timestamp() < self._marks.online:
                        break
                    if thread.id not in visits:
                        self._visit(thread.id, visits)

    async def on_guild_available(self, guild: discord.Guild) -> None:
        joined = snowflake(guild.me.joined_at.timestamp()) if guild.me and guild.me.joined_at else 0
        channels: list[discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread]
        channels = [*guild.text_channels, *guild.voice_channels, *guild.stage_channels, *guild.threads]
        for channel in channels:
            latest = channel.last_message_id  # Discord may leave it out. Most voice channels have no messages.
            unknown = latest is None and isinstance(channel, discord.TextChannel | discord.Thread)
            unread = unknown or (latest or 0) > max(self._marks.read_up_to(channel.id), joined)
            if unread and may(channel, discord.Permissions(read_message_history=True)):
                self._visit(channel.id, self._visits)
            else:
                self._visits.setdefault(channel.id, None)
        if time.time() - self._marks.online > _ARCHIVED_AFTER:
            parents: list[discord.TextChannel | discord.ForumChannel] = [*guild.text_channels, *guild.forums]
            for parent in parents:
                if may(parent, discord.Permissions(read_message_history=True)):
                    self._start(_persist(partial(self._find_archived, parent, self._visits)))

    async def on_ready(self) -> None:
        marks = self._marks
        for channel_id in {*marks.channels("read"), *marks.channels("sent")} - {*marks.channels("dm")}:
            if self.get_channel(channel_id) is None and channel_id not in self._visits:  # An archived thread.
                self._visit(channel_id, self._visits)
        self._described = True
        self._ready_once.set()

    async def on_message(self, message: discord.Message) -> None:
        own = message.author.id == self._reader.bot_id
        if not own or _in_dm(message):  # A DM that the bot began must be known before it is answered.
            self._start(self._hear(message, self._visits))

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        if event.message.author.id != self._reader.bot_id:
            self._start(self._hear_edit(event.message, self._visits))

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type in (discord.InteractionType.component, discord.InteractionType.application_command):
            self._start(self._interact(interaction, self._visits))

    def _visit(self, channel_id: int, visits: Visits, *, private: bool = False, before: int = 0) -> None:
        members: Members = {}
        visit = visits[channel_id] = CatchUp(
            f"discord:{channel_id}",
            partial(self._missed, channel_id, private, before),
            lambda message: _persist(partial(self._take, message, members, missed=True)),
        )

        async def run() -> None:
            await visit.run()
            visits[channel_id] = None  # A session can last for weeks, and every mention opens another thread.

        self._start(run())

    async def _hear(self, message: discord.Message, visits: Visits) -> None:
        async with self._turn(message.channel.id, visits, private=_in_dm(message)) as current:
            # The bookmark must not pass messages that are still unread.
            await _persist(partial(self._take, message, {}, bookmark=current))

    async def _hear_edit(self, message: discord.Message, visits: Visits) -> None:
        async with self._turn(message.channel.id, visits, private=_in_dm(message)):
            await _persist(partial(self._take_edit, message, {}))

    async def _take_edit(self, message: discord.Message, members: Members) -> None:
        if edit := self._reader.edit(message, await self._author(message, members)):
            await self._host.receive(edit)

    async def _take_missed_edits(self, channel: object) -> None:
        """History can't be asked for edits. So where the bot had spoken, the next message has the latest read again."""
        if not isinstance(channel, discord.abc.Messageable) or (key := getattr(channel, "id", 0)) not in self._spoke_in:
            return
        self._spoke_in.remove(key)
        latest: list[discord.Message] = []
        try:
            with translated():
                async with asyncio.timeout(PATIENCE):
                    latest += [m async for m in channel.history(limit=MAX_READ_AGAIN)]
                    if isinstance(channel, discord.Thread) and (opening := await self._reader.opening(channel)):
                        latest.append(opening)
        except SendError as problem:
            log.warning("Edits that were missed in Discord channel %s could not be read: %s", key, problem)
        members: Members = {}
        for message in reversed(latest):
            if message.edited_at and message.author.id != self._reader.bot_id:
                await _persist(partial(self._take_edit, message, members))

    @contextlib.asynccontextmanager
    async def _turn(self, channel_id: int, visits: Visits, *, private: bool, before: int = 0) -> AsyncIterator[bool]:
        """Yields whether all that was missed in the channel is stored."""
        async with self._order.setdefault(channel_id, asyncio.Lock()):
            if channel_id not in visits:
                self._visit(channel_id, visits, private=private, before=before)
            if visit := visits[channel_id]:
                await visit.go_first()
            yield visit is None or visit.finished

    async def _missed(self, channel_id: int, private: bool, before: int) -> list[discord.Message]:
        after = self._marks.read_up_to(channel_id)
        if private:
            await _persist(partial(self._marks.note_dm, channel_id))
        try:
            async with self._reading:
                missed = await self._history(channel_id, private, after, before)
        except (Retry, Doubtful):
            raise
        except Exception as problem:  # Refused, or not understood: asking again would not help.
            log.info("Discord channel %s can't be read: %s", channel_id, problem)
            await _persist(partial(self._marks.forget, channel_id))
            return []
        return missed[::-1]

    async def _history(self, channel_id: int, private: bool, after: int, before: int) -> list[discord.Message]:
        with translated():
            channel = self.get_partial_messageable(channel_id) if private else await self._channel(channel_id)
            if not isinstance(channel, discord.abc.Messageable):
                return []
            until = discord.Object(before) if before else None
            found: list[discord.Message] = []
            older_from_apps = 0
            async for message in channel.history(
                limit=None, after=discord.Object(after), before=until, oldest_first=False
            ):
                if len(found) < MAX_CHATTER or self._may_be_a_request(message):
                    found.append(message)
                elif message.author.bot and message.author.id != self._reader.bot_id and older_from_apps < MAX_CHATTER:
                    found.append(message)
                    older_from_apps += 1
            return found

    def _may_be_a_request(self, message: discord.Message) -> bool:
        inbound = self._reader.message(message, message.author)
        return inbound is not None and (inbound.addressed or inbound.follow_up)

    async def described_channel(self, channel_id: int) -> object:
        """The channel as the gateway tells of it, which it does a moment after it connects. None if it doesn't."""
        if self.get_channel(channel_id) is None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._ready_once.wait(), PATIENCE)
        return self.get_channel(channel_id)

    async def _channel(self, channel_id: int) -> Any:
        return self.get_channel(channel_id) or await self.fetch_channel(channel_id)

    async def _take(
        self, message: discord.Message, members: Members, *, bookmark: bool = True, missed: bool = False
    ) -> None:
        if message.author.id == self._reader.bot_id:
            return
        if inbound := self._reader.message(message, await self._author(message, members)):
            await self._take_missed_edits(message.channel)
            await self._host.receive(replace(inbound, expired=missed and expired(inbound.sent)))
        if bookmark:
            await self._marks.note_read(message.channel.id, message.id, private=_in_dm(message))

    async def _author(self, message: discord.Message, members: Members) -> discord.User | discord.Member:
        """The author with their roles. This also looks up the message's channel, if that is not known."""
        author, guild = message.author, message.guild
        if _in_dm(message):
            self._dms[str(author.id)] = str(message.channel.id)
        elif isinstance(message.channel, discord.PartialMessageable):
            # A channel that can't be looked up is taken to be a plain one.
            with contextlib.suppress(Refused), translated():
                message.channel = await self._channel(message.channel.id)
        if guild and not (author.bot or isinstance(author, discord.Member)):  # History doesn't carry roles.
            if author.id not in members:
                with contextlib.suppress(Refused), translated():
                    author = await guild.fetch_member(author.id)
            author = members.setdefault(author.id, author)
        return author

    async def _interact(self, interaction: discord.Interaction, visits: Visits) -> None:
        rest, data = self._reader.rest, dict(interaction.data or {})
        acknowledged = asyncio.create_task(interactions.acknowledge(rest, interaction))
        where = locate(interaction.channel, interaction.user.id)
        key, sender = f"interaction:{interaction.id}", where.person(interaction.user)
        if isinstance(interaction.channel, discord.DMChannel):
            self._dms[str(interaction.user.id)] = str(interaction.channel.id)
        try:
            if interaction.guild_id and where.address.private:
                answer = "Sayso doesn't work in this kind of channel."
            elif obstacle := interactions.why_not_here(interaction):
                answer = obstacle
            elif interaction.message:
                message_id, button = str(interaction.message.id), str(data["custom_id"])
                click = Click(key, where.address, message_id, sender, button, chat_name=where.name)
                answer = await self._host.click(click)
            else:
                answer = interactions.command_text(data)  # Discord doesn't show what was typed, so it is the receipt.
                command = Inbound(
                    key,
                    where.address,
                    sender,
                    answer,
                    chat_name=where.name,
                    earlier=self._reader.earlier(interaction.channel, interaction.id),
                    opening_files=self._reader.opening_files(interaction.channel, interaction.id),
                )
                channel_id, private = interaction.channel_id or 0, where.address.private
                async with self._turn(channel_id, visits, private=private, before=interaction.id):
                    await self._take_missed_edits(interaction.channel)
                    await self._host.receive(command)
        except (StoreError, SendError) as problem:
            log.warning("A Discord interaction was not stored: %s", problem)
            answer = _NOT_STORED
        if await acknowledged and answer:
            await interactions.whisper(rest, interaction, answer)


def _in_dm(message: discord.Message) -> bool:
    """`message.guild` is None also in a server that the gateway has not described."""
    return not (message.guild or getattr(message.channel, "guild_id", None))


async def _persist(step: Callable[[], Awaitable[None]]) -> None:
    """Discord never delivers an event again, so a channel waits here until its next one is stored."""
    for failures in itertools.count():
        try:
            return await step()
        except Refused as problem:
            return log.warning("A Discord message could not be read: %s", problem)
        except (SendError, StoreError) as problem:
            log.warning("Reading from Discord will be tried again: %s", problem)
            asked = problem.after if isinstance(problem, Retry) else None
            await asyncio.sleep(asked or min(0.5 * 2 ** min(failures, 10), 30))
        except Exception:  # One message that can't be understood must not hold up its channel for ever.
            return log.exception("A Discord message was skipped")
    return None
