"""The `schedule` tool and the /schedule command."""

import re
from typing import Literal, cast, get_args

from ....core.contracts.inbox import Ask
from ....core.contracts.people import Person
from ....core.contracts.sessions import Session
from ....core.contracts.store import Ingest, Op
from ....core.contracts.tools import Assessment, Context, Output, Preview, ToolError
from ....core.schedules.approval import asking_an_owner
from ....core.schedules.jobs import NOT_FROM_A_JOB, START_JOB, Change, Job, Kind, describe_job
from ....core.schedules.occurrences import delivery_of, occurrences_of
from ....core.schedules.when import FORMS, ScheduleError
from ....core.text.markup import clip, code, escape, unescape
from ....core.tools.declare import tool
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from .jobs import add_job, jobs_of

_NEW = re.compile(r"(?:(add|remind|workflow)\s+(?:me\s+)?)?(.+?):\s+(.+)", re.DOTALL | re.IGNORECASE)
_KINDS: dict[str, Kind] = {"": "prompt", "add": "prompt", "remind": "reminder", "workflow": "workflow"}
_DONE = {"pause": "Paused", "resume": "Resumed", "run": "Started", "remove": "Removed"}
_LISTED = 100
_USAGE = f"""\
- `/schedule every 2h: check the disk` has the agent do something.
- `/schedule remind in 20m: tea` posts a reminder, with no model.
- `/schedule workflow 0 3 * * *: backup` starts a workflow.
- `/schedule pause ID`, and likewise `resume`, `run` and `remove`.

A time is {escape(FORMS)}."""

Verb = Literal["add", "remind", "list", "pause", "resume", "run", "remove"]


def install(app: App) -> None:
    jobs = jobs_of(app)

    async def line(job: Job) -> str:
        text = f"- {code(job.id)} {escape(job.title)}: {code(job.written)}, {escape(job.state)}"
        for last in await occurrences_of(app.store, job, 1):
            delivery = await delivery_of(app.store, job, last)
            text += f". Last run: {last.status}{', late' if last.late else ''}; delivery: {escape(delivery)}"
        return text

    async def listing(instance: str) -> str:
        listed = await jobs.listed(instance)
        lines = [await line(job) for job in listed[-_LISTED:]]
        if len(listed) > _LISTED:
            lines.append(f"\nThese are the latest {_LISTED} of {len(listed):,}. `sayso schedule list` has them all.")
        return "\n".join(lines) or "Nothing is scheduled."

    async def act(
        session: Session, person: Person, verb: str, when: str, text: str, approved: bool = False
    ) -> tuple[str, list[Op]]:
        if verb == "list":
            return await listing(session.instance), []
        if verb in get_args(Change):
            job_id = text.strip()
            ops = await jobs.change(job_id, cast(Change, verb), person, session.instance)
            return f"{'Asked an owner to resume' if _asks_an_owner(ops) else _DONE[verb]} {code(job_id)}.", ops
        job, ops = await add_job(app, session, person, when, text, _KINDS[verb], approved=approved)
        return f"Scheduled {code(job.id)}: {escape(job.state)}.", ops

    async def assess(context: Context, action: Verb, when: str, text: str) -> Assessment:
        if context.turn.lineage.unattended and action not in ("list", "pause", "remove"):
            return Assessment("block", NOT_FROM_A_JOB)
        if kind := _KINDS.get(action):
            try:
                times = jobs.when(when)
            except ScheduleError as error:
                raise ToolError(str(error)) from None
            preview = Preview(describe_job(when, times, kind, text))
            if why := await jobs.why_ask(context.person, kind, times):
                return asking_an_owner(preview, why)
            if kind != "reminder":
                return Assessment("ask", "it has the agent work unattended", preview)
        # Its only effect is stored with its result, so a crash can't leave it half done.
        return Assessment("allow", read_only=True)

    @tool("conditional", inspect=assess)
    async def schedule(context: Context, action: Verb, when: str = "", text: str = "") -> Output:
        """add: later do the prompt `text`. remind: later post `text`. Other actions take a job id as `text`.
        `when`: "in 20m", "09:00", "2027-01-31 09:00", "every 2h" or cron, then an optional IANA zone."""
        approved = bool(context.assessment and context.assessment.protected)
        try:
            answer, ops = await act(context.session, context.person, action, when, text, approved)
        except ScheduleError as error:
            raise ToolError(str(error)) from None
        return Output(unescape(answer), ops=ops)

    app.hooks.tools.add(schedule)

    @app.commands.add("schedule", "List jobs, or schedule one", "[WHEN: TEXT]")
    async def command(call: Invocation) -> Answer:
        verb, _, rest = call.text.strip().partition(" ")
        verb, when = verb.lower() or "list", ""
        if verb not in ("list", *get_args(Change)):
            if not (new := _NEW.fullmatch(call.text.strip())):
                return Answer(_USAGE)
            verb, when, rest = (new[1] or "").lower(), new[2], new[3]
        try:
            answer, ops = await act(call.session, call.person, verb, when, rest)
        except (ScheduleError, ToolError) as error:
            return Answer(escape(clip(str(error), 500)))
        if verb == "list" and not await jobs.listed(call.session.instance):
            answer += f"\n\n{_USAGE}"
        # A card says that it asks, and then the outcome.
        return Answer("" if _asks_an_owner(ops) else answer, ops, takes_words=verb in _KINDS)


def _asks_an_owner(ops: list[Op]) -> bool:
    return any(isinstance(op, Ingest) and isinstance(op.input, Ask) and op.input.turn.driver == START_JOB for op in ops)
