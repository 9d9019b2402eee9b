"""Jobs as people meet them: the tool, the commands, the routes and the console. `core/schedules/` runs them."""

from functools import partial

from ....core.schedules.approval import note_unread_jobs, report_decision, start_job_tool
from ....core.schedules.jobs import JOB_DUE, JOB_NOW, START_JOB, Kind
from ....core.schedules.mending import mend_masked_jobs
from ....core.schedules.occurrences import Occurrences, Starter
from ....core.schedules.wrong_clock import set_jobs_right
from ...daemon.app import App
from . import commands, timezone
from .crons import declare_crons
from .jobs import jobs_of, start_handler, start_workflow


def install(app: App) -> None:
    hooks, jobs = app.hooks, jobs_of(app)

    starters: dict[Kind, Starter] = {"handler": start_handler, "workflow": partial(start_workflow, app)}
    occurrences = Occurrences(app.store, app.people, app.announce, starters, app.cards.waiting)
    hooks.alarms.add(JOB_DUE, occurrences.fire)
    hooks.alarms.add(JOB_NOW, occurrences.fire)
    hooks.on_turn_end.add(occurrences.finish_turn)
    hooks.on_stop.add(occurrences.stop)

    hooks.tools.add(start_job_tool(jobs))
    hooks.drivers.add(START_JOB, partial(report_decision, jobs))
    hooks.on_step.add(note_unread_jobs)

    hooks.on_start.add(partial(mend_masked_jobs, jobs, app.config.env, app.engine.secrets))
    hooks.services.add(partial(declare_crons, app))
    hooks.on_clock_check.add(partial(set_jobs_right, app.engine, jobs))
    commands.install(app)
    timezone.install(app)
