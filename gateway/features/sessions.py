"""The commands that go back over a chat's history: /sessions, /resume, /retry and /export."""

import asyncio
from collections.abc import Sequence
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
from ...core.loop.titles import opening_of
from ...core.sandbox import nofollow
from ...core.store.terms import MAX_QUERY
from ...core.text.markup import clip, code, escape
from ..daemon.app import App
from ..data.transcript import Format, export
from ..inbound.commands import Answer, Invocation, leave
from .basics import draft_left_behind, has_draft

_SEARCHED = 5000
_HITS = 200
"""How many of an instance's messages a search looks at."""
_PAGE = 10
_BUTTONS = 5
_FORMATS: dict[str, Format] = {"": "md", "md": "md", "markdown": "md", "json": "json"}
_EMPTY = "(empty)"
_TRANSCRIBED = "[Voice note, transcribed]"
_AGAIN = "The person asks you to try this again. What you already did stays done, so check before repeating it."


def install(app: App) -> None:
    command = app.commands.add

    async def here(call: Invocation) -> list[Session]:
        """Only this place's own conversations, latest first: another chat's history is never offered."""
        found = await app.store.sessions(instance=call.session.instance, address=call.session.address, limit=_SEARCHED)
        return [session for session in found if is_conversation(session) and session.address == call.session.address]

    @command("sessions", "List or search this chat's sessions", "[PAGE|WORDS]")
    async def sessions(call: Invocation) -> Answer:
        if call.text and not (call.text.isdecimal() and len(call.text) < 4):
            return await _search(app, call, await here(call))
        page, found = max(int(call.text or 1), 1), await here(call)
        shown = found[(page - 1) * _PAGE :][:_PAGE]
        if not shown:
            return Answer("There are no more sessions." if found else "This chat has no sessions yet.")
        more = f" /sessions {page + 1} lists older ones." if len(found) > page * _PAGE else ""
        return await _listing(app, call, shown, more)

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
        title = (await opening_of(app.store, found[0])).title or _EMPTY
        text = f"Resumed {code(found[0].id[:8])}: {escape(title)}"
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


async def _search(app: App, call: Invocation, own: Sequence[Session]) -> Answer:
    """Those of the chat's own sessions in which the words were written, the best match first."""
    if len(call.text) > MAX_QUERY:
        return Answer(f"That is over the limit of {MAX_QUERY} characters for a search.")
    by_id = {session.id: session for session in own}
    hits = await app.store.search(call.session.instance, call.text, _HITS)
    found = [by_id[session_id] for session_id in dict.fromkeys(hit.session for hit in hits) if session_id in by_id]
    if not found:
        return Answer("No session of this chat has those words.")
    more = f" These are the {_PAGE} that match best." if len(found) > _PAGE else ""
    return await _listing(app, call, found[:_PAGE], more)


async def _listing(app: App, call: Invocation, shown: Sequence[Session], more: str) -> Answer:
    """A line for each session. In a group, it names who began it."""
    lines, buttons = [], []
    for session in shown:
        opening, is_current = await opening_of(app.store, session), session.id == call.session.id
        title, about = opening.title or _EMPTY, local_time(session.updated, app.engine.zone_of(call.person))
        if opening.person and not call.address.private:
            about += f", {clip(opening.person.name or opening.person.id, 40)}"
        lines.append(f"- {code(session.id[:8])} {escape(f'{about}: {title}')}{' **(current)**' if is_current else ''}")
        if not is_current:
            buttons.append(Button(clip(title, 30), f"/resume {session.id}"))
    return Answer("\n".join([*lines, f"\n/resume ID goes back to one.{more}"]), buttons=tuple(buttons[:_BUTTONS]))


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
