"""The /code command."""

from functools import partial

from ...core.contracts.inbox import Ask
from ...core.contracts.journal import Said
from ...core.drafts.changed_files import changed_files
from ...core.loop.advance import load
from ...core.loop.engine import Run
from ...core.tasks import coding
from ..daemon.app import App
from ..inbound.commands import Answer, Invocation
from ..sdk.requests import waits_for_people


def install(app: App) -> None:
    def drafted(run: Run) -> dict[str, tuple[str | None, str | None]]:
        draft = app.drafts.draft_for(run)
        return changed_files(draft.folder, draft.workspace)

    recorder = app.drafts.real_folder.recorder
    app.hooks.on_turn_end.add(partial(coding.report, recorder, drafted))
    app.hooks.on_stop.add(partial(coding.stop, recorder, drafted, partial(waits_for_people, app)))

    @app.commands.add("code", "Do a coding task: read, plan, edit, verify", "TASK")
    async def code(call: Invocation) -> Answer:
        if not call.text:
            return Answer("Give a task, as in `/code make the failing test pass`.")
        agent, run = app.engine.agents.get(call.session.agent), await load(app.engine, call.session.id)
        cap = app.settings.tasks.code_iterations or 4 * (agent.max_iterations if agent else 1)
        turn = coding.coding_turn(call.person, cap, run.state.seq if run else 0)
        return Answer(request=Ask(turn, (Said(call.person, call.text),)))
