"""Caps on tokens and money. At a cap, the turn asks an owner for more, through the gate like any call."""

import json
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from ...config.budgets import BudgetSettings
from ..contracts.calls import ToolCall
from ..contracts.ids import new_id
from ..contracts.journal import Direct, Reply, Said
from ..contracts.people import Person
from ..contracts.store import Op, Store
from ..contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ..contracts.turns import REVIEW
from ..contracts.usage import Usage
from ..loop.advance import load
from ..loop.endings import end
from ..loop.engine import Engine, LoopStep, Run
from ..providers.usage import total
from ..store.table import Table
from ..store.traces import Traces
from ..store.upkeep import ForAge
from ..text.markup import escape
from ..tools.declare import tool
from .cards import Cards
from .spend import EVERYONE, day_of, spent_today, today, used_in

log = logging.getLogger(__name__)

RAISE = "raise_budget"


async def _of_past_days(store: Store, before: float) -> AsyncIterator[list[Op]]:
    async for record in CEILINGS.older(store, before, scope=""):
        yield [CEILINGS.delete(record.key)]


async def _erase_person(store: Store, traces: Traces) -> None:
    for record in await store.records(CEILINGS.kind, scope=""):
        whose = record.key.partition(" ")[2].rpartition(" ")[0]  # It stands between the day and the unit.
        if traces.is_named_by(whose):
            traces.add("", CEILINGS.delete(record.key))


CEILINGS = Table(
    "ceiling",
    float,
    kept=ForAge("work", at_least=2 * 86400, expired=_of_past_days),
    on_erase_person=_erase_person,
    on_restore="kept",
)
"""How far an owner has raised a cap. One for a turn is scoped to its session, and one for a day to nothing."""
SHARES = Table("turn_share", Usage, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""By session: what it has used for its latest turn. Tagged with the turn in the conversation that it descends from."""
_CACHED_WEIGHT = 0.1
"""What a cached token counts for in a member's budget. A long conversation is mostly those, and they cost far less."""
_REFUSALS = {
    "denied": "An owner declined to raise the budget.",
    "undeliverable": "No owner could be asked for more.",
}


@dataclass(frozen=True, slots=True)
class Meter:
    """One cap, and how much has been used of it."""

    cap: str
    """The key under `[budgets]`."""
    span: str
    """What it covers, in words, such as "this turn"."""
    key: str
    """Its key in `CEILINGS`."""
    limit: float
    used: float

    @property
    def for_a_turn(self) -> bool:
        return self.cap.startswith("turn")

    def amount(self, value: float) -> str:
        if self.cap.endswith("tokens"):
            return f"{value:,.0f} tokens"
        return f"${value:,.2f}" if value >= 0.1 or not value else f"${value:.2g}"


@dataclass(slots=True)
class Budgets:
    """Holds turns to the caps in `[budgets]`. `check` stands before each model call, and `tool` raises a cap."""

    engine: Engine
    cards: Cards
    settings: BudgetSettings
    _unpriced: set[str] = field(default_factory=set)

    async def meters(self, person: Person, run: Run | None = None) -> AsyncIterator[Meter]:
        """A meter for each cap that holds the person in their current role: the turn's, their own, then everyone's.

        The turn's are given only with a `run` that has a turn open.
        """
        if run and run.state.tally:
            for meter in await self._turn_meters(run.turn.origin):
                yield meter
        for meter in await self._personal_meters(person):
            yield meter
        for meter in await self._everyones_meters():
            yield meter

    async def _turn_meters(self, origin: str) -> list[Meter]:
        """What a turn has used, together with all the tasks that descend from it."""
        if not (self.settings.turn_tokens or self.settings.turn_usd):
            return []
        shares = await SHARES.find(self.engine.store, tag=origin)
        used = total(list(shares.values()))
        return self._pair("turn", "this turn", origin, used.input + used.output, used.cost or 0.0)

    async def _personal_meters(self, person: Person) -> list[Meter]:
        """What the person has used today. `person_daily_tokens` takes the place of the members' allowance."""
        caps = self.settings
        allowance = caps.member_daily_tokens if person.has_member_limits and not caps.person_daily_tokens else None
        if not (isinstance(allowance, int) or caps.person_daily_tokens or caps.person_daily_usd):
            return []
        identity = self.engine.directory.identity(person.id)
        spent = await spent_today(self.engine.store, identity)
        span, period = f"{identity} today", f"{spent.day} {identity}"
        meters = self._pair("person_daily", span, period, spent.tokens, spent.usd)
        if isinstance(allowance, int):
            weighted = spent.tokens - spent.cached * (1 - _CACHED_WEIGHT)
            meters.insert(0, Meter("member_daily_tokens", span, f"{period} member", allowance, weighted))
        return meters

    async def _everyones_meters(self) -> list[Meter]:
        if not (self.settings.daily_tokens or self.settings.daily_usd):
            return []
        spent = await spent_today(self.engine.store, EVERYONE)
        return self._pair("daily", "everyone today", f"{spent.day} {EVERYONE}", spent.tokens, spent.usd)

    def _pair(self, scope: str, span: str, period: str, tokens: float, usd: float) -> list[Meter]:
        """The meters for a scope's caps on tokens and on dollars, as far as those are set."""
        meters = []
        for unit, used in (("tokens", tokens), ("usd", usd)):
            cap = f"{scope}_{unit}"
            limit = getattr(self.settings, cap)
            if limit:
                meters.append(Meter(cap, span, f"{period} {unit}", limit, used))
        return meters

    async def ceiling(self, meter: Meter) -> float:
        """The cap, or what an owner has raised it to."""
        return max(meter.limit, await CEILINGS.get(self.engine.store, meter.key) or 0)

    async def _is_used_up(self, meter: Meter) -> bool:
        return meter.used >= meter.limit and meter.used >= await self.ceiling(meter)

    async def check(self, run: Run) -> LoopStep | None:
        """Gives the step that takes the place of a model call which a cap doesn't allow, or else None."""
        refusal = _latest_refusal(run)
        person = await self.engine.directory.current(run.turn.person)
        async for meter in self.meters(person, run):
            if await self._is_used_up(meter):
                return await self._at_the_cap(run, meter, refusal)
        # A late refusal opens a turn of its own, in which the cap is no longer reached.
        if refusal and not run.tally.iterations:
            return end(run, "capped", refusal)
        return None

    async def _at_the_cap(self, run: Run, meter: Meter, refusal: str) -> LoopStep:
        """Asks an owner for more, or ends the turn if one has refused already."""
        reached = escape(f"I stopped at the budget of {meter.amount(meter.limit)} for {meter.span}.")
        call = ToolCall(f"call_{new_id()}", RAISE, json.dumps({"cap": meter.cap}))
        refusal = refusal or await self._standing_refusal(run, meter, call)
        if refusal:
            return end(run, "capped", f"{reached} {refusal}")
        if run.turn.source == REVIEW:
            return end(run, "capped", reached)  # Nobody waits for it, so nobody is troubled with a card.
        return LoopStep([Direct(call)])

    async def _standing_refusal(self, run: Run, meter: Meter, call: ToolCall) -> str:
        """An earlier refusal to raise this cap that still holds, in words. Empty if there is none.

        A refusal holds for the tasks' parent and for a job's later runs too. Only a person's new words ask again.
        """
        card = await self.cards.latest_shared(run.session, run.turn.person, call)
        if card is None or card.state not in ("denied", "expired", "undeliverable"):
            return ""
        same_turn = card.wait.turn.origin == run.turn.origin
        same_day = day_of(card.created) == today()
        same_period = same_turn if meter.for_a_turn else same_day
        if not same_period or _has_spoken_since(run, card.created):
            return ""
        return _refusal(card.state)

    async def count_shares(self, run: Run, step: LoopStep) -> list[Op]:
        """Notes what the session uses, so that a turn and all its tasks can be held to one cap."""
        if not run.state.tally:
            return []
        usages = list(used_in(run, step))
        if not usages:
            return []
        origin, session = run.turn.origin, run.session
        earlier = await self.engine.store.record(SHARES.kind, session.id)
        if earlier and earlier.tag == origin:
            usages.append(SHARES.load(self.engine.store, earlier) or Usage())
        return [SHARES.put(session.id, total(usages), scope=session.id, tag=origin)]

    async def notice_unpriced(self, run: Run, step: LoopStep) -> list[Op]:
        """Warns, once for each model, that the caps in dollars can't count what it costs."""
        for reply in step.entries:
            if not isinstance(reply, Reply) or reply.stopped or reply.origin in self._unpriced:
                continue
            lack = _lack(reply.usage)
            if not lack:
                continue
            warning = f"The budget in dollars can't count {reply.origin}, which {lack}"
            log.warning("%s", warning)
            told = run.say(f"⚠️ {escape(warning)}")
            if told:  # A quiet turn tells nobody, so a later one must.
                self._unpriced.add(reply.origin)
            return told
        return []

    def tool(self) -> Tool:
        """The hidden tool that raises a cap by as much again. It asks an owner in every mode."""

        async def meter_of(context: Context, cap: str) -> Meter:
            run = await load(self.engine, context.session.id)
            async for meter in self.meters(context.person, run):
                if meter.cap == cap:
                    return meter
            raise ToolError(f"budgets.{cap} is no longer set.")

        async def assess(context: Context, cap: str) -> Assessment:
            meter = await meter_of(context, cap)
            body = (
                f"The budget for {meter.span} is used up (budgets.{cap}).\n"
                f"Spent: {meter.amount(meter.used)}\nAllow another {meter.amount(meter.limit)}?"
            )
            return Assessment("ask", "a budget is used up", Preview(body), insist=True, read_only=True)

        @tool("conditional", name=RAISE, inspect=assess, hidden=True)
        async def raise_budget(context: Context, cap: str) -> Output:
            meter = await meter_of(context, cap)
            scope = context.session.root_id if meter.for_a_turn else ""
            raised = CEILINGS.put(meter.key, meter.used + meter.limit, scope=scope)
            # Each task that waited on the card comes here, and the first has raised it for all.
            ops = [raised] if await self._is_used_up(meter) else []
            return Output("An owner raised the budget. Go on with the work.", ops=ops)

        return raise_budget


def _latest_refusal(run: Run) -> str:
    """If the turn's latest call asked for more and didn't get it, the refusal in words. Otherwise empty."""
    if not run.tally.calls:
        return ""
    call, status = run.tally.calls[-1]
    return _refusal(status) if call.name == RAISE and status != "ok" else ""


def _has_spoken_since(run: Run, moment: float) -> bool:
    """Whether a person has written in this turn since then. Nobody does in a task's turn or an unattended one."""
    if run.session.root or run.turn.lineage.unattended:
        return False
    in_this_turn = (entry for seq, entry in run.state.history if seq > run.state.began)
    return any(isinstance(entry, Said) and entry.at > moment for entry in in_this_turn)


def _refusal(status: str) -> str:
    return _REFUSALS.get(status, "No owner raised the budget.")


def _lack(usage: Usage) -> str:
    """Why a reply's cost is unknown. Empty if it is known."""
    if usage.cost is None:
        return "has no price. Set its `price`."
    return "" if usage.cost or usage.input or usage.output else "doesn't report what it used."
