"""Memory: its files in the prompt, the `memory` tool, /memory and /forget, and telling a chat what was learned."""

import asyncio
from functools import partial

from ....core.contracts.journal import Result
from ....core.contracts.outgoing import Text
from ....core.contracts.people import Address
from ....core.contracts.sessions import Session, is_conversation
from ....core.contracts.store import Op, Send
from ....core.contracts.tools import Tool, ToolError
from ....core.contracts.turns import Turn
from ....core.loop.engine import LoopStep, Run
from ....core.memory.memory_tool import memory_tool
from ....core.memory.notes import TITLES, Memory, Notes
from ....core.memory.outside_text import note_exposure, note_traffic
from ....core.text.invisible import visible
from ....core.text.markup import escape, fence
from ...daemon.app import App
from ...data.erasing import ALL
from ...inbound.commands import Answer, Invocation
from ...inbound.confirming import confirming
from ...sdk.chats import session_in
from .forgetting import WIPE, Forgetting


def install(app: App) -> None:
    files = Memory(app.home, app.settings.memory, app.people, app.people.aliases)
    tool = memory_tool(app.engine, files, partial(_tell, app))

    async def tools(run: Run) -> list[Tool]:
        return [tool] if run.agent.memory else []

    async def layer(run: Run) -> str:
        return await asyncio.to_thread(files.prompt, run.session) if run.agent.memory else ""

    app.hooks.tool_sources.add(tools)
    app.hooks.on_step.add(note_exposure, partial(_tell_of_skills, app))
    app.hooks.on_traffic.add(partial(note_traffic, app.store))
    app.hooks.prompt_layers.add("memory", layer)

    @app.commands.add("memory", "Show what I remember here")
    async def memory(call: Invocation) -> Answer:
        visible = files.notes(call.session, call.person)
        shown = [await asyncio.to_thread(_shown, TITLES[target], notes) for target, notes in visible.items()]
        return Answer("\n\n".join(shown))

    forgetting = Forgetting(app, files)
    app.hooks.alarms.add(WIPE, forgetting.wipe)
    forget = confirming(app.store, "forget", forgetting.plan)
    usage = "[TEXT|memory|user|history|all]"
    app.commands.add("forget", "Erase a note, all notes, or this chat's history", usage)(forget)


def _shown(title: str, notes: Notes) -> str:
    try:
        text = notes.read()
    except ToolError as error:
        return f"**{title}**: {escape(str(error))}"
    return f"**{title}** ({len(text):,} of {notes.cap:,} characters)\n{fence(text)}" if text else f"**{title}**: none."


async def _tell(app: App, session: Session, turn: Turn, change: str, only_here: bool = False) -> list[Op]:
    """Even a quiet turn, such as a task's, a job's or a review's, says what it has put in later prompts."""
    address = session.address if only_here else await _chat_of_instance(app, session)
    through = f"\n\nThrough {escape(turn.label)}. /memory shows my notes, and /skills my skills." if turn.label else ""
    return [Send(address, Text(f"🧠 {escape(visible(change))}{through}"))] if address else []


async def _chat_of_instance(app: App, session: Session) -> Address | None:
    """A request over HTTP has no chat, and a job may answer in one that has no right to the instance's notes."""
    if session.address and (await session_in(app.router, session.address)).instance_id == session.instance_id:
        return session.address
    others = await app.store.sessions(instance=session.instance, limit=ALL)
    return next((other.address for other in others if other.address and is_conversation(other)), session.address)


async def _tell_of_skills(app: App, run: Run, step: LoopStep) -> list[Op]:
    """Tells of a change to a skill that no card in this chat has shown, as when approvals are off."""
    for result in (entry for entry in step.entries if isinstance(entry, Result) and entry.status == "ok"):
        open_call = run.state.calls.get(result.call_id)
        if open_call and open_call.call.name == "skill_manage" and not (open_call.card_id and run.session.address):
            return await _tell(app, run.session, run.turn, result.content)
    return []
