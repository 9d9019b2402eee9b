"""`/model`, and telling a chat when another model than the expected one answers."""

from collections.abc import Iterable

from core.contracts.messages import Mark, Note, Reply
from core.contracts.outgoing import Button
from core.contracts.store import Ingest, Op
from core.engine import Run, Step
from core.loop import load
from core.markup import code, escape
from core.providers.fallback import NOTICE
from core.providers.registry import DEFAULT, MARK
from gateway.app import App
from gateway.commands import Answer, Invocation

MAX_NAME = 200
_BUTTONS, _BUTTON_BYTES = 20, 64


def install(app: App) -> None:
    app.engine.observers.append(_announce)

    @app.commands.add("model", "Show or switch this session's model", "[name]")
    async def model(call: Invocation) -> Answer:
        run = await load(app.engine, call.session.id)
        agent = app.engine.agents.get(call.session.agent)
        usual = (agent and agent.model) or DEFAULT
        name = call.text.strip()
        name = next((known for known in app.models.offered() if known.lower() == name.lower()), name)
        if name and (name.lower() != "list" or name in app.models.offered()):
            return _switch(app, call, name, usual)
        return _show(app, call, (run and run.state.marks.get(MARK)) or usual, usual)


def _show(app: App, call: Invocation, current: str, usual: str) -> Answer:
    model = app.models.named(current)
    labels = {name: app.models.named(usual if name == DEFAULT else name).label for name in app.models.offered()}
    lines = [f"This session uses {code(model.label)}, with a window of {model.context_window:,} tokens."]
    buttons = []
    if len(labels) > 1 or current != usual:
        lines += ["", *(f"- {escape(n)}" + (f": {code(label)}" if label != n else "") for n, label in labels.items())]
        buttons = [Button(name, f"/model {name}") for name in labels if (usual if name == DEFAULT else name) != current]
    if call.person.role == "owner":
        lines += ["", "`/model provider:name` switches to any other model."]
    fitting = [button for button in buttons if len(button.data.encode()) <= _BUTTON_BYTES]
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


async def _announce(run: Run, step: Step) -> Iterable[Op]:
    """Post a reply's notice, unless the reply before it came from the same model with one."""
    for reply in step.entries:
        if isinstance(reply, Reply) and NOTICE in reply.opaque:
            last = next((entry for _, entry in reversed(run.state.history) if isinstance(entry, Reply)), None)
            if not (last and last.origin == reply.origin and NOTICE in last.opaque):
                return run.say(f"⚠️ {escape(reply.opaque[NOTICE])}")
    return ()
