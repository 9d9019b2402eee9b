"""What happens when a job falls due, and where its answer goes."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from core.announce import Announce
from core.contracts.messages import Alarm, Ask, Ended, Reply, Said, Stop, Turn, new_id
from core.contracts.store import Ingest, Op, Store
from core.contracts.tools import ToolError
from core.engine import Run, Step
from core.inputs import stops
from core.markup import clip, escape
from core.schedules.jobs import JOBS, OCCURRENCES, Job, Kind, Occurrence

LATE = 60.0
KEPT = 20
SILENT = "SILENT"

Starter = Callable[[Job, Turn], Awaitable[tuple[str, list[Op]]]]
"""Starts a job's work as the given turn, and says in which session."""


@dataclass(slots=True)
class Occurrences:
    store: Store
    announce: Announce
    starters: dict[Kind, Starter] = field(default_factory=dict)
    """For the kinds of job that other features run."""

    async def of(self, job: Job, limit: int | None = None) -> list[Occurrence]:
        return list((await OCCURRENCES.find(self.store, scope=job.session.id, limit=limit)).values())

    async def delivery(self, job: Job, occurrence: Occurrence) -> str:
        if not occurrence.posted or job.place.address is None:
            return "nothing to send"
        rows = [*await self.store.failed_sends(1000), *await self.store.outbox(job.place.address, 1000)]
        row = next((row for row in rows if row.send.key == occurrence.id), None)
        return "sent" if row is None else f"failed: {row.error}" if row.error else "waiting"

    async def fire(self, run: Run, alarm: Alarm) -> Step:
        """The loop takes the timer's row in the same commit, so each occurrence is claimed once."""
        job, version = await JOBS.versioned(self.store, alarm.ref)
        now = time.time()
        if job is None or (alarm.name == "job" and (job.due is None or job.due > now)):
            return Step()
        due, ops = now, []
        if alarm.name == "job" and job.due:
            # However many times were missed, there is one run now, and the next is in the future.
            due, ops = job.due, replace(job, due=job.when.after(now)).stored(version)
        earlier = await self.of(job)
        ops += [OCCURRENCES.delete(old.id) for old in earlier[: 1 - KEPT] if old.status != "running"]
        occurrence = Occurrence(new_id(), due, now - due > LATE, "running")
        if (await run.engine.directory.current(job.person)).role == "stranger":
            ops += await self._finish(job, occurrence, "skipped", "", "Its maker no longer has access.")
        elif job.kind == "reminder":
            ops += await self._finish(job, occurrence, "done", job.text)
        elif any(old.status == "running" for old in earlier):
            ops += await self._finish(job, occurrence, "skipped", "", "The run before it had not ended.")
        else:
            ops += await self._start(job, occurrence, earlier)
        return Step(ops=ops)

    async def _start(self, job: Job, occurrence: Occurrence, earlier: list[Occurrence]) -> list[Op]:
        options = {"unattended": True, "job": job.id, "occurrence": occurrence.id, "history": False}
        turn = Turn(job.person, label=f"the scheduled job {job.id}", quiet=True, options=options)
        ops: list[Op]
        if job.kind == "prompt":
            session, ops = job.session.id, [Ingest(job.session.id, Ask(turn, (_prompt(job, occurrence, earlier),)))]
        else:
            try:
                session, ops = await self.starters[job.kind](job, turn)
            except ToolError as error:
                return await self._finish(job, occurrence, "failed", f"⚠️ {escape(str(error))}")
        return [OCCURRENCES.put(occurrence.id, occurrence, scope=job.session.id, tag=session), *ops]

    async def observe(self, run: Run, step: Step) -> list[Op]:
        """When a job's turn ends, note how, and pass its answer on."""
        ended = next((entry for entry in step.entries if isinstance(entry, Ended)), None)
        if not (ended and run.state.tally and "occurrence" in run.turn.options):
            return []
        job = await JOBS.get(self.store, run.turn.options["job"])
        occurrence = await OCCURRENCES.get(self.store, run.turn.options["occurrence"])
        if job is None or occurrence is None or ended.ending in ("waiting", "stopped"):
            return []
        output = ended.output or next((entry.text for entry in step.entries if isinstance(entry, Reply)), "")
        silent = output.strip(" \n.*`[]").upper() in ("", SILENT)
        return await self._finish(job, occurrence, ended.ending, "" if silent else output)

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """Not left to `observe`: a run that has yet to begin, or whose turn ended waiting, has no turn to end."""
        ops: list[Op] = []
        for record in await self.store.records(OCCURRENCES.kind, tag=run.session.id):
            job = await JOBS.get(self.store, record.scope.removeprefix("job-"))
            if job and stops(stop.person, Turn(job.person)):
                ops += await self._finish(job, OCCURRENCES.codec.load(record.data), "stopped", "")
        return ops

    async def _finish(self, job: Job, occurrence: Occurrence, status: str, say: str, why: str = "") -> list[Op]:
        occurrence = replace(occurrence, status=status, output=(say or why)[:4000], posted=bool(say))
        ops: list[Op] = [OCCURRENCES.put(occurrence.id, occurrence, scope=job.session.id)]
        if say:
            title = "Reminder" if job.kind == "reminder" else escape(job.title)
            late = f" (late: it was due {escape(job.when.local(occurrence.due))})" if occurrence.late else ""
            ops += await self.announce(job.place.address, f"⏰ **{title}**{late}\n\n{say}", occurrence.id)
        return ops


def _prompt(job: Job, occurrence: Occurrence, earlier: list[Occurrence]) -> Said:
    lines = [
        f"[A scheduled job, due {job.when.local(occurrence.due)}. Do it now; your answer is posted in the chat. "
        f"With nothing worth saying, answer only {SILENT}.]",
        job.text,
    ]
    if last := next((old.output for old in reversed(earlier) if old.posted and old.status == "done"), None):
        lines.insert(1, f"[Your last answer: {clip(last, 1000)}]")
    return Said(job.person, "\n".join(lines))
