"""The audit log: one record a call, written in the same commits as the call's own steps."""

import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

from pydantic_core import from_json

from ...config.hosts import Host
from ..contracts.calls import ToolCall
from ..contracts.cards import Card, Verdict
from ..contracts.journal import Parked, Result, Started
from ..contracts.store import Op, Store
from ..contracts.tools import Action, Context
from ..contracts.traffic import HostTraffic
from ..contracts.turns import Turn
from ..contracts.verbatim import Verbatim
from ..loop.engine import LoopStep, Run
from ..loop.state import OpenCall
from ..store.table import Table
from ..store.traces import Traces
from ..store.upkeep import ForAge, PartOf
from ..text.cuts import cut

MAX_OUTPUT = 2000
"""Characters of a result that the log keeps. The journal has all of it."""
MAX_PATHS = 200
"""How many of a draft's paths the log keeps."""
_PAGE = 500


@dataclass(frozen=True, slots=True)
class Decided:
    """One vote, as the audit log keeps it."""

    person: Verbatim
    name: str
    choice: Verbatim
    at: float


@dataclass(frozen=True, slots=True)
class Audited:
    """One record of the audit log: a call, the gate's verdict on it, who decided, and what came of it."""

    id: str
    """The card's id, if it had one."""
    at: float
    instance: Verbatim
    session: Verbatim
    requester: Verbatim
    requester_name: str
    through: str
    """The task or job that asked on the requester's behalf."""
    tool: Verbatim
    arguments: str
    """JSON text exactly as the caller wrote it."""
    verdict: Action
    rule: Verbatim
    reason: str
    result: Verbatim
    """A card's state, "running", "superseded", or the status of the call's result."""
    votes: tuple[Decided, ...] = ()
    decided: float | None = None
    started: float | None = None
    finished: float | None = None
    output: str = ""
    paths: tuple[str, ...] = ()
    """For a draft that was applied or blocked, the paths that it changes. The call's arguments don't say."""
    traffic: tuple[HostTraffic, ...] = ()
    """The hosts that its command tried to reach. They are stored in `TRAFFIC`, and `read_audit` fills them in."""

    @property
    def parsed_arguments(self) -> Any:
        return from_json(self.arguments.strip() or "{}")


@dataclass(frozen=True, slots=True)
class CallTraffic:
    """What went through the proxy of one call's command."""

    hosts: tuple[HostTraffic, ...]


async def _erase_person(store: Store, traces: Traces) -> None:
    """The records of their calls and of their admission go. Their votes on others' calls lose the name and reason."""
    if traces.keep_audit:
        traces.leave("The audit records of their calls.")
        return
    async for record in read_audit(store):
        admits_them = record.tool == "admit" and record.parsed_arguments.get("person") in traces.ids
        if admits_them or record.requester in traces.ids or traces.owns(record.instance):
            traces.add("audit records", AUDIT.delete(record.id))
        elif any(vote.person in traces.ids and vote.name for vote in record.votes):
            votes = tuple(replace(vote, name="") if vote.person in traces.ids else vote for vote in record.votes)
            denied_it = any(vote.choice == "deny" and vote.person in traces.ids for vote in votes)
            output = "" if denied_it else record.output
            traces.add("names on votes", _put(replace(record, votes=votes, output=output, traffic=())))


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


async def read_audit(
    store: Store,
    *,
    instance: str | None = None,
    person: str | None = None,
    tool: str = "*",
    verdict: str | None = None,
    result: str | None = None,
    approver: str | None = None,
    session: str | None = None,
    host: Host | None = None,
    since: float | None = None,
    until: float | None = None,
) -> AsyncIterator[Audited]:
    """The records that match, newest first, read a page at a time."""
    size = _PAGE
    while True:
        found = await AUDIT.find(store, scope=instance, tag=person, since=since, until=until, limit=size)
        page = list(found.values())
        # Records that share the oldest time may straddle the page's edge, so they are left to the next page.
        whole = page if len(page) < size else [record for record in page if record.at > page[0].at]
        traffic = await TRAFFIC.find(store, tag=person, since=whole[0].at, until=until) if whole else {}
        for record in reversed(whole):
            if record.id in traffic:
                record = replace(record, traffic=traffic[record.id].hosts)
            if host and not any(is_with(host, each) for each in record.traffic):
                continue
            wanted = ((verdict, record.verdict), (result, record.result), (session, record.session))
            voted = approver is None or any(vote.person == approver for vote in record.votes)
            if voted and fnmatchcase(record.tool, tool) and all(want in (None, value) for want, value in wanted):
                yield record
        if len(page) < size:
            return
        until, size = (whole[0].at, _PAGE) if whole else (until, size * 2)


def is_with(host: Host, traffic: HostTraffic) -> bool:
    """Whether the traffic is with this host."""
    return host.concerns(Host(traffic.host, traffic.port))


async def of_traffic(store: Store, context: Context, traffic: Sequence[HostTraffic]) -> list[Op]:
    """Adds a command's traffic so far to its call's record, unless that has been erased since the command began."""
    key = _key_of(context.session.id, context.turn, context.call, context.card_id, context.card_place)
    record = await store.record(AUDIT.kind, key)
    if record is None:
        return []
    hosts = tuple(replace(each, host=context.mask(each.host)) for each in traffic)
    return [TRAFFIC.put(key, CallTraffic(hosts), scope=key, tag=record.tag, at=record.at)]


def of_card(card: Card) -> list[Op]:
    """The records of the calls that a card asks about, while they have not got past it."""
    wait = card.wait
    calls = {0: wait.call} | {place: other.call for place, other in enumerate(wait.followers, 1) if other.digest}
    votes = tuple(Decided(vote.person.id, vote.person.name, vote.choice, vote.at) for vote in card.votes)
    decided = None if card.state == "waiting" else time.time()
    note = _kept(card.note, wait.session)
    records = (
        _new(_key_on(card.id, place), card.instance, wait.session, wait.turn, call, card.verdict, card.state)
        for place, call in calls.items()
    )
    return [_put(replace(record, at=card.created, votes=votes, decided=decided, output=note)) for record in records]


def _key_on(card_id: str, place: int) -> str:
    return f"{card_id}-{place}" if place else card_id


def _key_of(session: str, turn: Turn, call: ToolCall, card_id: str, place: int) -> str:
    return _key_on(card_id, place) or f"{session}-{turn.id}-{call.id}"


async def observe(run: Run, step: LoopStep) -> list[Op]:
    """Notes what a step does to each call that has reached the gate."""
    ops = []
    for entry in step.entries:
        if not isinstance(entry, Started | Parked | Result):
            continue
        call = run.state.calls.get(entry.call_id)
        if call is None or _card_keeps_the_record(entry, call):
            continue
        key = _key_of(run.session.id, run.turn, call.call, call.card_id, call.place)
        may_have_one = call.card_id or call.started or call.wait
        record = await AUDIT.get(run.engine.store, key) if may_have_one else None
        if record is None and step.verdict:
            record = _new(key, run.session.instance, run.session.id, run.turn, call.call, step.verdict, "")
        if record and step.verdict and step.verdict.assessment.contributions:
            record = replace(record, paths=_paths_in(step.verdict))
        if record:
            ops.append(_put(_after(record, entry, call)))
    return ops


def _card_keeps_the_record(entry: Started | Parked | Result, call: OpenCall) -> bool:
    """Whether the call waits for a card, or is being parked on its first one. `of_card` then writes the record."""
    if call.wait and call.wait.on == "card":
        return True
    parks_on_a_card = isinstance(entry, Parked) and entry.wait.on == "card"
    return parks_on_a_card and not (call.card_id or call.started)


def _after(record: Audited, entry: Started | Parked | Result, call: OpenCall) -> Audited:
    match entry:
        case Started():
            return replace(record, result="running", started=entry.at)
        case Parked():
            return replace(record, result="waiting" if call.started else "superseded")
        case Result():
            return replace(record, result=entry.status, finished=entry.at, output=_kept(entry.content, record.session))


def _paths_in(verdict: Verdict) -> tuple[str, ...]:
    """The shallowest ones, so that installed packages can't crowd out the rest. A last item counts what is left out."""
    paths = {path for contribution in verdict.assessment.contributions for path in contribution.paths}
    kept = sorted(paths, key=lambda path: (path.count("/"), path))[:MAX_PATHS]
    names = [path if path.isprintable() else repr(path) for path in sorted(kept)]
    return (*names, f"… and {len(paths) - len(kept):,} more") if len(paths) > len(kept) else tuple(names)


def _kept(output: str, session: str) -> str:
    return cut(output, MAX_OUTPUT, f"`sayso sessions show {session}` has all of it, while that session is kept.")


def _new(key: str, instance: str, session: str, turn: Turn, call: ToolCall, verdict: Verdict, result: str) -> Audited:
    return Audited(
        id=key,
        at=time.time(),
        instance=instance,
        session=session,
        requester=turn.person.id,
        requester_name=turn.person.name,
        through=turn.label,
        tool=call.name,
        arguments=call.arguments,
        verdict=verdict.action,
        rule=verdict.rule,
        reason=verdict.reason,
        result=result,
    )


def _put(record: Audited) -> Op:
    return AUDIT.put(record.id, record, scope=record.instance, tag=record.requester, at=record.at)
