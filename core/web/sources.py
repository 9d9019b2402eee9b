"""Where an address came from. One that the model composed can carry data out, so only these need no say-so."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum

import httpx

from ..contracts.sessions import Session
from ..contracts.store import Conflict, Op
from ..contracts.tools import Assessment, CommandPart, Context, Preview
from ..contracts.turns import Turn
from ..loop.engine import Engine, LoopStep, Run
from ..policy.own_words import own_words
from ..store.keys import key_of
from ..store.table import Table
from .addresses import site
from .written import addresses_in, comparable, forms, links_in

MAX_LINKS = 5
"""The links that a turn and its tasks may follow unasked. Which link is chosen tells its host a little each time."""
_COMPOSED = "The requester didn't write this address, and an address can carry data out."

# All three are scoped to the root session.
FOUND = Table("named_site", bool, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""The addresses that searches have named, by session and address."""
LINKS = Table(
    "page_links", list[str], kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""The links from a page to its own host, by session, requester and page. Tagged with the requester and the host."""
FOLLOWED = Table(
    "followed_links",
    int,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="kept",
    if_unreadable=lambda _: MAX_LINKS,
)
"""How many links were followed unasked, by session and turn."""


class UrlSource(StrEnum):
    """Each value is the reason that the audit log gives."""

    WORDS = "the requester wrote this address"
    SEARCH = "a search found this address"
    LINK = "a page that was given links to it, on its own host"


@dataclass(slots=True)
class UrlSources:
    """Finds out from a session's journal where a URL came from."""

    engine: Engine

    async def assess(self, context: Context, url: httpx.URL) -> Assessment:
        """Whether reading this address needs a say-so."""
        # No lookup yet: even that would tell the name's owner whatever the name spells.
        return _assessment(url, await self.of(context, url))

    async def assess_for_scripts(
        self, context: Context, url: httpx.URL, own_links: Collection[str], all_links: Collection[str]
    ) -> Assessment:
        """Like `assess`, for a browser. There a page's scripts read the fragment, so that must not be composed either.

        `all_links` are those of the page that is open. `own_links` count as the links of a page that was given.
        """
        source = await self.of(context, url)
        if source is None and str(url) in own_links and await self._may_follow_a_link(context):
            source = UrlSource.LINK
        if source and url.fragment and not (str(url) in all_links or await self._was_written(context, url)):
            source = None
        return _assessment(url, source)

    async def of(self, context: Context, url: httpx.URL) -> UrlSource | None:
        store, root, address = self.engine.store, context.session.root_id, comparable(url)
        if await FOUND.get(store, key_of(root, address)):
            return UrlSource.SEARCH
        async for text in own_words(self.engine, context):
            if _mentions_host(text, url) and address in await asyncio.to_thread(addresses_in, text):
                return UrlSource.WORDS
        if not await self._may_follow_a_link(context):
            return None
        pages = await LINKS.find(store, scope=root, tag=_reader_and_host(context, url))
        return UrlSource.LINK if any(address in links for links in pages.values()) else None

    async def _may_follow_a_link(self, context: Context) -> bool:
        return (await FOLLOWED.get(self.engine.store, _turn_key(context.session, context.turn)) or 0) < MAX_LINKS

    async def _was_written(self, context: Context, url: httpx.URL) -> bool:
        """Whether the requester wrote the address's whole fragment."""
        written = re.compile(rf"#{re.escape(str(url).partition('#')[2])}(?![\w/%=&-])")
        return any([written.search(text) async for text in own_words(self.engine, context)])

    async def count_link(self, run: Run, step: LoopStep) -> list[Op]:
        """Counts a link as its fetch starts. Tasks share the count, so one that comes too late is judged again."""
        if not (step.verdict and step.verdict.action == "allow" and step.verdict.assessment.reason == UrlSource.LINK):
            return []
        key = _turn_key(run.session, run.turn)
        followed, version = await FOLLOWED.versioned(self.engine.store, key)
        if (followed or 0) >= MAX_LINKS:
            raise Conflict
        return [FOLLOWED.put(key, (followed or 0) + 1, scope=run.session.root_id, expect=version)]


def _assessment(url: httpx.URL, source: UrlSource | None) -> Assessment:
    return Assessment(
        "allow" if source else "ask",
        source.value if source else _COMPOSED,
        Preview(str(url)),
        warnings=() if source else (_COMPOSED,),
        read_only=True,
        parts=(CommandPart((site(url.raw_host.decode()),), read_only=False),),  # So a grant covers one host.
    )


def note_results(context: Context, urls: list[str]) -> list[Op]:
    root = context.session.root_id
    return [FOUND.put(key_of(root, address), True, scope=root) for url in urls for address in forms(url)]


def note_links(context: Context, page: httpx.URL, text: str) -> Op:
    root, links = context.session.root_id, sorted(links_in(text, page))
    key = key_of(root, context.person.id, comparable(page))
    return LINKS.put(key, links, scope=root, tag=_reader_and_host(context, page))


def _mentions_host(text: str, url: httpx.URL) -> bool:
    """A quick look, which spares most messages the search for addresses."""
    return site(url.host) in text.lower() or site(url.raw_host.decode()) in text.lower()


def _turn_key(session: Session, turn: Turn) -> str:
    return key_of(session.root_id, turn.origin)


def _reader_and_host(context: Context, url: httpx.URL) -> str:
    return key_of(context.person.id, site(url.host))
