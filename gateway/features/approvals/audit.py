"""Keeps the audit log."""

from ....core.policy.audit import observe
from ...daemon.app import App


def install(app: App) -> None:
    app.hooks.on_step.add(observe)
