"""Sets a job's timer right after the clock was wrong.

A clock that has gone back was either ahead before or is behind now, and nothing tells which. So the job is set by the
clock as it is, and remembers enough to be put back without a run if the clock leaps forward again.
"""

import contextlib
import logging
import time
from dataclasses import replace

from ..clock.leaps import SLACK
from ..contracts.store import Conflict, Op, Store
from ..loop.engine import Engine
from .jobs import Job, Jobs, load_job

log = logging.getLogger(__name__)


async def set_jobs_right(engine: Engine, jobs: Jobs) -> None:
    """Sets again the timer of each job that doesn't fit the clock."""
    for job in await jobs.listed():
        if ops := await _set_right(engine.store, job.id):
            with contextlib.suppress(Conflict):  # It has just run or been changed, by the clock as it is now.
                await engine.commit(ops)
                log.warning("The timer of the job %s did not fit the clock, and was set again.", job.id)


async def _set_right(store: Store, job_id: str) -> list[Op]:
    """Gives the job the timer that it should have by the clock now. Empty if it has it."""
    job, version = await load_job(store, job_id)
    if job is None or job.paused or job.awaiting or job.damaged:
        return []
    now = time.time()
    if (right := _by_the_clock(job, now)) != job:
        return [job.disarmed(), *right.stored(version)]
    # A timer that went off while its job couldn't be read is gone.
    lost = job.due and job.due < now - SLACK and not await store.inbox(job.session.id)
    return job.stored(version) if lost else []


def _by_the_clock(job: Job, now: float) -> Job:
    """The job, with the time that it would have if the clock had never been ahead."""
    when = job.when
    if when.kind != "once":
        latest = when.after(now + SLACK)
        if latest and (job.due is None or job.due > latest + 1):
            return replace(job, due=when.after(now), former_due=job.former_due or job.due)
    elif job.ran:
        if job.due is None and now + SLACK < when.first < job.ran - SLACK:  # It ran as overdue, but is yet to come.
            return replace(job, due=when.first)
    elif job.due and when.seconds and job.due - when.seconds > now + SLACK:  # "In 20m", counted from a later time.
        due = now + when.seconds
        return replace(job, when=replace(when, first=due), due=due, former_due=job.former_due or job.due)
    return job


def as_before(job: Job, now: float) -> Job | None:
    """For a job that is overdue. If it was set again by a clock that was behind and has leapt back, how it was."""
    when, former = job.when, job.former_due
    if job.ran and now >= job.ran:
        return replace(job, due=None)
    if former and when.kind == "once" and now >= former - when.seconds:
        return replace(job, when=replace(when, first=former), due=former, former_due=None)
    if former and when.kind != "once" and (when.after(now) or 0) >= former - 1:
        return replace(job, due=former, former_due=None)
    return None
