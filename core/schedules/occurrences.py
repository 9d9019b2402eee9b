"""What happens when a job falls due, and where its answer goes."""

import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from ..clock.zone import is_known, local_time
from ..contracts.cards import Card
from ..contracts.ids import new_id
from ..contracts.inbox import Alarm, Ask, Stop
from ..contracts.journal import Notice, Said
from ..contracts.outgoing import Text
from ..contracts.people import Directory
from ..contracts.store import Ingest, Op, Send, Store
from ..contracts.tools import ToolError
from ..contracts.turns import Firing, Lineage, Source, Turn
from ..loop.announce import Announce
from ..loop.engine import LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import stops
from ..text.markup import code, escape, quote
from .jobs import JOB_NOW, OCCURRENCES, Job, Kind, Occurrence, job_id_in, load_job
from .lookups import SILENT, is_silent
from .wrong_clock import as_before

log = logging.getLogger(__name__)

LATE = 60.0
"""Seconds after its time from which an occurrence counts as late."""
KEPT = 20
"""How many occurrences of each job are kept."""
_UNSENT_READ = 1000

Starter = Callable[[Job, Turn], Awaitable[tuple[str, list[Op]]]]
"""Starts a job's work as the given turn, and says in which session."""
WaitingCards = Callable[[str], Awaitable[list[Card]]]
"""Gives a session's waiting cards. That of a draft outlasts the run which made it."""


async def occurrences_of(store: Store, job: Job, limit: int | None = None) -> list[Occurrence]:
    """The job's latest occurrences, oldest first."""
    return list((await OCCURRENCES.find(store, scope=job.session.id, limit=limit)).values())


async def unsent_of(store: Store, jobs: Iterable[Job]) -> dict[str, str]:
    """By key, the error of each message that may be these jobs' and is not sent. It is empty for one that waits.

    Read it after the occurrences, or one that posts in between would count as sent.
    """
    chats = {job.place.address for job in jobs if job.place.address}
    rows = [row for chat in chats for row in await store.outbox(chat, _UNSENT_READ)]
    return {row.send.key: row.error for row in (*rows, *await store.failed_sends(_UNSENT_READ))}


def delivery_of(job: Job, occurrence: Occurrence, unsent: Mapping[str, str]) -> str:
    """What has become of the occurrence's message, in a few words."""
    if not occurrence.posted or job.place.address is None:
        return "nothing to send"
    if occurrence.id not in unsent:
        return "sent"
    return f"failed: {unsent[occurrence.id]}" if unsent[occurrence.id] else "waiting"


async def why_skipped(store: Store, directory: Directory, waiting_cards: WaitingCards, job: Job, due: float) -> str:
    """Why a run that is due at this time does not take place. Empty if it does."""
    if (await directory.current(job.person)).role == "stranger":
        return "Its maker no longer has access."
    if job.kind == "reminder":
        return ""
    for record, earlier in await OCCURRENCES.rows(store, scope=job.session.id):
        # An alarm waits for the step that is under way, and that step may have been the run's last.
        ended_meanwhile = earlier.status != "skipped" and earlier.due <= due < record.at <= time.time()
        if earlier.status == "running" or ended_meanwhile:
            return "The run before it had not ended."
    return "The draft of an earlier run was not decided." if await waiting_cards(job.session.id) else ""


@dataclass(slots=True)
class Occurrences:
    """Runs each job as it falls due, records how that went, and posts the answer."""

    store: Store
    directory: Directory
    announce: Announce
    starters: Mapping[Kind, Starter]
    """For the kinds of job whose work is neither a prompt nor a reminder."""
    waiting_cards: WaitingCards

    async def fire(self, run: Run, alarm: Alarm) -> LoopStep:
        """Handles a job's timer, or someone's request to run the job now.

        The loop takes the alarm's row in the same commit, so each occurrence is claimed once.
        """
        job, version = await load_job(self.store, alarm.ref)
        now = time.time()
        if job is None:
            return LoopStep()
        if job.damaged:
            problem = "can't be read, so it did not run. Remove it and schedule it again."
            return LoopStep(ops=await self._warn(run, job, problem))
        if alarm.name == JOB_NOW:  # An extra run, which leaves the job's timer as it is.
            return LoopStep(ops=await self._occur(run, job, due=alarm.asked_at or now, late=False))
        if job.due is None or job.due > now:  # It was paused or set again after this timer.
            return LoopStep()

        late = now - job.due > LATE
        restored = as_before(job, now) if late else None
        if restored:  # It only seems overdue, because a clock that was behind has leapt back.
            return LoopStep(ops=restored.stored(version))
        next_timer = await self._set_next_time(run, job, version, now)
        return LoopStep(ops=[*next_timer, *await self._occur(run, job, due=job.due, late=late)])

    async def _set_next_time(self, run: Run, job: Job, version: int, now: float) -> list[Op]:
        """However many times were missed, there is one run now, and the next is in the future."""
        ran = now if job.when.kind == "once" else None
        ops = replace(job, due=job.when.after(now), ran=ran, former_due=None).stored(version)
        if job.when.kind == "cron" and not is_known(job.when.zone):
            problem = f"won't run again until this machine knows its zone, {escape(job.when.zone)}."
            ops += await self._warn(run, job, problem)
        return ops

    async def _occur(self, run: Run, job: Job, *, due: float, late: bool) -> list[Op]:
        """The operations of one occurrence, which is skipped, posted at once, or started. The oldest ones go."""
        earlier = await occurrences_of(self.store, job)
        ops: list[Op] = [OCCURRENCES.delete(old.id) for old in earlier[: 1 - KEPT] if old.status != "running"]
        occurrence = Occurrence(new_id(), due, late, "running")
        maker = await self.directory.current(job.person)
        job = replace(job, person=replace(job.person, zone=maker.zone))  # For this run, they have their present zone.
        if why := await why_skipped(self.store, self.directory, self.waiting_cards, job, due):
            ops += await self._finish(job, occurrence, "skipped", why=why)
        elif job.kind == "reminder":
            ops += await self._finish(job, occurrence, "done", job.text)
        else:
            ops += await self._start(job, occurrence, earlier)
        return ops

    async def _warn(self, run: Run, job: Job, problem: str) -> list[Op]:
        log.error("The job %s %s", job.id, problem)
        return await self.announce(run.session.address, f"⚠️ The job {code(job.id)} {problem}", new_id())

    async def _noted(self, job: Job, occurrence: Occurrence, running_in: str = "") -> Op:
        """Stores the occurrence as the job's latest, even if an earlier one was dated by a clock that was ahead."""
        latest = await self.store.records(OCCURRENCES.kind, scope=job.session.id, limit=1)
        at = max([time.time(), *(math.nextafter(record.at, math.inf) for record in latest)])
        return OCCURRENCES.put(occurrence.id, occurrence, scope=job.session.id, tag=running_in, at=at)

    async def _start(self, job: Job, occurrence: Occurrence, earlier: list[Occurrence]) -> list[Op]:
        source, chat = Source("job", job.id), job.place.address
        firing = Firing(occurrence.id, source, chat) if chat else None
        turn = Turn(
            job.person,
            source=source,
            lineage=Lineage(job.run_metadata, unattended=True, job=job.id, headline=job.title, firing=firing),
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
        answer = "" if is_silent(turn_end.answer) else turn_end.answer
        return await self._finish(job, occurrence, turn_end.ending, answer, firing=turn.lineage.firing)

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """Records that the occurrence in this session was stopped.

        `finish_turn` can't: a run that has yet to begin, or whose turn ended waiting, has no turn to end.
        """
        ops: list[Op] = []
        for record in await self.store.records(OCCURRENCES.kind, tag=run.session.id):
            job, _ = await load_job(self.store, job_id_in(record.scope))
            occurrence = OCCURRENCES.load(self.store, record)
            if job and occurrence and stops(stop.person, Turn(job.person)):
                ops += await self._finish(job, occurrence, "stopped")
        return ops

    async def _finish(
        self, job: Job, occurrence: Occurrence, status: str, say: str = "", why: str = "", firing: Firing | None = None
    ) -> list[Op]:
        """Records how the occurrence ended. `say` is posted in the job's chat, and `why` is only recorded."""
        occurrence = replace(occurrence, status=status, output=say or why, posted=bool(say))
        ops = [await self._noted(job, occurrence)]
        if say:
            title = "Reminder" if job.kind == "reminder" else escape(job.title)
            late = (
                f" (late: it was due {escape(await self._for_maker(job, occurrence.due))})" if occurrence.late else ""
            )
            markdown = f"⏰ **{title}**{late}\n\n{say}"
            if firing:  # It goes to the chat itself if the run has no thread.
                ops.append(Send(firing.thread, Text(markdown), key=occurrence.id))
            else:
                ops += await self.announce(job.place.address, markdown, occurrence.id)
        return ops

    async def _for_maker(self, job: Job, at: float) -> str:
        return local_time(at, (await self.directory.current(job.person)).zone or job.when.zone)


def _prompt(job: Job, occurrence: Occurrence, earlier: list[Occurrence]) -> tuple[Notice | Said, ...]:
    heading = (
        f"[A scheduled job, due {job.when.local(occurrence.due)}. Do it now; your answer is posted in the chat. "
        f"With nothing worth saying, answer only {SILENT}.]"
    )
    said = Said(job.person, f"{heading}\n{job.text}")
    last = next((old.output for old in reversed(earlier) if old.posted and old.status == "done"), None)
    # Apart from the job's text, because it is not the person's own words.
    return (Notice(f"Your last answer for this job:\n{quote(last)}"), said) if last else (said,)
