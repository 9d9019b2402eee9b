"""Skills: their index in the prompt, their tools and commands, /skills and /learn."""

import asyncio
import json
from functools import partial

from ....core.contracts.inbox import Ask
from ....core.contracts.journal import Notice, Said
from ....core.contracts.sessions import Session
from ....core.contracts.tools import Tool, ToolError
from ....core.contracts.turns import Turn
from ....core.loop.drivers import direct
from ....core.loop.engine import Run
from ....core.policy.own_words import own_lines
from ....core.skills.library import Library
from ....core.skills.spellings import commands_for
from ....core.skills.tools import skill_tools
from ....core.text.markup import code, escape
from ...daemon.app import App
from ...inbound.commands import Answer, Command, Invocation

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
        turn, arguments = Turn(call.person), "\n".join(own_lines(call.text))
        try:
            request = await asyncio.to_thread(library.ask, call.session, turn, name, call.text, arguments)
        except ToolError as error:
            return Answer(escape(str(error)))
        return Answer(request=request)

    async def commands(session: Session) -> list[Command]:
        skills = (await asyncio.to_thread(library.skills, session)).values()
        spellings = commands_for(skills, app.commands.commands).items()
        return [Command(spelt, s.description, partial(start, s.name), s.hint or "[REQUEST]") for spelt, s in spellings]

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
                return Answer(await asyncio.to_thread(_listed, app, library, call.session))
        return Answer("Use `/skills`, or `/skills promote NAME`.")

    @app.commands.add("learn", "Turn this conversation into a skill", "[WHAT]")
    async def learn(call: Invocation) -> Answer:
        agent = app.engine.agents.get(call.session.agent)
        if not (agent and agent.memory and agent.offers(manage.name)):
            return Answer("This agent is set up not to learn skills.")
        said = Said(call.person, call.text or "Learn from this conversation.")
        return Answer(request=Ask(Turn(call.person), (Notice(_LEARN), said)))


def _listed(app: App, library: Library, session: Session) -> str:
    lines, skills, learned = [], library.skills(session), app.home / "instances"
    commands = commands_for(skills.values(), app.commands.commands)
    for skill in sorted(skills.values(), key=lambda skill: skill.name):
        wanted = dict.fromkeys((skill.name, f"skill-{skill.name}", skill.trigger))
        free = [name for name in wanted if commands.get(name) is skill]
        names = ", ".join(code(f"/{name} {skill.hint}".strip()) for name in free)
        own = " (learned here)" if skill.folder.is_relative_to(learned) else ""
        description = escape(" ".join(skill.description.split()))
        lines.append(f"- {names or f'{code(skill.name)} (ask for it by name)'}{own}: {description}")
    return "\n".join(["Start one with its command and your request. /learn makes a new one.\n", *lines])
