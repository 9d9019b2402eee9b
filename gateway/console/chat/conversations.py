"""Lists, searches and renames one person's conversations in the console's chat."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ....channels.web.messages import ChatMessage
from ....core.contracts.people import Address
from ....core.contracts.store import Conflict, Put, Record
from ....core.text.markup import clip
from ...daemon.app import App
from ...inbound.masking import masked
from .transcript import NAMES, PAGE, THREADS, UNREAD, StoredTranscript

MAX_NAME = 100
MAX_SEARCHED = 20_000
"""How many messages one search reads before it answers with what it has. The next page goes on from there."""
_UNTITLED = "From Sayso"
_BEFORE_MATCH, _EXCERPT = 24, 120


@dataclass(frozen=True, slots=True)
class Match:
    """The latest message of a conversation that a search found."""

    id: str
    at: float
    excerpt: str


@dataclass(frozen=True, slots=True)
class Conversation:
    """One row of the list."""

    id: str
    title: str
    at: float
    """The time of its latest message."""
    is_unread: bool
    match: Match | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    """One page of conversations, the latest first."""

    threads: list[Conversation]
    older: float | None
    """The `before` of the next page. None if there is none."""


@dataclass(slots=True)
class Conversations:
    """The conversations of the chat that an address is in."""

    app: App

    async def page(self, address: Address, before: float | None = None) -> Listing:
        store = self.app.store
        rows = (await THREADS.rows(store, tag=address.room, until=before, limit=PAGE + 1))[::-1]
        names = await NAMES.find(store, tag=address.room)
        unread = await UNREAD.find(store, tag=address.room)
        listed = [_row(record, names.get(record.key) or title, record.key in unread) for record, title in rows[:PAGE]]
        return Listing(listed, listed[-1].at if len(rows) > PAGE else None)

    async def title(self, address: Address) -> str:
        """Empty if the conversation has no message yet."""
        opening = await THREADS.get(self.app.store, address.key)
        return "" if opening is None else await NAMES.get(self.app.store, address.key) or opening or _UNTITLED

    async def search(self, address: Address, text: str, before: float | None = None) -> Listing:
        """Those whose title, or one of whose messages, holds every word of the text, in any case."""
        words, found, read = text.casefold().split(), list[Conversation](), 0
        while True:
            page = await self.page(address, before)
            for conversation in page.threads:
                if len(found) == PAGE or read >= MAX_SEARCHED:
                    return Listing(found, before)
                match, count = await self._latest_match(replace(address, thread=conversation.id), words)
                if match or _holds(conversation.title, words):
                    found.append(replace(conversation, match=match))
                read, before = read + count, conversation.at
            if page.older is None:
                return Listing(found, None)

    async def _latest_match(self, address: Address, words: Sequence[str]) -> tuple[Match | None, int]:
        """Also gives how many messages were read. They are read a page at a time, which holds nothing else up."""
        transcript, before, read = StoredTranscript(self.app), None, 0
        while messages := await transcript.page(address, before):
            read += len(messages)
            for message in reversed(messages):
                if _holds(text := _searchable(message), words):
                    return Match(message.id, message.at, _around(text, words[0])), read
            if len(messages) < PAGE:
                break
            before = messages[0].at
        return None, read

    async def rename(self, address: Address, name: str) -> bool:
        """Without a name, its opening words are its title again. False if there is no such conversation."""
        name = clip(masked(self.app, name), MAX_NAME)
        while record := await self.app.store.record(THREADS.kind, address.key):
            named = NAMES.put(address.key, name, scope=record.scope, tag=record.tag)
            try:  # Unless the title's record is as it was, the name might be scoped to a session that is gone.
                await self.app.engine.commit(
                    [Put(record, record.version), named if name else NAMES.delete(address.key)]
                )
            except Conflict:
                continue
            return True
        return False


def _row(record: Record, title: str, is_unread: bool) -> Conversation:
    thread = record.key.removeprefix(record.tag).removeprefix("/")
    return Conversation(thread, title or _UNTITLED, record.at, is_unread)


def _searchable(message: ChatMessage) -> str:
    return "\n".join([message.text, *(file.name for file in message.files)])


def _holds(text: str, words: Sequence[str]) -> bool:
    folded = text.casefold()
    return all(word in folded for word in words)


def _around(text: str, word: str) -> str:
    """A line of the text that starts shortly before the word."""
    found = re.search(re.escape(word), text, re.IGNORECASE)
    start = max(0, found.start() - _BEFORE_MATCH) if found else 0
    return ("…" if start else "") + clip(text[start:], _EXCERPT)
