"""Has the end of a background process wake the agent."""

from ...core.contracts.inbox import Alarm
from ...core.loop.engine import LoopStep, Run
from ...core.tools.process_wakes import PROCESS_ENDED, cancel_wakes, decide_on_wake, reset_wakes
from ..daemon.app import App


def install(app: App) -> None:
    async def decide(run: Run, alarm: Alarm) -> LoopStep:
        current = await app.router.current(run.session)
        return await decide_on_wake(run, alarm, was_left=current.id != run.session.id)

    app.hooks.alarms.add(PROCESS_ENDED, decide)
    app.hooks.on_step.add(reset_wakes)
    app.hooks.on_stop.add(cancel_wakes)
