"""A request from a program: stored once under a ticket, and followed until it has an outcome."""

import asyncio
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from ...core.contracts.cards import Card
from ...core.contracts.inbox import Ask, Stop
from ...core.contracts.journal import Direct, Mark, Notice, Parked, Reply, Said
from ...core.contracts.questions import PosedQuestion
from ...core.contracts.sessions import Session
from ...core.contracts.store import Conflict, Ingest, Op, Open, Put, Store
from ...core.contracts.turns import Outcome, Turn, Wait
from ...core.drafts.asking.decisions import DECISIONS
from ...core.loop.endings import OUTCOMES
from ...core.loop.engine import LoopStep, Run
from ...core.loop.inputs import stops
from ...core.loop.outcomes import continued
from ...core.store.table import Table
from ...core.store.upkeep import ForAge
from ..daemon.app import App
from ..inbound.routing import conversation


@dataclass(frozen=True, slots=True)
class StoredRequest:
    """The record that a request was made, and in which session."""

    session: str
    digest: str = ""
    """Of what was asked, to tell a retry from another request with the same key."""


async def _long_over(store: Store, before: float) -> AsyncIterator[list[Op]]:
    """Yields the operations that remove each request that has been over since `before`.

    A request's age counts from its outcome, and all that is stored under its ticket goes with it.
    """
    async for record in OUTCOMES.older(store, before):
        outcome = OUTCOMES.load(store, record)
        if outcome and await _is_over(store, record.key, outcome):
            yield [table.delete(record.key) for table in (OUTCOMES, REQUESTS, DATA, TAKEN_OVER, DECISIONS)]


async def _is_over(store: Store, ticket: str, outcome: Outcome) -> bool:
    """Whether nothing can add to this outcome, and no handler may still look it up."""
    if outcome.ending == "waiting":
        later = await TAKEN_OVER.get(store, ticket)
        return bool(later and not await store.record(REQUESTS.kind, later))
    if await waits_for_its_draft(store, ticket):
        return False
    request = await store.record(REQUESTS.kind, ticket)
    return not (request and request.tag and await _is_unfinished(store, request.tag))


async def waits_for_its_draft(store: Store, ticket: str) -> bool:
    """Whether the request's turn has ended, and has left a draft that is yet to be decided."""
    decision = await DECISIONS.get(store, ticket)
    return decision is not None and decision.status == "waiting"


async def _was_asked_by_an_unfinished_handler(store: Store, session: Session) -> bool:
    """Whether a handler that has yet to end has prompted this session."""
    handlers = {request.tag for request in await store.records(REQUESTS.kind, scope=session.id) if request.tag}
    return any([await _is_unfinished(store, ticket) for ticket in handlers])


async def _is_unfinished(store: Store, ticket: str) -> bool:
    """Whether a handler has yet to end. If it runs again after a crash, it must find what it has already asked for."""
    if not await store.record(REQUESTS.kind, ticket):
        return False
    outcome = await OUTCOMES.get(store, ticket)
    return outcome is None or outcome.ending == "waiting"


REQUESTS = Table(
    "request",
    StoredRequest,
    kept=ForAge("work", "requests", expired=_long_over),
    on_erase_person="with their sessions",
    on_restore="stopped with its session",
    needs_session=_was_asked_by_an_unfinished_handler,
)
"""By ticket. Scoped to the session, and tagged with the ticket of the handler that made it."""
TAKEN_OVER = Table("taken_over", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""The later request that made the same call as this one, and so carries on from its card."""
DATA = Table("request_data", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""What a handler returned, as JSON."""


class KeyReused(Exception):
    """The idempotency key belongs to a different request."""


@dataclass(frozen=True, slots=True)
class RequestStatus:
    """How far a request has come: its outcome and its handler's data, or else what holds it up."""

    ticket: str
    session: str
    outcome: Outcome | None = None
    """Set once it is over."""
    cards: tuple[Card, ...] = ()
    data: Any = None
    answer: str | None = None
    """The agent's answer, while only its draft keeps the request from being over."""
    questions: tuple[PosedQuestion, ...] = ()

    @property
    def is_asking(self) -> bool:
        """Whether it waits for someone to decide a card or to answer a question."""
        return bool(self.cards or self.questions)


def ticket_for(*key: str) -> str:
    """A ticket, under which a request is stored. The same key always gives the same ticket."""
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]


async def named_session(app: App, agent: str, instance_id: str, name: str = "", workspace: str = "") -> Session:
    """The instance's session with this name or this id. It is not stored until it is `Open`ed."""
    if re.fullmatch(r"[0-9a-f]{20}", name):
        found = await app.store.session(name)
        if found and (found.agent, found.instance_id) == (agent, instance_id):
            return found
    session_id = conversation(agent, instance_id, f"api\0{name}\0{workspace}")
    return Session(session_id, agent, instance_id, workspace=workspace, title=name)


async def submit(
    app: App,
    session: Session,
    turn: Turn,
    entries: Sequence[Said | Notice | Direct | Mark | Reply],
    *,
    digest: str = "",
    ops: Sequence[Op] = (),
) -> None:
    """Queues the turn, unless its ticket has been queued before. Raises `KeyReused` if that was another request."""
    behalf = turn.lineage.prompted_by
    request = REQUESTS.put(turn.ticket, StoredRequest(session.id, digest), scope=session.id, tag=behalf, expect=0)
    try:
        await app.engine.commit([request, Open(session), *ops, Ingest(session.id, Ask(turn, tuple(entries)))])
    except Conflict:
        earlier = await REQUESTS.get(app.store, turn.ticket)
        if earlier is None or earlier.digest != digest:
            raise KeyReused from None


async def status_of(app: App, ticket: str) -> RequestStatus | None:
    """The status of a request. None if there is no such request, or its session has been erased."""
    store = app.store
    request, outcome = await asyncio.gather(REQUESTS.get(store, ticket), OUTCOMES.get(store, ticket))
    if request is None:
        return None
    if outcome and outcome.ending != "waiting":
        decision = await DECISIONS.get(store, ticket)
        if decision and decision.status == "waiting":
            cards = tuple(await app.cards.waiting(decision.root))
            questions = tuple(await app.questions.waiting(decision.root))  # The agent may ask while it mends the draft.
            answer = decision.added_to(outcome).output
            return RequestStatus(ticket, request.session, cards=cards, answer=answer, questions=questions)
        outcome = decision.added_to(outcome) if decision else outcome
        data = await DATA.get(store, ticket)
        return RequestStatus(ticket, request.session, outcome, data=json.loads(data) if data else None)
    if outcome:
        later_ticket = await TAKEN_OVER.get(store, ticket)
        later = await status_of(app, later_ticket) if later_ticket else None
        if later:
            whole = continued(outcome, later.outcome) if later.outcome else None
            return replace(later, ticket=ticket, outcome=whole)
    cards, questions = await asyncio.gather(
        app.cards.holding_up(ticket, request.session), app.questions.holding_up(ticket)
    )
    return RequestStatus(ticket, request.session, cards=cards, questions=questions)


async def note_takeovers(run: Run, step: LoopStep) -> Iterable[Op]:
    """The operations that hand an earlier request over to this one, when both wait on one card.

    An identical call reuses a waiting card, whose first request would otherwise wait for ever.
    """
    if not (run.state.tally and run.turn.ticket):
        return ()
    tickets = {entry.wait.turn.ticket for entry in step.entries if isinstance(entry, Parked)}
    earlier = tickets - {"", run.turn.ticket}
    return [TAKEN_OVER.put(ticket, run.turn.ticket, scope=run.session.id) for ticket in earlier]


async def add_up_outcomes(run: Run, step: LoopStep) -> Iterable[Op]:
    """Adds each outcome that a step stores to what its ticket already has, which it would otherwise replace.

    A request takes several turns if a card outlives the first, and its result covers them all.
    """
    stored_now: dict[str, list[Outcome]] = defaultdict(list)
    for op in step.ops:
        if isinstance(op, Put) and op.record.kind == OUTCOMES.kind:
            stored_now[op.record.key].append(OUTCOMES.codec.load(op.record.data))
    ops: list[Op] = []
    for ticket, outcomes in stored_now.items():
        earlier = await OUTCOMES.get(run.engine.store, ticket)
        if earlier:
            outcomes.insert(0, earlier)
        if len(outcomes) > 1:
            ops.append(OUTCOMES.put(ticket, reduce(continued, outcomes), scope=run.session.id))
    return ops


async def waits_for_people(app: App, root: str) -> list[Wait]:
    """The waits of a session's cards and questions, and of those of the work under it."""
    cards, questions = await app.cards.waiting(root), await app.questions.waiting(root)
    return [card.wait for card in cards] + [question.wait for question in questions]


async def stop_waiting(app: App, run: Run, stop: Stop) -> Iterable[Op]:
    """The operations that end the requests whose cards or questions outlived their turns. A stop cancels those."""
    waits = await waits_for_people(app, run.session.root_id)
    turns = [wait.turn for wait in waits if wait.session == run.session.id]
    open_ticket = run.turn.ticket if run.state.tally else ""
    return [
        OUTCOMES.put(turn.ticket, Outcome("stopped", "", 0, ()), scope=run.session.id)
        for turn in turns
        if turn.ticket and turn.ticket != open_ticket and stops(stop.person, turn)
    ]
