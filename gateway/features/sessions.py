"""The commands that go back over a chat's history: /sessions, /resume, /retry and /export."""

import asyncio
from dataclasses import replace

from ...core.clock.zone import local_time
from ...core.contracts.ids import new_id
from ...core.contracts.journal import Began, Direct, Entry, Mark, Notice, Reply, Said, Stamped
from ...core.contracts.outgoing import Button, File
from ...core.contracts.sessions import Session, is_conversation
from ...core.contracts.store import Send
from ...core.contracts.turns import Turn
from ...core.loop.advance import load
from ...core.loop.journals import entries
from ...core.loop.state import WITHDRAW
from ...core.sandbox import nofollow
from ...core.text.markup import clip, code, escape
from ..daemon.app import App
from ..data.transcript import Format, export
from ..inbound.commands import Answer, Invocation, leave
from .basics import draft_left_behind, has_draft

_SEARCHED = 5000
_PAGE = 10
_BUTTONS = 5
_FORMATS: dict[str, Format] = {"": "md", "md": "md", "markdown": "md", "json": "json"}
_TRANSCRIBED = "[Voice note, transcribed]"
_AGAIN = "The person asks you to try this again. What you already did stays done, so check before repeating it."


def install(app: App) -> None:
    command = app.commands.add

    async def here(call: Invocation) -> list[Session]:
        """Only this place's own conversations, latest first: another chat's history is never offered."""
        found = await app.store.sessions(instance=call.session.instance, address=call.session.address, limit=_SEARCHED)
        return [session for session in found if is_conversation(session) and session.address == call.session.address]

    @command("sessions", "List this chat's sessions", "[PAGE]")
    async def sessions(call: Invocation) -> Answer:
        page = max(int(call.text), 1) if call.text.isdecimal() and len(call.text) < 5 else 1
        found = await here(call)
        lines, buttons = [], []
        for session in found[(page - 1) * _PAGE :][:_PAGE]:
            title, current = await _title(app, session), session.id == call.session.id
            when = escape(local_time(session.updated, app.engine.zone_of(call.person)))
            lines.append(f"- {code(session.id[:8])} {when}: {escape(title)}{' **(current)**' if current else ''}")
            if not current:
                buttons.append(Button(clip(title, 30), f"/resume {session.id}"))
        if not lines:
            return Answer("There are no more sessions." if found else "This chat has no sessions yet.")
        more = f" /sessions {page + 1} lists older ones." if len(found) > page * _PAGE else ""
        return Answer("\n".join([*lines, f"\n/resume ID goes back to one.{more}"]), buttons=tuple(buttons[:_BUTTONS]))

    @command("resume", "Go back to an earlier session", "[ID]")
    async def resume(call: Invocation) -> Answer:
        wanted = call.text.strip("` ").lower()
        found = [s for s in await here(call) if (s.id.startswith(wanted) if wanted else s.id != call.session.id)]
        if not found:
            return Answer("This chat has no such session. /sessions lists them.")
        if wanted and len(found) > 1:
            return Answer("Several sessions start like that. Give more of the id.")
        if found[0].id == call.session.id:
            return Answer("That is the current session.")
        text = f"Resumed {code(found[0].id[:8])}: {escape(await _title(app, found[0]))}"
        remarks = " It has a draft that is not applied: /draft shows it." if await has_draft(app, found[0]) else ""
        remarks += await draft_left_behind(app, call.session)
        text = f"{text}\n\n{remarks.strip()}".strip()
        return await leave(app.engine, call, text, app.router.switch(call.session, found[0].id))

    @command("retry", "Answer your last message again")
    async def retry(call: Invocation) -> Answer:
        run = await load(app.engine, call.session.id)
        if run and run.state.busy:
            return Answer("I'm still working. /stop ends that first.")
        turn, journal = await _last_request(app, call.session, run.state.began if run else 0)
        if turn is None or turn.person.id != call.person.id:
            return Answer("The last message here isn't yours to retry." if turn else "There is nothing to retry.")
        said = [replace(entry, at=Stamped().at) for _, entry in journal if isinstance(entry, Said)]
        if any(file.voice for entry in said for file in entry.attachments):  # They will be transcribed again.
            said = [entry for entry in said if not entry.text.startswith(_TRANSCRIBED)]
        # An answer that is only words is taken back. One that acted stays, since the model must know what it did.
        acted = any(isinstance(e, Direct) or (isinstance(e, Reply) and e.calls) for _, e in journal)
        words = [seq for seq, entry in journal if isinstance(entry, Said | Reply)]
        first = Notice(_AGAIN) if acted else Mark(WITHDRAW, words)
        return Answer(ops=[call.ask(replace(turn, id=new_id(), person=call.person, ticket=""), first, *said)])

    @command("export", "Send this session as a file", "[md|json]")
    async def export_(call: Invocation) -> Answer:
        if not (form := _FORMATS.get(call.text.strip().lower())):
            return Answer("Write `/export` for Markdown, or `/export json`.")
        if not await app.store.journal(call.session.id, 0, 1):
            return Answer("This session is empty.")
        transcript = await export(app.store, call.session, form, app.engine.zone_of(call.person))
        data = app.engine.secrets.text(transcript).encode()
        link = app.links.get(call.address.platform)
        if link and len(data) > link.channel.limits.file_out:
            return Answer(f"It is too large to send here. Use {code(f'sayso sessions export {call.session.id}')}.")
        copy = app.home / "outgoing" / new_id()
        copy.parent.mkdir(0o700, exist_ok=True)
        await asyncio.to_thread(nofollow.write, copy.resolve(), data)
        return Answer(ops=[Send(call.address, File(str(copy), f"session-{call.session.id[:8]}.{form}"))])


async def _title(app: App, session: Session) -> str:
    if session.title:
        return session.title
    opening = await app.store.journal(session.id, 0, 20)
    return next((clip(e.text, 60) for _, e in opening if isinstance(e, Said) and e.text.strip()), "(empty)")


async def _last_request(app: App, session: Session, near: int) -> tuple[Turn | None, list[tuple[int, Entry]]]:
    """The latest turn in which someone spoke, and its entries. It is looked for from `near` first."""
    last: tuple[Turn | None, list[tuple[int, Entry]]] = (None, [])
    current = last
    async for seq, entry in entries(app.store, session.id, near):
        if isinstance(entry, Began):
            current = (entry.turn, [])
        elif isinstance(entry, Said) and current[0] and not current[0].quiet and not current[0].report_to:
            last = current
        current[1].append((seq, entry))
    return last if last[0] or not near else await _last_request(app, session, 0)
