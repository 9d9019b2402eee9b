"""What happens when a job falls due, and where its answer goes."""

import logging
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from ..clock.zone import is_known
from ..contracts.ids import new_id
from ..contracts.inbox import Alarm, Ask, Stop
from ..contracts.journal import Notice, Said
from ..contracts.store import Ingest, Op, Store
from ..contracts.tools import ToolError
from ..contracts.turns import Lineage, Source, Turn
from ..loop.announce import Announce
from ..loop.engine import LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import stops
from ..text.markup import code, escape, quote
from .jobs import OCCURRENCES, Job, Kind, Occurrence, load_job
from .wrong_clock import as_before

log = logging.getLogger(__name__)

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

    async def fire(self, run: Run, alarm: Alarm) -> LoopStep:
        """The loop takes the timer's row in the same commit, so each occurrence is claimed once."""
        job, version = await load_job(self.store, alarm.ref)
        now = time.time()
        if job and job.damaged:
            problem = "can't be read, so it did not run. Remove it and schedule it again."
            return LoopStep(ops=await self._warn(run, job, problem))
        if job is None or (alarm.name == "job" and (job.due is None or job.due > now)):
            return LoopStep()
        due, ops = now, []
        if alarm.name == "job" and job.due:
            if now - job.due > LATE and (restored := as_before(job, now)):
                return LoopStep(ops=restored.stored(version))
            # However many times were missed, there is one run now, and the next is in the future.
            ran = now if job.when.kind == "once" else None
            due, ops = job.due, replace(job, due=job.when.after(now), ran=ran, former_due=None).stored(version)
            if job.when.kind == "cron" and not is_known(job.when.zone):
                problem = f"won't run again until this machine knows its zone, {escape(job.when.zone)}."
                ops += await self._warn(run, job, problem)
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
        return LoopStep(ops=ops)

    async def _warn(self, run: Run, job: Job, problem: str) -> list[Op]:
        log.error("The job %s %s", job.id, problem)
        return await self.announce(run.session.address, f"⚠️ The job {code(job.id)} {problem}", new_id())

    async def _noted(self, job: Job, occurrence: Occurrence, running_in: str = "") -> Op:
        """It stays the job's latest run, even if an earlier one was dated by a clock that was ahead."""
        latest = await self.store.records(OCCURRENCES.kind, scope=job.session.id, limit=1)
        at = max([time.time(), *(math.nextafter(record.at, math.inf) for record in latest)])
        return OCCURRENCES.put(occurrence.id, occurrence, scope=job.session.id, tag=running_in, at=at)

    async def _start(self, job: Job, occurrence: Occurrence, earlier: list[Occurrence]) -> list[Op]:
        turn = Turn(
            job.person,
            source=Source("job", job.id),
            lineage=Lineage(unattended=True, job=job.id),
            quiet=True,
            forgets_history=True,
            occurrence=occurrence.id,
        )
        ops: list[Op]
        if job.kind == "prompt":
            session, ops = job.session.id, [Ingest(job.session.id, Ask(turn, _prompt(job, occurrence, earlier)))]
        else:
            try:
                session, ops = await self.starters[job.kind](job, turn)
            except ToolError as error:
                return await self._finish(job, occurrence, "failed", f"⚠️ {escape(str(error))}")
        return [await self._noted(job, occurrence, session), *ops]

    async def finish_turn(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """When a job's turn ends, note how, and pass its answer on."""
        turn = run.turn
        if not turn.occurrence or turn_end.ending in ("waiting", "stopped"):
            return []
        job, _ = await load_job(self.store, turn.lineage.job)
        occurrence = await OCCURRENCES.get(self.store, turn.occurrence)
        if job is None or occurrence is None:
            return []
        silent = turn_end.answer.strip(" \n.*`[]").upper() in ("", SILENT)
        return await self._finish(job, occurrence, turn_end.ending, "" if silent else turn_end.answer)

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """Not left to `finish_turn`: a run that has yet to begin, or whose turn ended waiting, has no turn to end."""
        ops: list[Op] = []
        for record in await self.store.records(OCCURRENCES.kind, tag=run.session.id):
            job, _ = await load_job(self.store, record.scope.removeprefix("job-"))
            occurrence = OCCURRENCES.load(self.store, record)
            if job and occurrence and stops(stop.person, Turn(job.person)):
                ops += await self._finish(job, occurrence, "stopped", "")
        return ops

    async def _finish(self, job: Job, occurrence: Occurrence, status: str, say: str, why: str = "") -> list[Op]:
        occurrence = replace(occurrence, status=status, output=say or why, posted=bool(say))
        ops = [await self._noted(job, occurrence)]
        if say:
            title = "Reminder" if job.kind == "reminder" else escape(job.title)
            late = f" (late: it was due {escape(job.when.local(occurrence.due))})" if occurrence.late else ""
            ops += await self.announce(job.place.address, f"⏰ **{title}**{late}\n\n{say}", occurrence.id)
        return ops


def _prompt(job: Job, occurrence: Occurrence, earlier: list[Occurrence]) -> tuple[Notice | Said, ...]:
    heading = (
        f"[A scheduled job, due {job.when.local(occurrence.due)}. Do it now; your answer is posted in the chat. "
        f"With nothing worth saying, answer only {SILENT}.]"
    )
    said = Said(job.person, f"{heading}\n{job.text}")
    last = next((old.output for old in reversed(earlier) if old.posted and old.status == "done"), None)
    # Apart from the job's text, because it is not the person's own words.
    return (Notice(f"Your last answer for this job:\n{quote(last)}"), said) if last else (said,)
