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
    cap: str
    """The key under `[budgets]`."""
    span: str
    key: str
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
    engine: Engine
    cards: Cards
    settings: BudgetSettings
    _unpriced: set[str] = field(default_factory=set)

    async def meters(self, person: Person, run: Run | None = None) -> AsyncIterator[Meter]:
        """One for each cap that holds a person in their current role. A turn's needs a `run` that has one open."""
        caps, store = self.settings, self.engine.store
        if (caps.turn_tokens or caps.turn_usd) and run and run.state.tally:
            origin = run.turn.origin
            used = total(list((await SHARES.find(store, tag=origin)).values()))
            for meter in self._pair("turn", "this turn", origin, used.input + used.output, used.cost or 0.0):
                yield meter
        identity = self.engine.directory.identity(person.id)
        allowance = caps.member_daily_tokens if person.has_member_limits and not caps.person_daily_tokens else None
        if isinstance(allowance, int) or caps.person_daily_tokens or caps.person_daily_usd:
            spent, span = await spent_today(store, identity), f"{identity} today"
            period = f"{spent.day} {identity}"
            if isinstance(allowance, int):
                weighted = spent.tokens - spent.cached * (1 - _CACHED_WEIGHT)
                yield Meter("member_daily_tokens", span, f"{period} member", allowance, weighted)
            for meter in self._pair("person_daily", span, period, spent.tokens, spent.usd):
                yield meter
        if caps.daily_tokens or caps.daily_usd:
            spent = await spent_today(store, EVERYONE)
            for meter in self._pair("daily", "everyone today", f"{spent.day} {EVERYONE}", spent.tokens, spent.usd):
                yield meter

    def _pair(self, scope: str, span: str, period: str, tokens: float, usd: float) -> list[Meter]:
        """The meters for a scope's caps on tokens and on dollars, as far as those are set."""
        return [
            Meter(f"{scope}_{unit}", span, f"{period} {unit}", limit, used)
            for unit, used in (("tokens", tokens), ("usd", usd))
            if (limit := getattr(self.settings, f"{scope}_{unit}"))
        ]

    async def ceiling(self, meter: Meter) -> float:
        return max(meter.limit, await CEILINGS.get(self.engine.store, meter.key) or 0)

    async def _is_used_up(self, meter: Meter) -> bool:
        return meter.used >= meter.limit and meter.used >= await self.ceiling(meter)

    async def check(self, run: Run) -> LoopStep | None:
        """Takes the place of a model call that a cap doesn't allow."""
        last, status = run.tally.calls[-1] if run.tally.calls else (None, "ok")
        refusal = _refusal(status) if last and last.name == RAISE and status != "ok" else ""
        async for meter in self.meters(await self.engine.directory.current(run.turn.person), run):
            if not await self._is_used_up(meter):
                continue
            reached = escape(f"I stopped at the budget of {meter.amount(meter.limit)} for {meter.span}.")
            call = ToolCall(f"call_{new_id()}", RAISE, json.dumps({"cap": meter.cap}))
            if refused := refusal or await self._standing_refusal(run, meter, call):
                return end(run, "capped", f"{reached} {refused}")
            if run.turn.source == REVIEW:
                return end(run, "capped", reached)  # Nobody waits for it, so nobody is troubled with a card.
            return LoopStep([Direct(call)])
        # A late refusal opens a turn of its own, in which the cap is no longer reached.
        return end(run, "capped", refusal) if refusal and not run.tally.iterations else None

    async def _standing_refusal(self, run: Run, meter: Meter, call: ToolCall) -> str:
        """A refusal holds for the tasks' parent and for a job's later runs too. Only a person's new words ask again."""
        card = await self.cards.latest_shared(run.session, run.turn.person, call)
        if card is None or card.state not in ("denied", "expired", "undeliverable"):
            return ""
        same_turn, same_day = card.wait.turn.origin == run.turn.origin, day_of(card.created) == today()
        if not (same_turn if meter.for_a_turn else same_day):
            return ""
        attended = not (run.session.root or run.turn.lineage.unattended)
        said = (entry for seq, entry in run.state.history if seq > run.state.began and isinstance(entry, Said))
        return "" if attended and any(entry.at > card.created for entry in said) else _refusal(card.state)

    async def count_shares(self, run: Run, step: LoopStep) -> list[Op]:
        """Notes what the session uses, so that a turn and all its tasks can be held to one cap."""
        if not (run.state.tally and (usages := list(used_in(run, step)))):
            return []
        origin, session = run.turn.origin, run.session
        earlier = await self.engine.store.record(SHARES.kind, session.id)
        if earlier and earlier.tag == origin:
            usages.append(SHARES.load(self.engine.store, earlier) or Usage())
        return [SHARES.put(session.id, total(usages), scope=session.id, tag=origin)]

    async def notice_unpriced(self, run: Run, step: LoopStep) -> list[Op]:
        for reply in step.entries:
            if isinstance(reply, Reply) and reply.origin not in self._unpriced and (lack := _lack(reply.usage)):
                warning = f"The budget in dollars can't count {reply.origin}, which {lack}"
                log.warning("%s", warning)
                if told := list(run.say(f"⚠️ {escape(warning)}")):
                    self._unpriced.add(reply.origin)
                return told
        return []

    def tool(self) -> Tool:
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
            scope = (context.session.root or context.session.id) if meter.for_a_turn else ""
            raised = CEILINGS.put(meter.key, meter.used + meter.limit, scope=scope)
            # Each task that waited on the card comes here, and the first has raised it for all.
            ops = [raised] if await self._is_used_up(meter) else []
            return Output("An owner raised the budget. Go on with the work.", ops=ops)

        return raise_budget


def _refusal(status: str) -> str:
    return _REFUSALS.get(status, "No owner raised the budget.")


def _lack(usage: Usage) -> str:
    """Why a reply's cost is unknown. Empty if it is known."""
    if usage.cost is None:
        return "has no price. Set its `price`."
    return "" if usage.cost or usage.input or usage.output else "doesn't report what it used."
