"""Counts spend, enforces the caps and the repeat breaker, and adds /budget."""

import time

from ....core.clock.zone import local_time
from ....core.policy import spend
from ....core.policy.breaker import Breaker
from ....core.policy.budgets import RAISE, Budgets
from ....core.text.markup import escape
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation

_DAY = 86_400


def install(app: App) -> None:
    engine, settings = app.engine, app.settings.budgets
    budgets = Budgets(engine, app.cards, settings)
    app.hooks.on_step.add(spend.observe)
    if settings.turn_tokens or settings.turn_usd:
        app.hooks.on_step.add(budgets.count_shares)
    if settings.turn_usd or settings.person_daily_usd or settings.daily_usd:
        app.hooks.on_step.add(budgets.notice_unpriced)
    app.hooks.tools.add(budgets.tool())
    app.cards.shared_tools.add(RAISE)
    app.hooks.limits.add(Breaker(settings.max_repeats), budgets.check)

    @app.commands.add("budget", "Show what you have spent today, and the daily caps")
    async def budget(call: Invocation) -> Answer:
        spent = await spend.spent_today(app.store, app.people.identity(call.person.id))
        lines = [f"Today (UTC) you have used {spent.tokens:,} tokens" + (f", ${spent.usd:.4f}." if spent.usd else ".")]
        async for meter in budgets.meters(call.person):
            ceiling = meter.amount(await budgets.ceiling(meter))
            lines.append("- " + escape(f"For {meter.span}: {meter.amount(meter.used)} of {ceiling}"))
            if meter.cap == "member_daily_tokens" and spent.cached:
                lines[-1] += ", with cached ones counted at a tenth"
        midnight = (time.time() // _DAY + 1) * _DAY
        lines.append(f"\nThe next day starts {escape(local_time(midnight, engine.zone_of(call.person)))}.")
        return Answer("\n".join(lines))
