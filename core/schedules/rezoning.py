"""What becomes of a person's jobs when they name their time zone."""

import time
from dataclasses import dataclass, field, replace

from ..contracts.store import Op
from .errors import ScheduleError
from .jobs import Job, Jobs, load_job
from .when import read


@dataclass(slots=True)
class Rezoned:
    """A person's jobs that go by another zone's clock, as they are once `ops` are committed."""

    moved: list[Job] = field(default_factory=list)
    stuck: list[Job] = field(default_factory=list)
    """These should have moved, but their time is past or doesn't exist in the new zone."""
    kept: list[Job] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)


async def rezone(jobs: Jobs, person_ids: tuple[str, ...], zone: str, *, is_their_first: bool) -> Rezoned:
    """Jobs keep their zones, but for those that were set while the question of the person's first zone was open."""
    rezoned = Rezoned()
    for listed in await jobs.listed():
        if listed.person.id not in person_ids or listed.is_finished or listed.when.seconds:
            continue
        job, version = await load_job(jobs.store, listed.id)
        if job is None:
            continue
        settled = replace(job, provisional_since=None)
        if job.when.zone != zone:
            if not (job.provisional_since and is_their_first):
                rezoned.kept.append(settled)
            elif moved := _moved(settled, zone, job.provisional_since):
                rezoned.moved.append(settled := moved)
            else:
                rezoned.stuck.append(settled)
        if settled != job:
            rezoned.ops += [job.disarmed(), *settled.stored(version)]
    return rezoned


def _moved(job: Job, zone: str, written_at: float) -> Job | None:
    """The job as it would be if it had been set in this zone. "Tomorrow" counts from when it was written."""
    try:
        when = read(job.written, zone, written_at, 0)
    except ScheduleError:
        return None
    due = when.after(time.time())
    return replace(job, when=when, due=due if job.due else None, former_due=None) if due else None
