"""Workflows as people meet them: the command and the routes. `core/workflows/` runs them."""

from ...daemon.app import App
from . import commands


def install(app: App) -> None:
    commands.install(app)
