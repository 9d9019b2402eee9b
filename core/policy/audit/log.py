"""The audit log's tables, and reading them."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ....config.hosts import Host
from ...contracts.sessions import Session
from ...contracts.store import Op, Record, Store
from ...contracts.traffic import HostTraffic
from ...store.record_pages import record_pages
from ...store.table import Table
from ...store.traces import Traces
from ...store.upkeep import ForAge, PartOf
from .record import Audited, CallTraffic
from .unnaming import without_their_votes, without_their_words

_PAGE = 500
_SKIMMED_PAGE = 5000
"""Records that are read at once where most will be passed over unparsed."""


async def _erase_person(store: Store, traces: Traces) -> None:
    """The records of their calls and of their admission go. Those of others' calls lose their name and words."""
    if traces.keep_audit:
        traces.leave(
            "The audit records of their calls, with the agent's words and the start of each result and draft's diff. "
            "On others' records, their name and their reasons for denials."
        )
        return
    async for record in read_audit(store):
        admits_them = record.tool == "admit" and record.parsed_arguments.get("person") in traces.ids
        if admits_them or record.requester in traces.ids or traces.owns(record.instance):
            traces.add("audit records", AUDIT.delete(record.id))
            continue
        unnamed = without_their_votes(record, traces)
        cleaned = without_their_words(unnamed, traces)
        if (cleaned.explanation or cleaned.changes) and not (record.chat and record.chat.private):
            traces.leave("In others' audit records, what the agent wrote about them and their part of a draft's diff.")
        if cleaned != record:
            counted_as = "names on votes" if unnamed != record else "names and words in others' audit records"
            traces.add(counted_as, put(replace(cleaned, traffic=())))


async def _erase_stray_traffic(store: Store, traces: Traces) -> None:
    """Traffic goes with its audit record. Only what was written just as that was being removed is left to find."""
    for person in traces.ids:
        for part in await store.records(TRAFFIC.kind, tag=person):
            if not await store.record(AUDIT.kind, part.scope):
                traces.add("", TRAFFIC.delete(part.key))


AUDIT = Table("audit", Audited, kept=ForAge("audit", "audit records"), on_erase_person=_erase_person, on_restore="kept")
"""Scoped to the instance, so that it outlives an erased session. Tagged with the requester."""

TRAFFIC = Table(
    "audit_traffic", CallTraffic, kept=PartOf(AUDIT.kind), on_erase_person=_erase_stray_traffic, on_restore="kept"
)
"""Keyed by its audit record and scoped to it, with the same tag and time.

It is a record of its own because a command writes it at any moment, while `observe` may be rewriting the other.
"""


async def _is_on_record(store: Store, session: Session) -> bool:
    return bool(await store.records(INCIDENT_CARDS.kind, tag=session.root_id, limit=1))


INCIDENT_CARDS = Table(
    "audit_incident_card",
    bool,
    kept=PartOf(AUDIT.kind),
    on_erase_person="nothing personal",
    on_restore="kept",
    keeps_finished_work=_is_on_record,
)
"""One for each card of an alert or a job. Keyed by its audit record and scoped to it, and tagged with its root.

The alert and the outcome are only in that work's journals, so those are kept for as long as the record is.
"""


async def read_audit(
    store: Store,
    *,
    instance: str | None = None,
    person: str | None = None,
    tool: str = "*",
    verdict: str | None = None,
    rule: str | None = None,
    result: str | None = None,
    approver: str | None = None,
    session: str | None = None,
    host: Host | None = None,
    since: float | None = None,
    until: float | None = None,
    mentioning: Collection[str] = (),
) -> AsyncIterator[Audited]:
    """The records that match, newest first.

    With `mentioning`, only those that have one of these ids somewhere in them. That spares parsing all the others.
    """
    ids = [json.dumps(each, ensure_ascii=False)[1:-1] for each in mentioning or filter(None, [session])]
    size = _SKIMMED_PAGE if ids else _PAGE
    async for page in record_pages(store, AUDIT.kind, size, scope=instance, tag=person, since=since, until=until):
        rows = [row for row in page if not ids or any(each in row.data for each in ids)]
        async for record in with_traffic(store, rows, only_with=host is not None):
            if host and not any(is_with(host, each) for each in record.traffic):
                continue
            if rule and not record.has_rule(rule):
                continue
            wanted = ((verdict, record.verdict), (result, record.result), (session, record.session))
            voted = approver is None or any(vote.person == approver for vote in record.votes)
            if voted and fnmatchcase(record.tool, tool) and all(want in (None, value) for want, value in wanted):
                yield record


async def with_traffic(store: Store, rows: Sequence[Record], *, only_with: bool = False) -> AsyncIterator[Audited]:
    """Parses rows, which are given oldest first, from the newest on. `only_with` skips those that have no traffic."""
    if not rows:
        return
    requesters = {row.tag for row in rows}
    stored = await store.records(
        TRAFFIC.kind,
        tag=requesters.pop() if len(requesters) == 1 else None,
        since=rows[0].at,
        until=math.nextafter(rows[-1].at, math.inf),
    )
    traffic = {each.key: each for each in stored}
    for number, row in enumerate(reversed(rows), 1):
        if number % _PAGE == 0:
            await asyncio.sleep(0)  # Parsing a long page must not hold up the daemon.
        if only_with and row.key not in traffic:
            continue
        if record := AUDIT.load(store, row):
            its_own = TRAFFIC.load(store, traffic[row.key]) if row.key in traffic else None
            yield replace(record, traffic=its_own.hosts) if its_own else record


def is_with(host: Host, traffic: HostTraffic) -> bool:
    """Whether the traffic is with this host."""
    return host.concerns(Host(traffic.host, traffic.port))


def put(record: Audited) -> Op:
    return AUDIT.put(record.id, record, scope=record.instance, tag=record.requester, at=record.at)
