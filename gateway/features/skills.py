"""Skills: their index in the prompt, their tools and commands, /skills and /learn."""

import asyncio
import json
from functools import partial

from ...core.contracts.inbox import Ask
from ...core.contracts.journal import Notice, Said
from ...core.contracts.sessions import Session
from ...core.contracts.tools import Tool, ToolError
from ...core.contracts.turns import Turn
from ...core.loop.drivers import direct
from ...core.loop.engine import Run
from ...core.skills.library import Library
from ...core.skills.tools import skill_tools
from ...core.text.markup import code, escape
from ..daemon.app import App
from ..inbound.commands import Answer, Command, Invocation

_LEARN = """\
Distil this conversation into a skill, and save it with skill_manage. If a listed skill covers the subject, \
read it and patch it instead. Write for a reader who wasn't here: a description that says when to use it, \
then the steps that worked with their exact commands, the pitfalls met, and how to check the result. \
Leave out dead ends, secrets and personal details. If there is nothing to reuse, say so and save nothing."""


def install(app: App) -> None:
    library = Library(app.home, app.engine.agents)
    view, manage, promote = skill_tools(library)
    app.hooks.tools.add(view, promote)

    async def learning(run: Run) -> list[Tool]:
        return [manage] if run.agent.memory else []

    async def index(run: Run) -> str:
        return await asyncio.to_thread(library.index, run.session) if view.name in await run.tools() else ""

    async def start(name: str, call: Invocation) -> Answer:
        try:
            return Answer(request=library.ask(call.session, Turn(call.person), name, call.text))
        except ToolError as error:
            return Answer(escape(str(error)))

    async def commands(session: Session) -> list[Command]:
        skills = list((await asyncio.to_thread(library.skills, session)).values())
        skills.reverse()  # Of two with one command, the last counts.
        # Telegram's commands can't hold a hyphen.
        spellings = [(s, spelt.replace("-", "_")) for s in skills for spelt in (s.trigger, s.name)]
        spellings += [(s, s.trigger) for s in skills] + [(s, s.name) for s in skills]
        return [Command(spelt, s.description, partial(start, s.name), "[REQUEST]") for s, spelt in spellings if spelt]

    app.hooks.tool_sources.add(learning)
    app.hooks.prompt_layers.add("skills", index)
    app.hooks.readable_folders.add(lambda context: library.readable(context.session))
    app.commands.sources.append(commands)

    @app.commands.add("skills", "List the skills, or share a learned one with every chat", "[promote NAME]")
    async def skills(call: Invocation) -> Answer:
        match call.text.lower().split():
            case ["promote", name]:
                turn = Turn(call.person, driver="call")
                return Answer(ops=[call.ask(turn, direct(promote.name, json.dumps({"name": name})))])
            case [] | ["list"]:
                return Answer(_listed(app, library, call.session))
        return Answer("Use `/skills`, or `/skills promote NAME`.")

    @app.commands.add("learn", "Turn this conversation into a skill", "[WHAT]")
    async def learn(call: Invocation) -> Answer:
        agent = app.engine.agents.get(call.session.agent)
        if not (agent and agent.memory and agent.offers(manage.name)):
            return Answer("This agent is set up not to learn skills.")
        said = Said(call.person, call.text or "Learn from this conversation.")
        return Answer(request=Ask(Turn(call.person), (Notice(_LEARN), said)))


def _listed(app: App, library: Library, session: Session) -> str:
    lines, learned = [], library.places(session).get("learned")
    for skill in sorted(library.skills(session).values(), key=lambda skill: skill.name):
        free = [
            name for name in dict.fromkeys((skill.name, skill.trigger)) if name and name not in app.commands.commands
        ]
        names = ", ".join(code(f"/{name}") for name in free) or f"{code(skill.name)} (ask for it by name)"
        own = " (learned here)" if learned and skill.folder.is_relative_to(learned) else ""
        lines.append(f"- {names}{own}: {escape(' '.join(skill.description.split()))}")
    return "\n".join(["Start one with its command and your request. /learn makes a new one.\n", *lines])
