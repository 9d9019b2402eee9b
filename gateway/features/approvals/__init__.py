"""Approvals as people meet them: commands, cards and routes. `core/policy/` makes the decisions."""

from ...daemon.app import App
from . import audit, commands, grants


def install(app: App) -> None:
    commands.install(app)
    grants.install(app)
    audit.install(app)
