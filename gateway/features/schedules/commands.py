"""The `schedule` tool and the /schedule command."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, cast, get_args

from ....core.clock.places import UnclearZone
from ....core.contracts.inbox import Ask
from ....core.contracts.people import Person, is_errand
from ....core.contracts.sessions import Session
from ....core.contracts.store import Ingest, Op
from ....core.contracts.tools import Assessment, Context, Output, Preview, ToolError
from ....core.schedules.approval import asking_an_owner
from ....core.schedules.errors import FORMS, PastTime, ScheduleError
from ....core.schedules.jobs import NOT_FROM_A_JOB, START_JOB, Change, Job, Kind, Occurrence, describe_job
from ....core.schedules.occurrences import delivery_of, occurrences_of, unsent_of
from ....core.schedules.sentence import split_request
from ....core.text.markup import clip, code, escape, unescape
from ....core.tools.declare import tool
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from .jobs import DONE, add_job, jobs_of, why_not_now
from .timezone import set_zone
from .zone_question import ZoneQuestion

_NEW = re.compile(r"(?:(add|remind|workflow)\s+(?:me\s+)?)?(.+)", re.DOTALL | re.IGNORECASE)
_KINDS: dict[str, Kind] = {"": "prompt", "add": "prompt", "remind": "reminder", "workflow": "workflow"}
_LISTED = 100
_USAGE = f"""\
- `/schedule every 2h: check the disk` has the agent do something.
- `/schedule remind me tomorrow at 9am to call the bank` posts a reminder, with no model.
- `/schedule workflow 0 3 * * *: backup` starts a workflow.
- `/schedule pause ID`, and likewise `resume`, `run` and `remove`.

A time is {escape(FORMS)}."""

Verb = Literal["add", "remind", "list", "pause", "resume", "run", "remove", "timezone"]


def install(app: App) -> None:
    jobs, question = jobs_of(app), ZoneQuestion(app)

    def line(job: Job, runs: Sequence[Occurrence], unsent: Mapping[str, str], zone: str) -> str:
        text = f"- {code(job.id)} {escape(job.title)}: {code(job.written)}, {escape(job.state_in(zone))}"
        for last in runs:
            delivery = delivery_of(job, last, unsent)
            text += f". Last run: {last.status}{', late' if last.late else ''}; delivery: {escape(delivery)}"
        return text

    async def listing(instance: str, reader: Person) -> str:
        listed = await jobs.listed(instance)
        shown = [(job, await occurrences_of(app.store, job, 1)) for job in listed[-_LISTED:]]
        unsent = await unsent_of(app.store, (job for job, runs in shown if runs))
        lines = [line(job, runs, unsent, reader.zone) for job, runs in shown]
        if len(listed) > _LISTED:
            lines.append(f"\nThese are the latest {_LISTED} of {len(listed):,}. `sayso schedule list` has them all.")
        return "\n".join(lines) or "Nothing is scheduled."

    async def manage(session: Session, person: Person, verb: str, job_id: str) -> tuple[str, list[Op]]:
        if verb == "list":
            return await listing(session.instance, person), []
        ops = await jobs.change(job_id, cast(Change, verb), person, session.instance)
        if verb == "run" and (why := await why_not_now(app, job_id)):
            return f"Skipped {code(job_id)}. {why}", ops
        return f"{'Asked an owner to resume' if _asks_an_owner(ops) else DONE[verb]} {code(job_id)}.", ops

    def scheduled(job: Job) -> str:
        return f"Scheduled {code(job.id)}: {escape(job.state_in(job.person.zone))}."

    async def asked_at(context: Context) -> float | None:
        return await app.cards.raised_at(context.card_id) if context.card_id else None

    async def assess(context: Context, action: Verb, when: str, text: str) -> Assessment:
        turn = context.turn
        if action == "timezone" and (turn.source or turn.lineage.unattended or is_errand(context.person.id)):
            return Assessment("block", "A time zone can be set only in a conversation with its person.")
        if turn.lineage.unattended and action not in ("list", "pause", "remove"):
            return Assessment("block", NOT_FROM_A_JOB)
        if kind := _KINDS.get(action):
            try:
                times = jobs.when(when, context.person, await asked_at(context))
            except ScheduleError as error:
                raise ToolError(_refusal(error, context.person)) from None
            preview = Preview(describe_job(when, times, kind, text))
            if why := await jobs.why_ask(context.person, kind, times):
                return asking_an_owner(preview, why)
            if kind != "reminder":
                return Assessment("ask", "it has the agent work unattended", preview)
        # Its only effect is stored with its result, so a crash can't leave it half done.
        return Assessment("allow", read_only=True)

    async def add_for_model(context: Context, when: str, text: str, kind: Kind) -> tuple[str, list[Op]]:
        session, person = context.session, context.person
        job, ops = await add_job(
            app,
            session,
            person,
            when,
            text,
            kind,
            approved=bool(context.assessment and context.assessment.protected),
            asked_at=await asked_at(context),
            provisional=not context.turn.quiet and await question.is_unsettled(person, session),
        )
        return scheduled(job), ops

    @tool("conditional", inspect=assess)
    async def schedule(context: Context, action: Verb, when: str = "", text: str = "") -> Output:
        """add: later do the prompt `text`. remind: later post `text`. timezone: set the speaker's own to `text`.
        Others take a job id as `text`. `when`, in their zone: "in 20m", "Friday 5pm", "2027-01-31 09:00", "every 2h"
        or cron, then an optional zone. Tell them the time set."""
        try:
            if action == "timezone":
                answer, ops = await set_zone(app, context.person, text.strip())
                answer = f"For {escape(context.person.label)}: {answer}"
            elif kind := _KINDS.get(action):
                answer, ops = await add_for_model(context, when, text, kind)
            else:
                answer, ops = await manage(context.session, context.person, action, text.strip())
        except (ScheduleError, UnclearZone) as error:
            raise ToolError(str(error)) from None
        return Output(unescape(answer), ops=ops)

    app.hooks.tools.add(schedule)

    async def add_for_person(call: Invocation) -> Answer:
        session, person = call.session, call.person
        new = _NEW.fullmatch(call.text.strip())
        if not (new and (parts := split_request(new[2], partial(jobs.when, person=person)))):
            return Answer(_USAGE)
        kind, provisional = _KINDS[(new[1] or "").lower()], await question.is_unsettled(person, session)
        job, ops = await add_job(app, session, person, *parts, kind, provisional=provisional)
        answer = "" if _asks_an_owner(ops) else scheduled(job)  # A card says that it asks, and then the outcome.
        if job.provisional_since and (asking := await question.ask(person, session)):
            text, noting = asking
            return Answer(f"{answer}\n\n{text.markdown}".strip(), [*ops, *noting], text.buttons, takes_words=True)
        return Answer(answer, ops, takes_words=True)

    @app.commands.add("schedule", "List jobs, or schedule one", "[WHEN: TEXT]")
    async def command(call: Invocation) -> Answer:
        verb, _, rest = call.text.strip().partition(" ")
        verb = verb.lower() or "list"
        try:
            if verb not in ("list", *get_args(Change)):
                return await add_for_person(call)
            answer, ops = await manage(call.session, call.person, verb, rest.strip())
        except (ScheduleError, ToolError) as error:
            return Answer(escape(clip(_refusal(error, call.person), 500)))
        if verb == "list" and not await jobs.listed(call.session.instance):
            answer += f"\n\n{_USAGE}"
        return Answer("" if _asks_an_owner(ops) else answer, ops)


def _refusal(error: Exception, person: Person) -> str:
    """A time may seem past only because the person's zone is unknown."""
    in_doubt = isinstance(error, PastTime) and not person.zone
    return f"{error} In another time zone? Set it first, like /timezone Berlin." if in_doubt else str(error)


def _asks_an_owner(ops: list[Op]) -> bool:
    return any(isinstance(op, Ingest) and isinstance(op.input, Ask) and op.input.turn.driver == START_JOB for op in ops)
