"""Jobs as people meet them: the tool, the command and the routes. `core/schedules/` stores and runs them."""

from ...daemon.app import App
from . import commands


def install(app: App) -> None:
    commands.install(app)
