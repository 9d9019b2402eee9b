"""The commands that every chat needs: /help, /new, /stop, /status, /whoami and /failed."""

from ...core.contracts.inbox import Stop
from ...core.contracts.outgoing import Button
from ...core.contracts.sessions import Session
from ...core.contracts.store import Ingest, Op, Send, Sending, Sent
from ...core.contracts.tools import ToolError
from ...core.drafts.drafts import DRIVER
from ...core.loop.advance import load
from ...core.loop.endings import describe
from ...core.loop.engine import Run
from ...core.loop.inputs import stops
from ...core.store.unreadable import Unreadable
from ...core.text.markup import clip, code, escape
from ..daemon.app import App
from ..inbound.commands import Answer, Invocation, busy_for_another, leave
from ..inbound.intake import IGNORED
from .incidents.in_chats import work_told_in

_FAILED_LISTED = 100
_APPS_LISTED = 10
_DRAFT_IS_KEPT = "The draft is kept: /draft apply asks about it, and /draft discard drops it."


def install(app: App) -> None:
    command = app.commands.add

    @command("start", "Greet", listed=False)
    @command("help", "List the commands")
    async def help_(call: Invocation) -> Answer:
        usable = [
            c for c in app.commands.commands.values() if c.listed and (call.person.role == "owner" or not c.owners_only)
        ]
        lines = [f"- /{c.name}{f' {escape(c.usage)}' if c.usage else ''}: {c.description}" for c in usable]
        return Answer("\n".join(["Write to me, and I'll ask before doing anything risky.\n", *lines]))

    @command("new", "Start a new session")
    async def new(call: Invocation) -> Answer:
        text = "Started a new session." + await draft_left_behind(app, call.session)
        return await leave(app.engine, call, text, app.router.switch(call.session))

    @command("stop", "Stop the work in progress, and cancel its cards and questions")
    async def stop(call: Invocation) -> Answer:
        told_here = await work_told_in(app, call.address)
        # In a chat with no threads, someone who stops the chat's own work doesn't mean a job's or a webhook's too.
        if told_here and await _is_at_work(app, call.session):
            told_here = [work for work in told_here if work.has_own_thread]
        allowed = [work for work in told_here if stops(call.person, work.turn)]
        elsewhere = [Ingest(session, Stop(call.person)) for work in allowed for session in work.sessions]
        others = await busy_for_another(app.engine, call) or allowed != told_here
        text = "Stopped your own work. Only an owner can stop someone else's." if others else "Stopped."
        if not others and await has_draft(app, call.session):
            text += f" {_DRAFT_IS_KEPT}"
        if await _is_writing_in_console(app, call.session):  # The session answers, so that its reply so far is first.
            return Answer(ops=[Ingest(call.session.id, Stop(call.person, answer=text)), *elsewhere])
        return Answer(text, [Ingest(call.session.id, Stop(call.person)), *elsewhere])

    async def tell_of_draft(run: Run, stop: Stop) -> list[Op]:
        """A stopped turn raises no card for its draft. `/stop` says so in its own answer."""
        if not (stop.only_turn and (run.tally.calls or run.state.calls) and await has_draft(app, run.session)):
            return []
        return run.say(_DRAFT_IS_KEPT)

    app.hooks.on_turn_stop.add(tell_of_draft)

    @command("status", "Show what this session is doing")
    async def status(call: Invocation) -> Answer:
        run = await load(app.engine, call.session.id)
        doing = "Idle."
        if run and run.state.parked and run.turn.driver == DRIVER:
            doing = "Waiting for a card to be decided."
        elif run and run.state.tally:
            running = run.state.next_call
            doing = (
                "Waiting" if run.state.parked else f"Running {code(describe(running.call))}" if running else "Thinking"
            )
            doing += f" for {escape(run.turn.person.label)}, after {run.tally.iterations} model calls."
        waiting = await app.cards.waiting(call.session.id)
        for work in await work_told_in(app, call.address):
            doing += f" The work of {escape(work.turn.label or 'this thread')} is not finished."
            waiting += work.cards
        cards = [f"- Card {c.short_id}: {code(describe(c.wait.call))}" for c in waiting]
        questions = [
            f"- Question {q.short_id}: {code(clip(q.text, 80))}"
            for q in await app.questions.waiting_in(call.address)
            if q.address and q.address.key == call.address.key
        ]
        where = f"Instance {code(call.session.instance)}, session {code(call.session.id)}."
        if await has_draft(app, call.session):
            doing += " The draft has changes that are not in the workspace yet: /draft shows them."
        return Answer("\n".join([doing, where, *cards, *questions]))

    @command("whoami", "Show your id and role")
    async def whoami(call: Invocation) -> Answer:
        topic = f", topic {code(call.address.thread)}" if call.address.thread else ""
        chat = "" if call.address.private else f" This chat is {code(call.address.room)}{topic}."
        role = "an owner" if call.person.role == "owner" else "a member"
        notes = await IGNORED.find(app.store, scope=call.address.room, limit=_APPS_LISTED)
        apps = [f"- {escape(note.sender)}: {escape(note.reason)}. {escape(note.fix)}" for note in notes.values()]
        heading = ["\nThe latest posts of apps that started no turn here:"] if apps else []
        return Answer("\n".join([f"You are {code(call.person.id)}, {role}.{chat}", *heading, *apps]))

    @command("failed", "List messages that could not be sent", "[retry]", owners_only=True)
    async def failed(call: Invocation) -> Answer:
        found = await app.store.failed_sends(_FAILED_LISTED + 1)
        rows = found[:_FAILED_LISTED]
        more = f"\nThese are the newest {len(rows)}. Once they are sent, /failed has the older ones." * (found != rows)
        if not rows:
            return Answer("No message has failed.")
        if call.text.strip().lower() == "retry":
            return Answer(
                f"Trying {len(rows)} again.{more}", [op for row in reversed(rows) for op in retry(row.send, row.parts)]
            )
        lines = [f"- {code(row.send.address.key)}: {escape(row.error)}" for row in rows]
        return Answer("\n".join([*lines, more]), buttons=(Button("Retry all", "/failed retry"),))


async def _is_at_work(app: App, session: Session) -> bool:
    """Whether the session has an open turn, or a card that outlived one."""
    try:
        run = await load(app.engine, session.id)
    except Unreadable:  # Such a session runs no turn.
        return False
    return bool(run and run.state.tally) or bool(await app.cards.waiting(session.id))


async def _is_writing_in_console(app: App, session: Session) -> bool:
    """Whether the model is writing a reply in the console's chat, where a reply that is stopped stays."""
    if not (session.address and session.address.platform == "web"):
        return False
    try:
        run = await load(app.engine, session.id)
    except Unreadable:
        return False
    return bool(run and run.state.busy and not run.state.calls and not run.turn.quiet)


async def has_draft(app: App, session: Session) -> bool:
    """Whether the session's draft has changes, as of its last finished step."""
    agent = app.engine.agents.get(session.agent)
    if agent is None:
        return False
    try:
        state = await app.drafts.draft_of(session, agent.workspace_of(session)).state()
    except (OSError, ToolError):  # A draft that can't be read must not keep anyone from stopping or leaving.
        return False
    return state.has_changes or state.has_uncommitted


async def draft_left_behind(app: App, session: Session) -> str:
    """A further sentence for someone who leaves a session whose draft has changes. Empty if it has none."""
    if not await has_draft(app, session):
        return ""
    way_back = code(f"/resume {session.id[:8]}")
    return f" The session that you left keeps its draft, which is not applied: {way_back}, and then /draft apply."


def retry(send: Send, parts: int) -> tuple[Sent, Send, Sending]:
    """Put a failed row at the end of its lane, without repeating the parts that went out."""
    return Sent(send.key), send, Sending(send.key, parts)
