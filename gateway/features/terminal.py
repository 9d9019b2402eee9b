"""Adds the terminal as a channel."""

from ...channels.terminal.adapter import Terminal
from ..daemon.app import App


def install(app: App) -> None:
    app.channels.append(Terminal(app.home / "downloads"))
