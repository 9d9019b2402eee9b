"""`/model`, and telling a chat when a fallback answers, and the owners when a model needs another setting."""

import hashlib
import time
from collections.abc import Iterable
from functools import partial

from ...core.contracts.ids import new_id
from ...core.contracts.inbox import Note
from ...core.contracts.journal import Mark, Reply
from ...core.contracts.models import ADVICE
from ...core.contracts.outgoing import MAX_BUTTON_DATA, Button, Text
from ...core.contracts.store import Ingest, Op, Send
from ...core.loop.advance import load
from ...core.loop.engine import LoopStep, Run
from ...core.providers.fallback import NOTICE
from ...core.providers.registry import DEFAULT, MARK
from ...core.store.table import Table
from ...core.text.markup import code, escape
from ..daemon.app import App
from ..inbound.commands import Answer, Invocation

MAX_NAME = 200
_BUTTONS = 20
_ANNOUNCE_AGAIN, _ADVISE_AGAIN = 3600.0, 86400.0

ANNOUNCED = Table(
    "fallback_announced", float, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""When a chat was last told that a model stands in, or given advice on one, by address and model."""


def install(app: App) -> None:
    app.hooks.on_step.add(_announce)
    app.hooks.on_step.add(partial(_advise, app))

    @app.commands.add("model", "Show or switch this session's model", "[name]")
    async def model(call: Invocation) -> Answer:
        run = await load(app.engine, call.session.id)
        agent = app.engine.agents.get(call.session.agent)
        usual = (agent and agent.model) or DEFAULT
        name = call.text.strip()
        name = next((known for known in app.models.offered() if known.lower() == name.lower()), name)
        if name and (name.lower() != "list" or name in app.models.offered()):
            return _switch(app, call, name, usual)
        return await _show(app, call, (run and run.state.marks.get(MARK)) or usual, usual)


async def _show(app: App, call: Invocation, current: str, usual: str) -> Answer:
    model, source = await app.models.looked_up(current), await app.models.window_source(current)
    labels = {name: app.models.named(usual if name == DEFAULT else name).label for name in app.models.offered()}
    lines = [f"This session uses {code(model.label)}, with a window of {model.context_window:,} tokens ({source})."]
    buttons = []
    if len(labels) > 1 or current != usual:
        lines += ["", *(f"- {escape(n)}" + (f": {code(label)}" if label != n else "") for n, label in labels.items())]
        buttons = [Button(name, f"/model {name}") for name in labels if (usual if name == DEFAULT else name) != current]
    if call.person.role == "owner":
        lines += ["", "`/model provider:name` switches to any other model."]
    fitting = [button for button in buttons if len(button.data.encode()) <= MAX_BUTTON_DATA]
    return Answer("\n".join(lines), buttons=tuple(fitting[:_BUTTONS]))


def _switch(app: App, call: Invocation, name: str, usual: str) -> Answer:
    if name not in app.models.offered():
        if call.person.role != "owner":  # Models differ in price, and in who gets to read the chat.
            return Answer("Only an owner can choose a model that /model doesn't list.")
        if len(name) > MAX_NAME or (len(name.split()) > 1 and not name.endswith(".gguf")):
            return Answer(f"A model's name is one word of at most {MAX_NAME} characters; /model lists some.")
    chosen = usual if name == DEFAULT else name
    if fault := app.models.fault(chosen):
        return Answer(escape(fault))
    note = Note((Mark(MARK, None if name == DEFAULT else name),))
    told = f"This session now uses {code(app.models.named(chosen).label)}."
    if name not in app.models.offered():
        told += " The config doesn't list it; if the provider has no such model, `/model default` goes back."
    return Answer(told, [Ingest(call.session.id, note)])


async def _advise(app: App, run: Run, step: LoopStep) -> Iterable[Op]:
    """Pass a provider's advice on to the owners' own chats, at most once a day."""
    given = [entry.opaque.get(ADVICE) for entry in step.entries if isinstance(entry, Reply)]
    failed = [entry.value for entry in step.entries if isinstance(entry, Mark) and entry.name == ADVICE]
    if not (advice := next(filter(None, [*given, *failed]), None)):
        return ()
    ops: list[Op] = []
    for address in await app.people.owners_chats():
        key = f"{address.key} advice {hashlib.sha256(advice.encode()).hexdigest()[:20]}"
        if 0 <= time.time() - (await ANNOUNCED.get(app.store, key) or 0.0) < _ADVISE_AGAIN:
            continue
        ops.append(ANNOUNCED.put(key, time.time(), scope=run.session.root_id))
        if not (failed and address == run.session.address and not run.turn.quiet):  # The failure itself says it there.
            ops.append(Send(address, Text(f"⚠️ {escape(advice)}")))
    return ops


async def _announce(run: Run, step: LoopStep) -> Iterable[Op]:
    """Post a reply's notice, unless the reply before it came from the same model with one."""
    reply = next((entry for entry in step.entries if isinstance(entry, Reply) and NOTICE in entry.opaque), None)
    if reply is None or (address := run.session.address) is None:
        return ()
    last = next((entry for _, entry in reversed(run.state.history) if isinstance(entry, Reply)), None)
    if last and last.origin == reply.origin and NOTICE in last.opaque:
        return ()
    # Each task and job has a history of its own, so a chat with many would hear it from every one.
    quiet, key = bool(run.state.tally and run.turn.quiet), f"{address.key} {reply.origin}"
    told = await ANNOUNCED.get(run.engine.store, key) or 0.0
    if quiet and 0 <= time.time() - told < _ANNOUNCE_AGAIN:
        return ()
    # Tasks that get here together make one row of the outbox.
    row = hashlib.sha256(f"{key} {time.time() // _ANNOUNCE_AGAIN}".encode()).hexdigest()[:20] if quiet else new_id()
    send = Send(address, Text(f"⚠️ {escape(reply.opaque[NOTICE])}"), "" if quiet else run.session.id, row)
    return [send, ANNOUNCED.put(key, time.time(), scope=run.session.root_id)]
