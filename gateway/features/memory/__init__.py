"""Memory as people meet it: its commands, and forgetting. `core/memory/` keeps and finds the notes."""

from ...daemon.app import App
from . import commands, review, search


def install(app: App) -> None:
    commands.install(app)
    search.install(app)
    review.install(app)
