"""A card's life: raised, then decided, expired, cancelled or found undeliverable, exactly once."""

import contextlib
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ...config.approvals import ApprovalSettings
from ..clock.leaps import SLACK
from ..clock.second_timers import second_timer
from ..contracts.calls import ToolCall
from ..contracts.cards import Card, CardState, Choice, Need, Verdict, Vote
from ..contracts.inbox import Alarm, Note, Settled, Stop
from ..contracts.journal import Notice, Parked, Result
from ..contracts.outgoing import ShowCard
from ..contracts.people import Address, Person
from ..contracts.sessions import Session
from ..contracts.store import Conflict, Ingest, Op, Send, Take
from ..contracts.tools import Context
from ..contracts.turns import Follower, Turn, Wait
from ..loop.advance import load
from ..loop.endings import describe
from ..loop.engine import Engine, Following, LoopStep, Run
from ..loop.inputs import stops
from . import grants
from .audit import writing as audit
from .card_reader import CardReader
from .card_table import CARDS, LATEST_SHARED, timer, timer_key
from .explanation import Explanation
from .one_card import with_following
from .quorum import Approvers

_UNDELIVERABLE = "Not run: the approval request could not be delivered to anyone who may decide it."
_EXPIRED = "Not run: the approval request expired before it was decided."
_OVER = {
    "expired": "This request has expired.",
    "undeliverable": "This request could not be delivered, so it was closed.",
}


class Unreachable(Exception):
    """Too few people could ever approve the call. The message says why."""


class CardThreads(Protocol):
    """Tells the story of a webhook's or a job's cards in a thread. Other work gets no operations."""

    async def origin(self, session: Session, turn: Turn) -> Address | None:
        """The chat or the thread that the turn's cards are from."""

    async def is_private(self, session: Session, turn: Turn) -> bool:
        """Whether what the agent writes in a turn whose cards are from no chat is as private as a DM."""

    async def raised(self, card: Card) -> list[Op]:
        """The operations that go before a new card."""

    def changed(self, card: Card) -> list[Op]:
        """The operations that follow a vote, or the card's end."""


@dataclass(frozen=True, slots=True)
class Decision:
    """What comes of one person's attempt to decide a card."""

    answer: str
    """For the person who tried to decide."""
    ops: tuple[Op, ...] = ()
    """Conditional on the card being unchanged. After a `Conflict`, decide again."""


@dataclass(slots=True)
class Cards:
    """Raises, finds and settles cards. Other subjects reach approvals through it, as `App.cards`.

    Most methods give operations for the caller to commit, which conflict if the card has changed meanwhile.
    """

    engine: Engine
    settings: ApprovalSettings
    route: Callable[[Address | None, Approvers], Awaitable[list[Address]]] = field(init=False)
    """The chats in which a request from this one is decided. Raises `Unreachable`."""
    threads: CardThreads = field(init=False)
    shared_tools: set[str] = field(default_factory=set)
    """Tools whose question is the same whoever asks it, so a conversation and all its tasks wait on one card."""
    reader: CardReader = field(init=False)

    def __post_init__(self) -> None:
        self.reader = CardReader(self.engine.store)

    async def waiting(self, root: str | None = None) -> list[Card]:
        """The cards that wait for a decision: all of them, or those of one conversation and its tasks."""
        return list((await CARDS.find(self.engine.store, scope=root, tag="waiting")).values())

    async def latest(self, root: str) -> Card | None:
        """The last card that a conversation or its tasks raised, in whatever state."""
        return next(iter((await CARDS.find(self.engine.store, scope=root, limit=1)).values()), None)

    async def raised_at(self, card_id: str) -> float | None:
        """When the card was raised. None if there is no such card."""
        card = await CARDS.get(self.engine.store, card_id)
        return card.created if card else None

    async def count_waiting(self, limit: int | None = None) -> int:
        return len(await self.engine.store.records(CARDS.kind, tag="waiting", limit=limit))

    async def holding_up(self, ticket: str, session_id: str) -> tuple[Card, ...]:
        """The waiting cards that keep a program's request from its outcome, those of its tasks and prompts included."""
        store = self.engine.store
        waiting = await store.records(CARDS.kind, tag="waiting")
        run = await load(self.engine, session_id) if waiting else None
        if run is None:
            return ()
        is_open = run.state.tally is not None and run.turn.ticket == ticket
        parked_on = {call.wait.ref for call in run.state.calls.values() if call.wait and is_open}
        # Decoding thousands of other requests' cards would hold up the daemon for every poll.
        quoted = json.dumps(ticket, ensure_ascii=False)
        likely = (CARDS.load(store, record) for record in waiting if record.key in parked_on or quoted in record.data)
        return tuple(card for card in likely if card and (card.id in parked_on or card.wait.turn.works_for(ticket)))

    def approvers(self, card: Card) -> Approvers:
        return Approvers(self.engine.directory, card.requester, card.verdict.needs)

    def entitled(self, person: Person, card: Card) -> bool:
        return self.approvers(card).entitled(person)

    def needs_once_revised(self, card: Card, *, protected: bool) -> list[Need]:
        """Whose approval the next card would need, if someone else went on with this one's work."""
        owners = [Need(None, self.settings.quorum, self.settings.self_approve)] if protected else []
        return [replace(need, authors=(*need.authors, card.requester.id)) for need in (*card.verdict.needs, *owners)]

    async def can_reach(self, session: Session, card: Card, requester: Person, needs: Sequence[Need]) -> bool:
        """Whether a card from the same place as this one, with another requester and needs, could be approved."""
        approvers = Approvers(self.engine.directory, requester, needs)
        try:
            await self.route(card.origin if session.address else None, approvers)
        except Unreachable:
            return False
        return True

    async def voters(self, card: Card) -> list[Person]:
        """Those who have voted, with the roles that they have now: someone who was since removed no longer counts."""
        return [await self.engine.directory.current(vote.person) for vote in card.votes]

    async def latest_shared(self, session: Session, person: Person, call: ToolCall) -> Card | None:
        """The latest card that the session's conversation raised for this call of a shared tool."""
        card_id = await LATEST_SHARED.get(self.engine.store, _shared_key(session, person, call))
        return await CARDS.get(self.engine.store, card_id) if card_id else None

    async def raise_for(
        self, context: Context, verdict: Verdict, following: Sequence[Following], explanation: Explanation
    ) -> LoopStep:
        """Gives the step that parks the call on a card, or that refuses it because nobody could decide."""
        session, call = context.session, context.call
        verdict = with_following(call, verdict, following)
        followers = tuple(
            Follower(other.call, other.verdict.digest if other.verdict.action == "ask" else "", other.depends)
            for other in following
        )
        new_wait = replace(context.wait("card"), followers=followers)
        shared = call.name in self.shared_tools
        shared_key = _shared_key(session, context.person, call)
        shared_version = 0
        if shared:  # Read before the waiting cards are, so that a card raised in between causes a conflict below.
            _, shared_version = await LATEST_SHARED.versioned(self.engine.store, shared_key)

        # 1. A card that already asks the same question serves this call too.
        parked = await self._park_on_same_card(context, verdict, new_wait, shared=shared)
        if parked is not None:
            return parked

        # 2. Somebody who may decide must be within reach.
        approvers = Approvers(self.engine.directory, context.person, verdict.needs)
        origin = await self.threads.origin(session, context.turn)
        try:  # A thread is one more place for the card. It takes it from nobody who would get it without one.
            deciders = await self.route(origin if session.address else None, approvers)
        except Unreachable as error:
            return LoopStep([Result(call.id, f"Not run: {error}.", "undeliverable")], verdict=verdict)
        if not deciders and session.address:  # Work that came from no chat can be decided over HTTP.
            return LoopStep([Result(call.id, _UNDELIVERABLE, "undeliverable")], verdict=verdict)

        # 3. A new card is stored and shown, and its timer is set.
        card = replace(
            self._new_card(session, new_wait, verdict, deciders),
            origin=origin,
            explanation=explanation.words,
            explanation_is_earlier=explanation.is_earlier,
            is_private=origin.private if origin else await self.threads.is_private(session, context.turn),
        )
        ops = [*await self.threads.raised(card), *self._store(card, 0), timer(card)]
        if shared:  # Of the sessions that ask at the same moment, all but one conflict here, and then join its card.
            ops.append(LATEST_SHARED.put(shared_key, card.id, scope=card.root, expect=shared_version))
        return LoopStep([Parked(call.id, card.wait)], ops, verdict)

    async def _park_on_same_card(
        self, context: Context, verdict: Verdict, new_wait: Wait, *, shared: bool
    ) -> LoopStep | None:
        """Another session's card will do only for a shared tool."""
        session, call = context.session, context.call
        question = (context.person.id, verdict.digest, verdict.needs, _followers_in(new_wait))
        waiting = await self.waiting(session.root_id)  # Read first, so that a card decided in between is not missed.
        for card in (*waiting, *await self._decided_unheard(session.id)):
            if (card.requester.id, card.verdict.digest, card.verdict.needs, _followers_in(card.wait)) != question:
                continue
            for wait in card.waits:
                if wait.session == session.id:
                    return LoopStep([Parked(call.id, wait)], verdict=verdict)
            if shared:
                parked = Parked(call.id, replace(new_wait, ref=card.id))
                return LoopStep([parked], [Ingest(session.id, Alarm("join", card.id))], verdict)
        return None

    async def _decided_unheard(self, session_id: str) -> list[Card]:
        """The cards whose decision is queued behind the session's open turn. To that turn they still wait."""
        queued = (row.input for row in await self.engine.store.inbox(session_id))
        decisions = (value for value in queued if isinstance(value, Settled) and value.status in ("approved", "denied"))
        cards = [await CARDS.get(self.engine.store, decision.wait.ref) for decision in decisions]
        return [card for card in cards if card]

    def _new_card(self, session: Session, wait: Wait, verdict: Verdict, deciders: list[Address]) -> Card:
        assessment, now = verdict.assessment, time.time()
        assert assessment.preview is not None
        return Card(
            wait=wait,
            root=session.root_id,
            instance=session.instance,
            verdict=replace(verdict, assessment=replace(assessment, preview=None, parts=None, contributions=())),
            preview=assessment.preview,
            origin=session.address,
            deciders=tuple(deciders),
            created=now,
            expires=now + self.settings.expires,
        )

    async def join(self, run: Run, alarm: Alarm) -> LoopStep:
        """Adds a parked call to a shared card.

        It is a step of its own because many sessions may conflict over the card, and a turn that is not yet parked
        would count each conflict as an interruption.
        """
        waits = (call.wait for call in run.state.calls.values() if call.wait)
        wait = next((wait for wait in waits if wait.ref == alarm.ref), None)
        if wait is None:
            return LoopStep()  # It was stopped meanwhile.
        card, version = await CARDS.versioned(self.engine.store, alarm.ref)
        if card and card.state == "waiting":
            return LoopStep(ops=[_put(replace(card, joined=(*card.joined, wait)), version)])
        state = card.state if card else "cancelled"
        return LoopStep(ops=[Ingest(wait.session, Settled(wait, state, f"The request was {state}."))])

    async def decide(self, card_id: str, person: Person, choice: Choice, note: str = "") -> Decision:
        """What this person's choice would do. A denial settles a card at once, and approvals once they suffice."""
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None:
            return Decision("That request no longer exists.")
        if not self.entitled(person, card):
            return Decision("You can't decide this request.")
        if card.state != "waiting":
            return Decision(_OVER.get(card.state, f"This request was already {card.state}."))
        if time.time() >= card.expires:
            return Decision(_OVER["expired"], self._settle(card, version, "expired", _EXPIRED))
        vote = Vote(person, choice, time.time())
        if choice == "deny":
            text = f"Not run: {person.label} denied it." + (f" Reason: {note}" if note else "")
            denied = replace(card, votes=(*card.votes, vote), note=note)
            return Decision("Denied.", self._settle(denied, version, "denied", text))
        return await self._approve(card, version, vote)

    async def vote(self, card_id: str, person: Person, choice: Choice, note: str = "") -> tuple[bool, str]:
        """Decides, and commits the decision. Gives whether the vote counted, and what to tell the voter."""
        while True:
            before = await CARDS.get(self.engine.store, card_id)
            decision = await self.decide(card_id, person, choice, note)
            with contextlib.suppress(Conflict):  # Someone else got there first: look again.
                await self.engine.commit(decision.ops)
                after = await CARDS.get(self.engine.store, card_id)
                counted = bool(decision.ops and before and after and len(after.votes) > len(before.votes))
                return counted, decision.answer

    async def _approve(self, card: Card, version: int, vote: Vote) -> Decision:
        approvers, identity = self.approvers(card), self.engine.directory.identity
        objection = approvers.objection(vote.person)
        if objection:
            return Decision(objection)
        if vote.choice != "approve" and not card.verdict.grants:
            return Decision("This request can only be approved once.")
        voters = await self.voters(card)
        if any(identity(voter.id) == identity(vote.person.id) and approvers.counts_for(voter) for voter in voters):
            return Decision("You have already approved this. It needs someone else too.")
        voters.append(vote.person)
        card = replace(card, votes=(*card.votes, vote), counts=approvers.counts(voters))
        if not approvers.satisfied(voters):
            return Decision("Your approval is counted. It needs someone else too.", tuple(self._store(card, version)))
        ops = self._settle(card, version, "approved")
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
        """Handles a card's timer: a card that still waits has expired."""
        card, version = await CARDS.versioned(self.engine.store, alarm.ref)
        if card is None or card.state != "waiting":
            return LoopStep()
        # The loop itself takes this timer's row.
        ops = self._settle(card, version, "expired", _EXPIRED)
        return LoopStep(ops=[op for op in ops if op != Take(timer_key(card), required=False)])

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
        firing = card.wait.turn.lineage.firing
        is_from_no_chat = card.origin is None or (firing is not None and firing.source.kind == "webhook")
        if card.deciders or is_from_no_chat:  # It can still be decided over HTTP.
            return (_put(card, version),)
        return self._settle(card, version, "undeliverable", _UNDELIVERABLE)

    async def cancel(self, run: Run, stop: Stop) -> list[Op]:
        """Withdraws a stopped session from the cards of every turn that this person may stop."""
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

    async def retract(self, card_id: str, why: str) -> tuple[Op, ...]:
        """Cancels a waiting card whose question is out of date. The card and its call both get the sentence `why`."""
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None or card.state != "waiting":
            return ()
        return self._settle(replace(card, note=why), version, "cancelled", why)

    async def _withdraw(self, card_id: str, session_id: str) -> list[Op]:
        """The session no longer waits for the card, which is cancelled unless another one does."""
        card, version = await CARDS.versioned(self.engine.store, card_id)
        if card is None or card.state != "waiting":
            return []
        others = [wait for wait in card.waits if wait.session != session_id]
        if others:
            return [_put(replace(card, wait=others[0], joined=tuple(others[1:])), version)]
        notice = Notice(f"The request to run {describe(card.wait.call)} was cancelled.")
        cancelled = self._store(replace(card, state="cancelled"), version)
        return [*cancelled, Take(timer_key(card), required=False), Ingest(session_id, Note((notice,)))]

    def _store(self, card: Card, version: int) -> list[Op]:
        """The one conditional update, its audit record, a redraw of every copy, and the news for its thread."""
        is_new = version == 0
        drawn_for = card.wait.session if is_new else ""
        redraws = (Send(to, ShowCard(card.id), drawn_for if to == card.origin else "") for to in card.addresses)
        return [_put(card, version), *audit.of_card(card), *redraws, *([] if is_new else self.threads.changed(card))]

    def _settle(self, card: Card, version: int, state: CardState, text: str = "") -> tuple[Op, ...]:
        """Ends the card in this state, takes its timer away, and tells each call that waits for it."""
        return (
            *self._store(replace(card, state=state), version),
            Take(timer_key(card), required=False),
            *(Ingest(wait.session, Settled(wait, state, text)) for wait in card.waits),
        )


def _followers_in(wait: Wait) -> list[tuple[str, str, str]]:
    """What two waits must have in common, beside their own call, to be the same question."""
    return [(follower.call.name, follower.call.arguments, follower.digest) for follower in wait.followers]


def _shared_key(session: Session, person: Person, call: ToolCall) -> str:
    return f"{session.root_id} {person.id} {call.name} {call.arguments}"


def _put(card: Card, version: int) -> Op:
    return CARDS.put(card.id, card, scope=card.root, tag=card.state, at=card.created, expect=version)
