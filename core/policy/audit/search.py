"""Searches the audit log as a person would: by parts of words, in any case, and one stretch of it at a time."""

import asyncio
import contextlib
import re
from collections.abc import Sequence
from dataclasses import dataclass

from ....config.hosts import Host
from ...contracts.store import Record, Store
from ...contracts.traffic import HostTraffic
from ...store.record_pages import record_pages
from .log import AUDIT, is_with, with_traffic
from .record import Audited

_PAGE = 250
_SKIMMED_IDS = 20
"""With more people than this to look for, it is quicker to parse a record than to skim it for each."""


@dataclass(frozen=True, slots=True)
class Part:
    """Text to be found inside other text, in any case. `*` stands for any text, and an empty part is in all."""

    text: str = ""

    def is_in(self, *texts: str) -> bool:
        pieces = self.text.casefold().split("*")
        return not self.text or any(_in_order(pieces, text.casefold()) for text in texts)

    def may_be_in(self, stored: str) -> bool:
        """Whether this case-folded JSON could hold it. Only its words are sure to stand there as they are."""
        words = re.findall(r"\w+", self.text.casefold())
        return all(word in stored or (not word.isascii() and "\\u" in stored) for word in words)


def _in_order(pieces: Sequence[str], text: str) -> bool:
    start = 0
    for piece in pieces:
        found = text.find(piece, start)
        if found < 0:
            return False
        start = found + len(piece)
    return True


@dataclass(frozen=True, slots=True)
class Someone:
    """A person, by a part of their id or of the name that a record has for them."""

    part: Part = Part()
    ids: frozenset[str] = frozenset()
    """The people whom the part fits by what they are called today."""

    def is_one(self, person_id: str, name: str) -> bool:
        return person_id in self.ids or self.part.is_in(f"{name} ({person_id})")

    def may_be_in(self, stored: str) -> bool:
        if len(self.ids) > _SKIMMED_IDS or self.part.may_be_in(stored):
            return True
        return any(person_id.casefold() in stored for person_id in self.ids)


@dataclass(frozen=True, slots=True)
class Wanted:
    """What a record must have. Whatever is empty asks for nothing."""

    words: tuple[Part, ...] = ()
    """Each is somewhere in the call, its result, or what was said about it."""
    tool: Part = Part()
    rule: Part = Part()
    host: Part = Part()
    requester: Someone = Someone()
    approver: Someone = Someone()
    verdict: str = ""
    result: str = ""
    session: str = ""

    def may_match(self, row: Record) -> bool:
        """A look at the unparsed record, which spares parsing most of those that don't match."""
        stored = row.data.casefold()
        return (
            all(part.may_be_in(stored) for part in (*self.words, self.tool, self.rule))
            and all(someone.may_be_in(stored) for someone in (self.requester, self.approver))
            and all(value.casefold() in stored for value in (self.verdict, self.result, self.session))
        )

    def matches(self, record: Audited) -> bool:
        rules = (*record.rule.split(", "), *(ground.name for ground in record.grounds))
        voted = any(self.approver.is_one(vote.person, vote.name) for vote in record.votes)
        texts = _texts_of(record) if self.words else ()
        return (
            self.verdict in ("", record.verdict)
            and self.result in ("", record.result)
            and self.session in ("", record.session, record.root)
            and self.tool.is_in(record.tool)
            and self.rule.is_in(*rules)
            and self.requester.is_one(record.requester, record.requester_name)
            and (voted or not self.approver.part.text)
            and (not self.host.text or any(map(self._is_with_host, record.traffic)))
            and all(word.is_in(*texts) for word in self.words)
        )

    def _is_with_host(self, traffic: HostTraffic) -> bool:
        with contextlib.suppress(ValueError):  # A part of a host need not be one.
            if is_with(Host.parse(self.host.text), traffic):
                return True
        return self.host.is_in(str(Host(traffic.host, traffic.port)))


def _texts_of(record: Audited) -> list[str]:
    texts = [record.id, record.incident, record.tool, record.arguments, record.output, record.reason, record.through]
    texts += [record.requester, record.requester_name, record.headline, record.explanation, record.changes]
    with contextlib.suppress(ValueError):  # JSON has quotes, and perhaps letters, in other forms than a person types.
        texts += _strings_in(record.parsed_arguments)
    return [*texts, *record.paths]


def _strings_in(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings_in(item)]
    return [value] if isinstance(value, str) else []


@dataclass(frozen=True, slots=True)
class Stretch:
    """The part of the log that one search has looked at."""

    records: Sequence[Audited]
    """Those that match, newest first."""
    looked: int
    """How many records it has."""
    newest: float | None
    """The time of the newest of those."""
    rest: float | None
    """All that it hasn't looked at is from before this time. None if it has reached the log's start."""


async def search(
    store: Store, wanted: Wanted, *, since: float | None, before: float | None, enough: int, most: int
) -> Stretch:
    """Looks back from `before`, until `enough` records match or it has looked at about the `most`."""
    found: list[Audited] = []
    looked, newest, oldest = 0, None, None
    async for page in record_pages(store, AUDIT.kind, _PAGE, since=since, until=before):
        if looked >= most:
            return Stretch(found, looked, newest, oldest)
        newest = page[-1].at if newest is None else newest
        likely = [row for row in page if wanted.may_match(row)]
        async for record in with_traffic(store, likely, only_with=bool(wanted.host.text)):
            await asyncio.sleep(0)  # A record may be large, and must not hold up the daemon with the next.
            if len(found) >= enough and record.at < found[-1].at:
                return Stretch(found, looked + sum(row.at >= found[-1].at for row in page), newest, found[-1].at)
            if wanted.matches(record):
                found.append(record)
        looked, oldest = looked + len(page), page[0].at
    return Stretch(found, looked, newest, None)


async def look_again(store: Store, wanted: Wanted, ids: Sequence[str]) -> list[Audited]:
    """Those of these records that are still there and still match, as they are now."""
    rows = filter(None, [await store.record(AUDIT.kind, record_id) for record_id in ids])
    return [record for row in rows async for record in with_traffic(store, [row]) if wanted.matches(record)]
