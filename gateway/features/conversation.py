"""Connects the loop to a model through the prompt and the window: /reload, /compress and /usage."""

import asyncio
import time

from ...core.clock.zone import local_time
from ...core.context import instructions
from ...core.context.prompt import outdate
from ...core.context.request import build_request
from ...core.context.window import Window
from ...core.contracts.journal import Mark, Notice, Reply, Said, Summary
from ...core.contracts.turns import Turn
from ...core.contracts.usage import Usage
from ...core.loop.advance import load
from ...core.loop.drivers import ModelDriver, step_before_model
from ...core.loop.engine import LoopStep, Run
from ...core.loop.journals import entries
from ...core.providers.usage import total
from ...core.text.markup import clip, code, escape
from ..daemon.app import App
from ..inbound.commands import Answer, Invocation

_TIME_TOLD, _TIME_STALE = "time told", 3600.0
_MAX_FOCUS = 1000
_SESSIONS_SEARCHED = 2000


def install(app: App) -> None:
    window = Window(app.models, app.prompt, app.settings.context, app.home, app.drafts)

    async def compress_within_limits(run: Run) -> LoopStep:
        return await step_before_model(run) or await window.compress(run)

    app.hooks.drivers.add("model", ModelDriver(window))
    app.hooks.drivers.add("compress", compress_within_limits)
    app.hooks.before_model.add(_tell_the_time)

    async def identity(run: Run) -> str:
        return await asyncio.to_thread(instructions.identity, run.agent.dir, run.workspace, app.sandbox.private)

    async def guidance(_: Run) -> str:
        return instructions.GUIDANCE

    async def project(run: Run) -> str:
        where = (run.agent.dir, run.workspace, app.sandbox.private)
        return await asyncio.to_thread(instructions.project, *where, with_personal=instructions.is_owners_alone(run))

    async def metadata(run: Run) -> str:
        model, address = app.models.named(app.models.name_in(run)), run.session.address
        facts = {
            "Workspace": run.workspace,
            "Platform": f"{address.platform} ({'private' if address.private else 'group'})" if address else "API",
            "Model": model.name,
            "Provider": model.provider_name,
        }
        return "\n".join(f"{name}: {value}" for name, value in facts.items() if value)

    app.hooks.prompt_layers.add("identity", identity)
    app.hooks.prompt_layers.add("guidance", guidance)
    app.hooks.prompt_layers.add("project", project)
    app.hooks.prompt_layers.add("metadata", metadata)
    app.prompt.idle = app.settings.context.refresh_after

    @app.commands.add("reload", "Read the instructions, memory and skills again")
    async def reload(call: Invocation) -> Answer:
        return Answer("Reloaded the instructions, memory and skills.", [outdate(call.session.id)])

    @app.commands.add("compress", "Summarise the conversation so far, to make room", "[FOCUS]")
    async def compress(call: Invocation) -> Answer:
        if len(call.text) > _MAX_FOCUS:
            return Answer(f"The focus is over the limit of {_MAX_FOCUS:,} characters.")
        return Answer(ops=[call.ask(Turn(call.person, driver="compress", focus=call.text))])

    @app.commands.add("usage", "Show this session's tokens, cache hits and cost")
    async def usage(call: Invocation) -> Answer:
        near = await app.store.sessions(instance=call.session.instance, limit=_SESSIONS_SEARCHED)
        own = await _usages(app, call.session.id)
        children = [used for s in near if s.root == call.session.id for used in await _usages(app, s.id)]
        run = await load(app.engine, call.session.id)
        if run is None or not (own or children):
            return Answer("This session has used no tokens yet.")
        lines = [f"**This session:** {_line(own + children)}"]
        if children:
            lines.append(f"**Of that, tasks and reviews:** {_line(children)}")
        model, chosen = await app.models.of(run), app.models.name_in(run)
        if run.state.snapshot and not run.state.calls:
            budget = window.budget(run, model, build_request(run.state, run.session.id, run.workspace))
            taken, whole = budget.fixed + budget.used, model.context_window
            name = code(clip(model.label, 100))
            lines.append(f"**Context:** about {taken:,} of {whole:,} tokens ({taken / whole:.0%}) on {name}.")
        source, price = await app.models.window_source(chosen), await app.models.price_in_words(chosen)
        lines.append(f"**Model:** {escape(f'Its window is {source}. {price}'.strip())}")
        return Answer("\n\n".join(lines))


async def _tell_the_time(run: Run) -> LoopStep | None:
    """The model knows the time from the latest message, which is long past when a turn goes on after a long wait."""
    state, now = run.state, time.time()
    said = next((entry for _, entry in reversed(state.history) if isinstance(entry, Said)), state.summary)
    told = (said.at if said else now, state.marks.get(_TIME_TOLD, 0.0))
    if run.turn.driver != "model" or any(abs(now - at) < _TIME_STALE for at in told):
        return None
    zone = run.engine.zone_of(await run.engine.directory.current(run.turn.person))
    return LoopStep([Notice(f"It is now {local_time(now, zone)}."), Mark(_TIME_TOLD, now)])


async def _usages(app: App, session_id: str) -> list[Usage]:
    return [
        entry.usage
        async for _, entry in entries(app.store, session_id)
        if isinstance(entry, Reply) or (isinstance(entry, Summary) and entry.usage.input)
    ]


def _line(usages: list[Usage]) -> str:
    used, priced = total(usages), sum(usage.cost is not None for usage in usages)
    hits = used.cached / used.input if used.input else 0
    cost = "Cost unknown: no price is set for the model." if used.cost is None else f"Cost ${used.cost:,.4f}."
    if 0 < priced < len(usages):
        cost = f"{cost[:-1]}, for the {priced} with a known price."
    return (
        f"{len(usages):,} model call{'' if len(usages) == 1 else 's'}, {used.input:,} tokens in "
        f"({used.cached:,} cached, {hits:.0%}) and {used.output:,} out. {cost}"
    )
