"""Stored jobs: made, listed, paused, resumed and removed. Each has one timer, in a session of its own."""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic_core import to_json

from config.schedules import ScheduleSettings
from core.contracts.messages import Alarm, Session, Stop, new_id
from core.contracts.people import Person
from core.contracts.store import Ingest, Op, Open, Store, Take
from core.contracts.verbatim import Verbatim
from core.markup import clip
from core.schedules.when import ScheduleError, When, read
from core.store.table import Table

MAX_TEXT = 20_000
MAX_PAYLOAD = 1_000_000
_FINISHED_KEPT = 10
NOT_FROM_A_JOB = "A scheduled job or a workflow can't create or start jobs."

Kind = Literal["prompt", "reminder", "workflow", "handler"]
Change = Literal["pause", "resume", "run", "remove"]


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    place: Session
    """The instance that it works in, and the chat that hears of it."""
    person: Person
    kind: Kind
    text: str
    """The prompt, the reminder, or a workflow's name."""
    written: Verbatim
    """Its time, as it was given."""
    when: When
    due: float | None
    """None while it is paused, and once it has no time left."""
    name: str = ""
    payload: Any = None
    """For a workflow or a handler."""
    paused: bool = False

    @property
    def session(self) -> Session:
        return replace(self.place, id=f"job-{self.id}", root="", title=self.title)

    @property
    def title(self) -> str:
        return clip(self.name or self.text, 60)

    @property
    def state(self) -> str:
        return "paused" if self.paused else f"next {self.when.local(self.due)}" if self.due else "finished"

    def stored(self, version: int | None) -> list[Op]:
        """The job and its timer."""
        tag = "declared" if self.person.id == DECLARER.id else ""
        put = JOBS.put(self.id, self, scope=self.place.instance, tag=tag, expect=version)
        timer = Ingest(self.session.id, Alarm("job", self.id), self.due or 0, f"job:{self.id}:{self.due}")
        return [put, timer] if self.due else [put]

    def disarmed(self) -> Op:
        return Take(f"job:{self.id}:{self.due}", required=False)


@dataclass(frozen=True, slots=True)
class Occurrence:
    id: str
    """Also the key of its message in the outbox."""
    due: float
    late: bool
    status: Verbatim
    """"running", "skipped", or how its turn ended."""
    output: str = ""
    posted: bool = False


JOBS = Table("job", Job)
"""Scoped to the instance."""
OCCURRENCES = Table("occurrence", Occurrence)
"""Scoped to the job's session. While it runs, tagged with the session that it runs in."""
DECLARER = Person("sayso:cron", "a cron trigger")
"""Whose jobs the triggers in `agent.py` are."""


@dataclass(slots=True)
class Jobs:
    store: Store
    settings: ScheduleSettings
    zone: str = "UTC"
    """Of a job that names none."""

    def when(self, text: str) -> When:
        return read(text, self.zone, time.time(), self.settings.shortest)

    async def create(
        self,
        place: Session,
        person: Person,
        when: str,
        text: str,
        kind: Kind = "prompt",
        *,
        name: str = "",
        job_id: str = "",
        payload: Any = None,
    ) -> tuple[Job, list[Op]]:
        if len(text) > MAX_TEXT or (kind != "handler" and not text.strip()):
            raise ScheduleError(f"A job needs a text, of at most {MAX_TEXT:,} characters.")
        if len(to_json(payload)) > MAX_PAYLOAD:
            raise ScheduleError(f"A job's payload is over the limit of {MAX_PAYLOAD:,} bytes; keep it in a file.")
        if kind == "reminder" and place.address is None:
            raise ScheduleError("A reminder needs a chat to be delivered to, and there is none here.")
        others = await self.listed(place.instance)
        finished = [job for job in others if job.state == "finished"]
        if len(others) - len(finished) >= self.settings.max_jobs:
            raise ScheduleError(f"This instance has reached its limit of {self.settings.max_jobs} jobs.")
        times = self.when(when)
        job = Job(job_id or new_id()[:8], place, person, kind, text.strip(), when.strip(), times, times.first)
        job = replace(job, name=name, payload=payload)
        ops = [Open(job.session), *job.stored(0)]
        for old in finished[:-_FINISHED_KEPT]:
            forgetting = await self._forget(old)
            ops += [] if any(isinstance(op, Ingest) for op in forgetting) else forgetting  # Unless it still runs.
        return job, ops

    async def _forget(self, job: Job) -> list[Op]:
        """Stops its run. Its session stays, as a record of what it did, for as long as any other."""
        runs = await self.store.records(OCCURRENCES.kind, scope=job.session.id)
        stops = [Ingest(run.tag, Stop(job.person)) for run in runs if run.tag]
        return [JOBS.delete(job.id), *(OCCURRENCES.delete(run.key) for run in runs), *stops]

    async def listed(self, instance: str | None = None) -> list[Job]:
        return list((await JOBS.find(self.store, scope=instance)).values())

    async def get(self, job_id: str, instance: str | None = None) -> Job:
        job = await JOBS.get(self.store, job_id)
        if job is None or instance not in (None, job.place.instance):
            raise ScheduleError(f"There is no job {clip(job_id, 40)!r}.")
        return job

    async def change(self, job_id: str, change: Change, by: Person, instance: str | None = None) -> list[Op]:
        """Conditional on the job being as it was read. With `instance`, other instances' jobs don't exist."""
        await self.get(job_id, instance)
        job, version = await JOBS.versioned(self.store, job_id)
        if job is None or (by.role != "owner" and by.id != job.person.id):
            raise ScheduleError("Only an owner, or whoever made a job, can change it.")
        match change:
            case "run":
                return [Ingest(job.session.id, Alarm("job_now", job.id))]
            case "remove" if job.person.id == DECLARER.id != by.id:
                raise ScheduleError("This job is a cron trigger. Pause it, or take it out of agent.py and restart.")
            case "remove":
                unchanged = replace(job, due=None).stored(version)
                return [*unchanged, job.disarmed(), *await self._forget(job)]
            case "pause":
                return [job.disarmed(), *replace(job, paused=True, due=None).stored(version)]
            case "resume" if job.paused:
                # A single time that passed during the pause is still owed.
                due = job.when.after(time.time()) or job.when.first
                return replace(job, paused=False, due=due).stored(version)
        return []
