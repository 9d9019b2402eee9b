"""Approvals as people meet them: commands, cards, routes and the console. `core/policy/` makes the decisions."""

from functools import partial

from ....core.contracts.cards import CARD_EXPIRY
from ....core.policy.audit import writing as audit
from ....core.policy.gate import PolicyGate
from ....core.policy.grants import note_uses
from ...daemon.app import App
from . import budgets, commands, grants
from .allowed_grants import AllowedGrants
from .card_chats import CardRoutes
from .config_hosts import ConfigHosts


def install(app: App) -> None:
    cards, settings = app.cards, app.settings
    app.engine.gate = PolicyGate(settings.approvals, cards, settings.rules)
    cards.route = CardRoutes(app.people, settings.approvals.send_to)
    app.hooks.alarms.add(CARD_EXPIRY, cards.expire)
    app.hooks.alarms.add("join", cards.join)
    app.hooks.on_stop.add(cards.cancel)
    app.hooks.on_clock_check.add(cards.set_timers_right)
    app.hooks.on_step.add(audit.observe, note_uses)
    config_hosts = ConfigHosts(settings, app.store)
    app.hooks.on_traffic.add(partial(audit.of_traffic, app.store), config_hosts.note_uses)
    app.allowances |= {"grants": AllowedGrants(app), "config": config_hosts}
    commands.install(app)
    grants.install(app)
    budgets.install(app)
