"""A card's life: raised, then decided, expired, cancelled or found undeliverable, exactly once."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from typing import get_args

from ...config.approvals import ApprovalSettings
from ..clock.leaps import SLACK
from ..clock.second_timers import second_timer
from ..contracts.calls import ToolCall
from ..contracts.cards import Card, CardState, Choice, Verdict, Vote
from ..contracts.inbox import Alarm, Note, Settled, Stop
from ..contracts.journal import Notice, Parked, Result
from ..contracts.outgoing import ShowCard
from ..contracts.people import Address, Person
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Send, Store, Take
from ..contracts.tools import Context, Preview
from ..loop.endings import describe
from ..loop.engine import Engine, LoopStep, Run
from ..loop.inputs import stops
from ..store.table import Table
from ..store.traces import Traces
from ..store.upkeep import ForAge, Work
from . import audit, grants
from .quorum import Approvers


async def _long_decided(store: Store, before: float) -> AsyncIterator[list[Op]]:
    for state in get_args(CardState):
        if state == "waiting":
            continue
        async for record in CARDS.older(store, before, tag=state):
            card = CARDS.load(store, record)
            if card and _decided_at(card) < before and not await _is_queued(store, card):
                yield [CARDS.delete(card.id)]


def _decided_at(card: Card) -> float:
    return card.expires if card.state == "expired" else max((vote.at for vote in card.votes), default=0)


async def _is_queued(store: Store, card: Card) -> bool:
    """Whether a call has yet to hear of the decision. One that was approved needs its card to start."""
    queued = [row.input for wait in card.waits for row in await store.inbox(wait.session)]
    return any(isinstance(value, Settled) and value.wait.ref == card.id for value in queued)


async def _timers(store: Store, skipped: Collection[str]) -> list[Op]:
    return [timer(card) for card in (await CARDS.find(store, tag="waiting")).values()]


async def _erase_session(store: Store, session: Session) -> list[Op]:
    """A child's cards are scoped to its root. The audit log notes that a card which still waited was cancelled."""
    ops: list[Op] = []
    for card in (await CARDS.find(store, scope=session.root or session.id)).values():
        if session.id in (card.root, card.wait.session):
            ops.append(CARDS.delete(card.id))
            if card.state == "waiting":
                ops.append(audit.of_card(replace(card, state="cancelled")))
    return ops


async def _erase_person(store: Store, traces: Traces) -> None:
    """Their own cards go. Others' cards lose their name and reason, and keep the id that a quorum counts."""
    for record, card in await CARDS.rows(store):
        if card.requester.id in traces.ids:
            traces.add("cards", CARDS.delete(card.id))
        elif not traces.sessions & {card.root, card.wait.session}:
            votes = tuple(replace(vote, person=traces.unnamed(vote.person)) for vote in card.votes)
            denied_it = any(vote.choice == "deny" and vote.person.id in traces.ids for vote in card.votes)
            cleaned = replace(card, votes=votes, note="" if denied_it else card.note)
            if cleaned != card:
                traces.add("names on cards", CARDS.rewrite(record, cleaned))
            voters = {vote.person.id for vote in card.votes}
            if traces.chats & (voters | {address.room for address in card.deciders}):
                traces.leave("Their id on others' cards that they could decide, until `retention.work` removes those.")


CARDS = Table(
    "card",
    Card,
    kept=ForAge("work", "cards", expired=_long_decided),
    on_erase_person=_erase_person,
    on_restore="stopped with its session",
    on_erase_session=_erase_session,
    timers=_timers,
    work=Work("a waiting card", tag="waiting", child=lambda card: card.wait.session),
)
"""Scoped to the card's root session, and tagged with its state."""
LATEST_SHARED = Table(
    "shared_card", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""The id of the latest card for a call that sessions share. Scoped to their root session."""

_UNDELIVERABLE = "Not run: the approval request could not be delivered to anyone who may decide it."
_EXPIRED = "Not run: the approval request expired before it was decided."
_OVER = {
    "expired": "This request has expired.",
    "undeliverable": "This request could not be delivered, so it was closed.",
}


class Unreachable(Exception):
    """Too few people could ever approve the call. The message says why."""


@dataclass(frozen=True, slots=True)
class Decision:
    answer: str
    """For the person who tried to decide."""
    ops: tuple[Op, ...] = ()
    """Conditional on the card being unchanged. After a `Conflict`, decide again."""


@dataclass(slots=True)
class Cards:
    engine: Engine
    settings: ApprovalSettings
    route: Callable[[Address | None, Approvers], Awaitable[list[Address]]] = field(init=False)
    """The chats in which a request from this one is decided. Raises `Unreachable`."""
    shared_tools: set[str] = field(default_factory=set)
    """Tools whose question is the same whoever asks it, so a conversation and all its tasks wait on one card."""

    async def waiting(self, root: str | None = None) -> list[Card]:
        return list((await CARDS.find(self.engine.store, scope=root, tag="waiting")).values())

    def approvers(self, card: Card) -> Approvers:
        return Approvers(self.engine.directory, card.requester, card.verdict.needs)

    def entitled(self, person: Person, card: Card) -> bool:
        return self.approvers(card).entitled(person)

    async def voters(self, card: Card) -> list[Person]:
        """With the roles that they have now: the approval of someone who was since removed no longer counts."""
        return [await self.engine.directory.current(vote.person) for vote in card.votes]

    async def latest_shared(self, session: Session, person: Person, call: ToolCall) -> Card | None:
        card_id = await LATEST_SHARED.get(self.engine.store, _shared_key(session, person, call))
        return await CARDS.get(self.engine.store, card_id) if card_id else None

    async def raise_for(self, context: Context, verdict: Verdict) -> LoopStep:
        session, call = context.session, context.call
        root = session.root or session.id
        shared, key = call.name in self.shared_tools, _shared_key(session, context.person, call)
        version = (await LATEST_SHARED.versioned(self.engine.store, key))[1] if shared else 0
        asking = (context.person.id, verdict.digest, verdict.needs)
        for card in await self.waiting(root):
            if (card.requester.id, card.verdict.digest, card.verdict.needs) != asking:
                continue
            if own := next((wait for wait in card.waits if wait.session == session.id), None):
                return LoopStep([Parked(call.id, own)], verdict=verdict)
            if shared:
                parked = Parked(call.id, replace(context.wait("card"), ref=card.id))
                return LoopStep([parked], [Ingest(session.id, Alarm("join", card.id))], verdict)
        try:
            approvers = Approvers(self.engine.directory, context.person, verdict.needs)
            deciders = await self.route(session.address, approvers)
        except Unreachable as error:
            return LoopStep([Result(call.id, f"Not run: {error}.", "undeliverable")], verdict=verdict)
        if not deciders and session.address:  # Work that came from no chat can be decided over HTTP.
            return LoopStep([Result(call.id, _UNDELIVERABLE, "undeliverable")], verdict=verdict)
        now = time.time()
        card = Card(
            wait=context.wait("card"),
            root=root,
            instance=session.instance,
            verdict=replace(verdict, assessment=replace(verdict.assessment, preview=None, parts=None)),
            preview=verdict.assessment.preview or _whole(call),
            origin=session.address,
            deciders=tuple(deciders),
            created=now,
            expires=now + self.settings.expires,
        )
        ops = [*_store(card, 0), timer(card)]
        if shared:  # Of the sessions that ask at the same moment, all but one conflict here, and then join its card.
            ops.append(LATEST_SHARED.put(key, card.id, scope=root, expect=version))
        return LoopStep([Parked(call.id, card.wait)], ops, verdict)

    async def join(self, run: Run, alarm: Alarm) -> LoopStep:
        """Adds a parked call to a shared card.

        It is a step of its own because many sessions may conflict over the card, and a turn that is not yet parked
        would count each conflict as an interruption.
        """
        wait = next((c.wait for c in run.state.calls.values() if c.wait and c.wait.ref == alarm.ref), None)
        if wait is None:
            return LoopStep()  # It was stopped meanwhile.
        card, version = await CARDS.versioned(self.engine.store, alarm.ref)
        if card and card.state == "waiting":
            return LoopStep(ops=[_put(replace(card, joined=(*card.joined, wait)), version)])
        state = card.state if card else "cancelled"
        return LoopStep(ops=[Ingest(wait.session, Settled(wait, state, f"The request was {state}."))])

    async def decide(self, card_id: str, person: Person, choice: Choice, note: str = "") -> Decision:
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None:
            return Decision("That request no longer exists.")
        if not self.entitled(person, card):
            return Decision("You can't decide this request.")
        if card.state != "waiting":
            return Decision(_OVER.get(card.state, f"This request was already {card.state}."))
        if time.time() >= card.expires:
            return Decision(_OVER["expired"], _settle(card, version, "expired", _EXPIRED))
        vote = Vote(person, choice, time.time())
        if choice == "deny":
            text = f"Not run: {person.label} denied it." + (f" Reason: {note}" if note else "")
            denied = replace(card, votes=(*card.votes, vote), note=note)
            return Decision("Denied.", _settle(denied, version, "denied", text))
        return await self._approve(card, version, vote)

    async def _approve(self, card: Card, version: int, vote: Vote) -> Decision:
        approvers, identity = self.approvers(card), self.engine.directory.identity
        if objection := approvers.objection(vote.person):
            return Decision(objection)
        if vote.choice != "approve" and not card.verdict.grants:
            return Decision("This request can only be approved once.")
        voters = await self.voters(card)
        if any(identity(v.id) == identity(vote.person.id) and approvers.counts_for(v) for v in voters):
            return Decision("You have already approved this. It needs someone else too.")
        voters.append(vote.person)
        card = replace(card, votes=(*card.votes, vote), counts=approvers.counts(voters))
        if not approvers.satisfied(voters):
            return Decision("Your approval is counted. It needs someone else too.", tuple(_store(card, version)))
        ops = _settle(card, version, "approved")
        if vote.choice == "approve":
            return Decision("Approved.", ops)
        given = grants.give(card, vote.person, always=vote.choice == "always")
        span = "from now on" if vote.choice == "always" else "for this session"
        return Decision(f"Approved, and allowed {span}. /grants can revoke it.", (*ops, *given))

    async def show(self, card_id: str, address: Address) -> tuple[Op, ...]:
        """Put a copy of a waiting card, with its buttons, in one more chat."""
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None or card.state != "waiting":
            return ()
        card = replace(card, deciders=tuple(dict.fromkeys((*card.deciders, address))))
        return (_put(card, version), Send(address, ShowCard(card.id)))

    async def expire(self, run: Run, alarm: Alarm) -> LoopStep:
        card, version = await CARDS.versioned(self.engine.store, alarm.ref)
        if card is None or card.state != "waiting":
            return LoopStep()
        # The loop itself takes this timer's row.
        return LoopStep(ops=[op for op in _settle(card, version, "expired", _EXPIRED) if not isinstance(op, Take)])

    async def set_timers_right(self) -> None:
        """Gives a second timer to each card that was raised at a time which, by the clock now, has not come yet."""
        ahead = await CARDS.find(self.engine.store, tag="waiting", since=time.time() + SLACK)
        await self.engine.commit(
            [second_timer(card.wait.session, timer_key(card), card.created, card.expires) for card in ahead.values()]
        )

    async def unreachable(self, card_id: str, lane: str) -> tuple[Op, ...]:
        """The card can't be shown at this address. With no decider's chat left, it is undeliverable."""
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None or card.state != "waiting":
            return ()
        card = replace(card, deciders=tuple(address for address in card.deciders if address.key != lane))
        if card.deciders or card.origin is None:
            return (_put(card, version),)
        return _settle(card, version, "undeliverable", _UNDELIVERABLE)

    async def cancel(self, run: Run, stop: Stop) -> list[Op]:
        ops: list[Op] = []
        here = run.session.id
        for listed in await self.waiting(run.session.root or here):
            if not stops(stop.person, listed.wait.turn):
                continue
            others = [wait for wait in listed.waits if wait.session != here]
            if listed.root == here:  # Its tasks' own sessions must stop too, and the last of them cancels the card.
                ops += [Ingest(wait.session, stop) for wait in others]
            if len(others) < len(listed.waits):
                ops += await self._withdraw(listed.id, here)
        return ops

    async def _withdraw(self, card_id: str, session_id: str) -> list[Op]:
        """The session no longer waits for the card, which is cancelled unless another one does."""
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None or card.state != "waiting":
            return []
        if others := [wait for wait in card.waits if wait.session != session_id]:
            return [_put(replace(card, wait=others[0], joined=tuple(others[1:])), version)]
        notice = Notice(f"The request to run {describe(card.wait.call)} was cancelled.")
        cancelled = _store(replace(card, state="cancelled"), version)
        return [*cancelled, Take(timer_key(card), required=False), Ingest(session_id, Note((notice,)))]


def _whole(call: ToolCall) -> Preview:
    return Preview(json.dumps(json.loads(call.arguments.strip() or "{}"), indent=2, ensure_ascii=False), "json")


def _shared_key(session: Session, person: Person, call: ToolCall) -> str:
    return f"{session.root or session.id} {person.id} {call.name} {call.arguments}"


def timer(card: Card) -> Op:
    return Ingest(card.wait.session, Alarm("expire", card.id), card.expires, timer_key(card))


def timer_key(card: Card) -> str:
    return f"expire:{card.id}"


def _put(card: Card, version: int) -> Op:
    return CARDS.put(card.id, card, scope=card.root, tag=card.state, at=card.created, expect=version)


def _store(card: Card, version: int) -> list[Op]:
    """The one conditional update, its audit record, and a redraw of every copy."""
    drawn_for = card.wait.session if version == 0 else ""
    redraws = (Send(to, ShowCard(card.id), drawn_for if to == card.origin else "") for to in card.addresses)
    return [_put(card, version), audit.of_card(card), *redraws]


def _settle(card: Card, version: int, state: CardState, text: str = "") -> tuple[Op, ...]:
    return (
        *_store(replace(card, state=state), version),
        Take(timer_key(card), required=False),
        *(Ingest(wait.session, Settled(wait, state, text)) for wait in card.waits),
    )
