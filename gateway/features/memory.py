"""Memory: its files in the prompt, the `memory` tool, /memory and /forget."""

import asyncio
from dataclasses import replace

from core.contracts.outgoing import Button
from core.contracts.store import Erase, Op
from core.contracts.tools import Tool, ToolError
from core.engine import Run
from core.loop import load
from core.markup import escape, fence
from core.memory.memory_tool import memory_tool
from core.memory.notes import Memory, Notes, holding
from core.memory.review import pass_over
from core.prompt import outdate
from gateway.app import App
from gateway.commands import Answer, Invocation

_TITLES = {"memory": "Notes on this chat", "user": "Notes on you"}
_BUTTONS = {"memory": "Notes on this chat", "user": "Notes on me", "history": "Conversations", "all": "Everything"}


def install(app: App) -> None:
    files = Memory(app.home / "memories", app.settings.memory, app.people, app.people.aliases)
    tool = memory_tool(files)

    async def tools(run: Run) -> list[Tool]:
        return [tool] if run.agent.memory else []

    async def layer(run: Run) -> str:
        return files.prompt(run.session) if run.agent.memory else ""

    app.engine.tool_sources.append(tools)
    app.prompt.layers["memory"] = layer

    @app.commands.add("memory", "Show what I remember here")
    async def memory(call: Invocation) -> Answer:
        shown = (_shown(_TITLES[target], notes) for target, notes in files.notes(call.session, call.person).items())
        return Answer("\n\n".join(shown))

    @app.commands.add("forget", "Erase a note, all notes, or this chat's history", "[TEXT|memory|user|history|all]")
    async def forget(call: Invocation) -> Answer:
        visible, what = files.notes(call.session, call.person), call.text.strip()
        if not what:
            offered = [target for target in _BUTTONS if target != "user" or target in visible]
            return Answer(
                "What shall I erase? This can't be undone. `/forget TEXT` erases only the notes that hold that text.",
                buttons=tuple(Button(_BUTTONS[target], f"/forget {target}", "danger") for target in offered),
            )
        try:
            if what.lower() in _BUTTONS:
                answer = await _erase(app, call, visible, what.lower())
            else:
                answer = await asyncio.to_thread(_forget_lines, visible, what)
        except (ToolError, OSError) as error:
            return Answer(f"I couldn't erase it: {escape(str(error))}")
        return replace(answer, ops=[*answer.ops, *await pass_over(app.store, call.session.instance)])


def _shown(title: str, notes: Notes) -> str:
    try:
        text = notes.read()
    except ToolError as error:
        return f"**{title}**: {escape(str(error))}"
    return f"**{title}** ({len(text):,} of {notes.cap:,} characters)\n{fence(text)}" if text else f"**{title}**: none."


def _forget_lines(visible: dict[str, Notes], text: str) -> Answer:
    gone: list[str] = []

    def edit(lines: list[str]) -> list[str]:
        gone.extend(holding(lines, text))
        return [line for line in lines if line not in gone]

    for notes in visible.values():
        notes.change(edit)
    if not gone:
        return Answer("No note holds that text. /memory shows them.")
    ops = [outdate(scope) for notes in visible.values() for scope in notes.readers]
    return Answer("Forgot:\n" + fence("\n".join(gone)), ops)


async def _erase(app: App, call: Invocation, visible: dict[str, Notes], what: str) -> Answer:
    if what == "user" and what not in visible:
        return Answer("Your own notes can be seen and erased only in your DM with me.")
    own_chat = call.address.private and call.session.instance_id == call.address.room
    if what != "user" and not own_chat and call.person.role != "owner":
        return Answer("Others share this chat's notes and history, so only an owner can erase all of them.")
    told: list[str] = []
    ops: list[Op] = []
    for target, notes in visible.items():
        if what in (target, "all"):
            notes.erase()
            told.append(f"{_TITLES[target]}: erased.")
            ops += map(outdate, notes.readers)
    if what in ("history", "all"):
        erased, kept = await _erasable(app, call)
        ops += map(Erase, erased)
        told.append("This chat's conversations: erased.")
        if kept:
            told[-1] = f"This chat's conversations: erased, except {kept} with work under way. /stop it and try again."
    return Answer("\n\n".join(told), ops)


async def _erasable(app: App, call: Invocation) -> tuple[list[str], int]:
    """This chat's sessions that are at rest, and how many aren't. One whose task is at work isn't."""
    families: dict[str, list[str]] = {}
    working = set()
    for session in await app.store.sessions(instance=call.session.instance, limit=1_000_000):
        if session.address and session.address.room == call.address.room:
            run = await load(app.engine, session.id)
            if (run and run.state.tally) or await app.store.inbox(session.id) or await app.cards.waiting(session.id):
                working.add(session.root or session.id)
            families.setdefault(session.root or session.id, []).append(session.id)
    return [member for root, family in families.items() if root not in working for member in family], len(working)
