"""Workflows as people meet them: the command, the routes and the console. `core/workflows/` runs them."""

from functools import partial

from ....core.drafts.asking.question import call_to_apply
from ....core.workflows.calls import workflow_tools
from ....core.workflows.driver import WorkflowDriver
from ....core.workflows.wrong_clock import set_sleeps_right
from ...daemon.app import App
from . import commands


def install(app: App) -> None:
    driver = WorkflowDriver(app.announce, partial(call_to_apply, app.drafts))
    app.hooks.drivers.add("workflow", driver)
    app.hooks.on_turn_end.add(driver.note_ending)
    app.hooks.on_stop.add(driver.stop)
    app.hooks.tools.add(*workflow_tools(app.engine))
    app.hooks.on_clock_check.add(partial(set_sleeps_right, app.engine))
    commands.install(app)
