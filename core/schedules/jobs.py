"""Stored jobs: made, listed, paused, resumed and removed. Each has one timer, in a session of its own."""

import json
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from pydantic_core import to_json

from ...config.schedules import ScheduleSettings
from ..clock.zone import is_known
from ..contracts.calls import ToolCall
from ..contracts.ids import new_id
from ..contracts.inbox import Alarm, Ask, Stop
from ..contracts.journal import Direct
from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Open, Record, Store, Take
from ..contracts.turns import Turn
from ..contracts.verbatim import Verbatim
from ..limits.pace import in_steps
from ..store.codec import MAX_LEVELS, is_too_deep
from ..store.table import Table
from ..store.traces import Traces
from ..store.unreadable import load_record
from ..store.upkeep import Restoring
from ..text.markup import clip, escape
from .errors import ScheduleError
from .when import When, is_in_default_zone, read

MAX_TEXT = 20_000
MAX_PAYLOAD = 1_000_000
_SESSION_PREFIX = "job-"
_FINISHED_KEPT = 10
_DECODED_AT_ONCE = 100
_UNASKED = 10
"""The single runs of the agent that a member may have scheduled before the next one asks an owner."""
_AWAITING = 5
"""A member's jobs that may wait for an owner at once."""
JOB_DUE = "job"
"""The name of a job's timer."""
JOB_NOW = "job_now"
"""The name of the alarm by which someone runs a job once more, at once."""
START_JOB = "start_job"
"""The name of the hidden tool that an owner approves, and of the driver of its turn."""
NOT_FROM_A_JOB = "A scheduled job or a workflow can't create or start jobs."

Kind = Literal["prompt", "reminder", "workflow", "handler"]
Change = Literal["pause", "resume", "run", "remove"]


@dataclass(frozen=True, slots=True)
class Job:
    """Work that someone has scheduled: what to do, when, and with whose rights."""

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
    metadata: dict[str, Any] = field(default_factory=dict)
    """What its maker attached, for the agent's code."""
    paused: bool = False
    paused_by: Verbatim = ""
    """A person's id."""
    awaiting: str = ""
    """Why it waits for an owner's approval, while it does."""
    ran: float | None = None
    """What the clock showed when its single time fell due."""
    former_due: float | None = None
    """What `due` was before the clock was put back, until it next falls due."""
    provisional_since: float | None = None
    """When its time was read in the default zone, if it is to be read again once its maker names their own."""
    damaged: bool = False
    """Its record can't be read, and this stands for it so that it can be listed and removed. It is never stored."""

    @property
    def verbatim_parts(self) -> tuple[str, ...]:
        return ("text",) if self.kind == "workflow" else ()

    @property
    def session(self) -> Session:
        return replace(self.place, id=session_of_job(self.id), root="", title=self.title, kind="job")

    @property
    def title(self) -> str:
        return clip(self.name or self.text, 60)

    @property
    def state(self) -> str:
        return self.state_in(self.when.zone)

    def state_in(self, zone: str) -> str:
        """Its state in a few words, for a reader in this zone. One who has none reads it in the job's."""
        if self.damaged:
            return "damaged: remove it and schedule it again"
        if self.awaiting:
            return "waiting for an owner's approval"
        if self.paused:
            return "paused"
        if self.due:
            return f"next {self.when.local(self.due, zone)}"
        if self.when.kind == "cron" and not is_known(self.when.zone):
            return f"stopped: this machine doesn't know the zone {self.when.zone}"
        return "finished"

    @property
    def is_finished(self) -> bool:
        return self.state == "finished"

    @property
    def described(self) -> str:
        """All that it will do, for a card."""
        work = self.text or "the agent's handler"
        payload = f"\nWith: {to_json(self.payload).decode()}" if self.payload not in (None, "") else ""
        metadata = f"\nMetadata: {to_json(self.metadata).decode()}" if self.metadata else ""
        return describe_job(self.written, self.when, self.kind, work) + payload + metadata

    @property
    def run_metadata(self) -> dict[str, Any]:
        """What the agent's code gets as `metadata` in each run. A cron trigger gives its name, as a webhook does."""
        if self.person.id == DECLARER.id:
            return {"trigger": self.name or "cron"}
        return self.metadata

    def started(self) -> "Job":
        """The job as it is after a pause or an approval. A single time that passed meanwhile is still owed."""
        due = self.when.first if self.when.kind == "once" else self.when.after(time.time())
        return replace(self, paused=False, paused_by="", awaiting="", due=due, former_due=None)

    def stored(self, version: int | None) -> list[Op]:
        """The operations that store the job and set its timer."""
        tag = "declared" if self.person.id == DECLARER.id else ""
        put = JOBS.put(self.id, self, scope=self.place.instance, tag=tag, expect=version)
        timer = Ingest(self.session.id, Alarm(JOB_DUE, self.id), self.due or 0, f"job:{self.id}:{self.due}")
        return [put, timer] if self.due else [put]

    def disarmed(self) -> Op:
        """The operation that takes its timer away."""
        return Take(f"job:{self.id}:{self.due}", required=False)


@dataclass(frozen=True, slots=True)
class Occurrence:
    """One time that a job fell due, and what came of it."""

    id: str
    """Also the key of its message in the outbox."""
    due: float
    late: bool
    status: Verbatim
    """"running", "skipped", or how its turn ended."""
    output: str = ""
    posted: bool = False


async def _has_job(store: Store, session: Session) -> bool:
    return session.kind == "job" and await store.record(JOBS.kind, job_id_in(session.id)) is not None


def _is_theirs(traces: Traces, job: Job) -> bool:
    return job.person.id in traces.ids or traces.owns(job.place.instance)


async def _their_sessions(store: Store, traces: Traces) -> set[str]:
    return {job.session.id for job in (await JOBS.find(store)).values() if _is_theirs(traces, job)}


async def _erase_person(store: Store, traces: Traces) -> None:
    """Their own jobs go, and so does any other whose session goes, since it can't run without one."""
    for job in (await JOBS.find(store)).values():
        if _is_theirs(traces, job) or job.session.id in traces.sessions:
            traces.add("scheduled jobs", JOBS.delete(job.id), job.disarmed())
        elif job.paused_by in traces.ids:
            traces.leave("Their id on others' jobs that they paused, until those are resumed.")


async def _timers(store: Store, skipped: Collection[str]) -> list[Op]:
    """Each job's session is opened too, because a timer is dropped if its session has no row."""
    return [op for job in (await JOBS.find(store)).values() for op in (Open(job.session), *job.stored(None))]


async def _skip_overdue(store: Store, restoring: Restoring) -> None:
    """A run that has fallen due since the backup may have been made, so the job goes on from its next time."""
    now = time.time()
    for job in (await JOBS.find(store)).values():
        if job.due and job.due <= now:
            restoring.ops += [job.disarmed(), *replace(job, due=job.when.after(now)).stored(None)]
            restoring.counts["job runs"] += 1
            news = f"The job “{escape(job.title)}” fell due after that and may have run, so I did not run it again."
            restoring.tell(job.place.address, news)


JOBS = Table(
    "job",
    Job,
    kept="until removed",
    on_erase_person=_erase_person,
    on_restore=_skip_overdue,
    starting_alarms=(JOB_NOW,),
    needs_session=_has_job,
    their_sessions=_their_sessions,
    timers=_timers,
)
"""Scoped to the instance."""
OCCURRENCES = Table(
    "occurrence",
    Occurrence,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="stopped with its session",
)
"""Scoped to the job's session. While it runs, tagged with the session that it runs in."""
UNREAD_JOBS = Table(
    "unread_job",
    bool,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="kept",
    if_unreadable=lambda _: True,
)
"""The sessions of jobs whose text a model may have written and nobody saw on a card. Each is scoped to itself."""
DECLARER = Person("sayso:cron", "a cron trigger")
"""Whose jobs the triggers in `agent.py` are."""


def session_of_job(job_id: str) -> str:
    return _SESSION_PREFIX + job_id


def job_id_in(session_id: str) -> str:
    """The id of the job whose session this is. For any other session, it is the id of no job."""
    return session_id.removeprefix(_SESSION_PREFIX)


def mark_unread(session_id: str) -> Op:
    """The operation which notes that nobody has read the text of the job with this session."""
    return UNREAD_JOBS.put(session_id, True, scope=session_id)


def describe_job(written: str, when: When, kind: Kind, text: str) -> str:
    verb = {"reminder": "Post", "workflow": "Start the workflow"}.get(kind, "Do")
    return f"When: {written} ({when.zone})\n{verb}: {text}"


async def load_job(store: Store, job_id: str) -> tuple[Job | None, int]:
    """The job, and the version to expect when changing it."""
    record = await store.record(JOBS.kind, job_id)
    return (_read(store, record), record.version) if record else (None, 0)


def _read(store: Store, record: Record) -> Job:
    if job := load_record(store, JOBS.codec, record):
        return job
    agent, _, instance_id = record.scope.partition("/")
    place, never = Session("", agent, instance_id), When("once", "UTC", 0)
    return Job(record.key, place, Person(""), "prompt", "(unreadable)", "?", never, None, damaged=True)


@dataclass(slots=True)
class Jobs:
    """Reads the stored jobs, and gives the operations that make or change one. The caller commits them."""

    store: Store
    settings: ScheduleSettings
    zone: str = "UTC"
    """For people who have none."""

    def when(self, text: str, person: Person, asked_at: float | None = None) -> When:
        """The times that this person means. After a wait for a card, "tomorrow" counts from when they asked."""
        zone, now = person.zone or self.zone, time.time()
        if asked_at:
            then = read(text, zone, asked_at, self.settings.shortest)
            if then.kind == "once" and not then.seconds:
                if then.first <= now:
                    raise ScheduleError(f"{then.local(then.first)} passed while the card waited. Name a later time.")
                return then
        return read(text, zone, now, self.settings.shortest)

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
        metadata: dict[str, Any] | None = None,
        approved: bool = False,
        asked_at: float | None = None,
        provisional: bool = False,
    ) -> tuple[Job, list[Op]]:
        """Gives a new job and the operations that store it.

        One that needs an owner, and isn't `approved` already, is stored with no timer and raises a card. One that
        is `provisional`, and goes by the default zone's clock, moves when the person names their own zone.
        """
        if len(text) > MAX_TEXT or (kind != "handler" and not text.strip()):
            raise ScheduleError(f"A job needs a text, of at most {MAX_TEXT:,} characters.")
        for part, given in (("payload", payload), ("metadata", metadata)):
            if len(to_json(given)) > MAX_PAYLOAD:
                raise ScheduleError(f"A job's {part} is over the limit of {MAX_PAYLOAD:,} bytes; keep it in a file.")
            if is_too_deep(given):
                raise ScheduleError(f"A job's {part} is nested more than {MAX_LEVELS} deep.")
        if kind == "reminder" and place.address is None:
            raise ScheduleError("A reminder needs a chat to be delivered to, and there is none here.")
        others = await self.listed(place.instance)
        finished = [job for job in others if job.is_finished]
        if len(others) - len(finished) >= self.settings.max_jobs:
            raise ScheduleError(f"This instance has reached its limit of {self.settings.max_jobs} jobs.")
        times = self.when(when, person, asked_at)
        job = Job(job_id or new_id()[:8], place, person, kind, text.strip(), when.strip(), times, times.first)
        job = replace(job, name=name, payload=payload, metadata=metadata or {})
        if provisional and is_in_default_zone(when, times):
            job = replace(job, provisional_since=asked_at or time.time())
        if not approved and (why := await self.why_ask(person, kind, times)):
            job = replace(job, awaiting=why, due=None)
        ops = [Open(job.session), *job.stored(0), *await self._ask_owner(job)]
        for old in finished[:-_FINISHED_KEPT]:
            forgetting = await self._forget(old)
            still_runs = any(isinstance(op, Ingest) for op in forgetting)
            if not still_runs:
                ops += forgetting
        return job, ops

    async def why_ask(self, person: Person, kind: Kind, when: When) -> str:
        """Why such a job needs an owner's approval. Empty if it doesn't."""
        if not person.has_member_limits:
            return ""
        if when.kind != "once":
            return "It repeats until someone removes it."
        if kind == "reminder":
            return ""
        pending = sum(job.kind != "reminder" and job.when.kind == "once" for job in await self._unfinished(person))
        return f"They already have {pending} single runs scheduled." if pending >= _UNASKED else ""

    async def _unfinished(self, person: Person) -> list[Job]:
        """In every instance, since a member can write in many chats."""
        return [job for job in await self.listed() if job.person.id == person.id and not job.is_finished]

    async def _ask_owner(self, job: Job) -> list[Op]:
        if not job.awaiting:
            return []
        also_waiting = [other for other in await self._unfinished(job.person) if other.awaiting and other.id != job.id]
        if len(also_waiting) >= _AWAITING:
            raise ScheduleError(
                f"{_AWAITING} of your jobs are waiting for an owner's approval, which is the limit. "
                "Wait for those, or remove one."
            )
        call = Direct(ToolCall(f"call_{new_id()}", START_JOB, json.dumps({"job_id": job.id})))
        return [Ingest(job.session.id, Ask(Turn(job.person, driver=START_JOB), (call,)))]

    async def refused(self, job: Job, version: int) -> list[Op]:
        job = replace(job, awaiting="")
        return job.stored(version) if job.paused else [*job.stored(version), *await self._forget(job)]

    async def _forget(self, job: Job) -> list[Op]:
        """Stops its run. Its session stays, as a record of what it did, for as long as any other."""
        runs = await self.store.records(OCCURRENCES.kind, scope=job.session.id)
        stops = [Ingest(run.tag, Stop(job.person)) for run in runs if run.tag]
        return [JOBS.delete(job.id), *(OCCURRENCES.delete(run.key) for run in runs), *stops]

    async def listed(self, instance: str | None = None) -> list[Job]:
        return [job async for job in self.each(instance)]

    async def each(self, instance: str | None = None) -> AsyncIterator[Job]:
        """They are read at once, so that none is missed as it changes, and decoded between other work."""
        async for record in in_steps(await self.store.records(JOBS.kind, scope=instance), _DECODED_AT_ONCE):
            yield _read(self.store, record)

    async def get(self, job_id: str, instance: str | None = None) -> Job:
        job, _ = await load_job(self.store, job_id)
        if job is None or instance not in (None, job.place.instance):
            raise ScheduleError(f"There is no job {clip(job_id, 40)!r}.")
        return job

    async def change(self, job_id: str, change: Change, by: Person, instance: str | None = None) -> list[Op]:
        """Gives the operations that make the change, which conflict unless the job is still as it was read.

        With `instance`, other instances' jobs don't exist.
        """
        await self.get(job_id, instance)
        job, version = await load_job(self.store, job_id)
        if job is None or not (by.role == "owner" or by.id == job.person.id or job.damaged):
            raise ScheduleError("Only an owner, or whoever made a job, can change it.")
        if (job.damaged and change != "remove") or (job.awaiting and change in ("run", "pause")):
            raise ScheduleError(f"That job is {job.state}.")
        cancel_card = [Ingest(job.session.id, Stop(by))] if job.awaiting else []
        # A member may undo their own pause, but nobody else's.
        needs_an_owner = by.has_member_limits and job.paused_by != by.id
        match change:
            case "run" if job.paused and needs_an_owner:
                raise ScheduleError("Someone else paused that job. Resume it, which asks an owner.")
            case "run":
                return [Ingest(job.session.id, Alarm(JOB_NOW, job.id, asked_at=time.time()))]
            case "remove" if job.person.id == DECLARER.id and by.id != DECLARER.id:
                raise ScheduleError("This job is a cron trigger. Pause it, or take it out of agent.py and restart.")
            case "remove":
                unchanged = replace(job, due=None).stored(version)
                stop = Ingest(job.session.id, Stop(by))  # A card may wait for the job, or for an ended run's draft.
                return [*unchanged, job.disarmed(), stop, *await self._forget(job)]
            case "pause" if job.is_finished:
                raise ScheduleError("That job is finished.")
            case "pause" if not job.paused or by.role == "owner":
                return [job.disarmed(), *replace(job, paused=True, paused_by=by.id, due=None).stored(version)]
            case "resume" if job.paused or job.awaiting:
                if needs_an_owner:
                    job = replace(job, awaiting=job.awaiting or "It is paused, and they want it resumed.")
                    return [*job.stored(version), *await self._ask_owner(job)]
                return [*cancel_card, *job.started().stored(version)]
        return []
