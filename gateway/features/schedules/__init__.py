"""Jobs as people meet them: the tool, the command and the routes. `core/schedules/` stores and runs them."""

from functools import partial

from ....core.schedules.mending import mend_masked_jobs
from ...daemon.app import App
from . import commands


def install(app: App) -> None:
    commands.install(app)
    app.hooks.on_start.add(partial(mend_masked_jobs, app.jobs, app.config.env, app.engine.secrets))
