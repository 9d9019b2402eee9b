"""Has the end of a background process wake the agent."""

from ...core.tools.process_wakes import PROCESS_ENDED, cancel_wakes, decide_on_wake, reset_wakes
from ..daemon.app import App


def install(app: App) -> None:
    app.hooks.alarms.add(PROCESS_ENDED, decide_on_wake)
    app.hooks.on_step.add(reset_wakes)
    app.hooks.on_stop.add(cancel_wakes)
