"""Caps on tokens and money. At a cap, the turn asks an owner for more, through the gate like any call."""

import json
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from config.budgets import BudgetSettings
from core.contracts.messages import Direct, Reply, ToolCall, new_id
from core.contracts.store import Op
from core.contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from core.engine import Engine, Run, Step
from core.loop import load
from core.markup import escape
from core.policy.spend import EVERYONE, spent_today, today
from core.store.table import Table
from core.tools.declare import tool
from core.turns import end

log = logging.getLogger(__name__)

RAISE = "raise_budget"
CEILINGS = Table("ceiling", float)
"""How far an owner has raised a cap, for one turn or one day."""
_SPANS = {"turn": "this turn", "person_daily": "{} today", "daily": "everyone today"}
_REFUSALS = {
    "ok": "",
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

    def amount(self, value: float) -> str:
        if self.cap.endswith("tokens"):
            return f"{value:,.0f} tokens"
        return f"${value:,.2f}" if value >= 0.1 or not value else f"${value:.2g}"


@dataclass(slots=True)
class Budgets:
    engine: Engine
    settings: BudgetSettings
    _unpriced: set[str] = field(default_factory=set)

    async def meters(self, person_id: str, run: Run | None = None) -> AsyncIterator[Meter]:
        """One for each cap that is set. A turn's needs a `run` that has one open."""
        identity = self.engine.directory.identity(person_id)
        for scope, span in _SPANS.items():
            limits = {unit: limit for unit in ("tokens", "usd") if (limit := getattr(self.settings, f"{scope}_{unit}"))}
            if limits and scope != "turn":
                who = EVERYONE if scope == "daily" else identity
                spent = await spent_today(self.engine.store, who)
                period, used = f"{today()} {who}", {"tokens": spent.tokens, "usd": spent.usd}
            elif limits and run and run.state.tally:
                period, used = run.turn.id, {"tokens": run.tally.tokens, "usd": run.tally.cost}
            else:
                continue
            for unit, limit in limits.items():
                yield Meter(f"{scope}_{unit}", span.format(identity), f"{period} {unit}", limit, used[unit])

    async def ceiling(self, meter: Meter) -> float:
        return max(meter.limit, await CEILINGS.get(self.engine.store, meter.key) or 0)

    async def check(self, run: Run) -> Step | None:
        """Takes the place of a model call that a cap doesn't allow."""
        last, status = run.tally.calls[-1] if run.tally.calls else (None, "ok")
        refusal = _REFUSALS.get(status, "No owner raised the budget.") if last and last.name == RAISE else ""
        async for meter in self.meters(run.turn.person.id, run):
            if meter.used < meter.limit or meter.used < await self.ceiling(meter):
                continue
            reached = escape(f"I stopped at the budget of {meter.amount(meter.limit)} for {meter.span}.")
            if refusal:
                return end(run, "capped", f"{reached} {refusal}")
            if run.turn.options.get("review"):
                return end(run, "capped", reached)  # Nobody waits for it, so nobody is troubled with a card.
            return Step([Direct(ToolCall(f"call_{new_id()}", RAISE, json.dumps({"cap": meter.cap})))])
        # A late refusal opens a turn of its own, in which the cap is no longer reached.
        return end(run, "capped", refusal) if refusal and not run.tally.iterations else None

    async def notice_unpriced(self, run: Run, step: Step) -> list[Op]:
        for reply in step.entries:
            if isinstance(reply, Reply) and reply.usage.cost is None and reply.origin not in self._unpriced:
                warning = f"The budget in dollars can't count {reply.origin}, which has no price. Set its `price`."
                log.warning("%s", warning)
                if told := list(run.say(f"⚠️ {escape(warning)}")):
                    self._unpriced.add(reply.origin)
                return told
        return []

    def tool(self) -> Tool:
        async def meter_of(context: Context, cap: str) -> Meter:
            run = await load(self.engine, context.session.id)
            async for meter in self.meters(context.person.id, run):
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
            scope = context.session.id if cap.startswith("turn") else ""
            raised = CEILINGS.put(meter.key, meter.used + meter.limit, scope=scope)
            return Output("An owner raised the budget. Go on with the work.", ops=[raised])

        return raise_budget
