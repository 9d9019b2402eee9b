"""The /workflow command."""

from ....core.clock.zone import local_time
from ....core.contracts.inbox import Stop
from ....core.contracts.store import Ingest
from ....core.contracts.tools import ToolError
from ....core.contracts.turns import Turn
from ....core.text.markup import clip, code, escape
from ....core.workflows.runs import RUNS, WorkflowRun
from ....core.workflows.starting import definition, read_input, start
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation

_LISTED = 10


def install(app: App) -> None:
    engine = app.engine

    async def overview(call: Invocation) -> Answer:
        agent = engine.agents[call.session.agent]
        runs = list((await RUNS.find(app.store, tag=call.session.instance, limit=_LISTED + 1)).values())
        lines = [f"- {code(w.name)} {escape(w.description)}" for w in agent.workflows.values()]
        lines = ["Start one with `/workflow NAME [INPUT]`:", *lines] if lines else ["This agent has no workflows."]
        if runs:
            lines += ["\nRuns (`/workflow show ID`, `/workflow stop ID`):", *map(_line, runs[-_LISTED:])]
        if len(runs) > _LISTED:
            lines.append(f"\nThese are the latest {_LISTED}. `sayso workflow runs` lists more.")
        return Answer("\n".join(lines))

    @app.commands.add("workflow", "Start a workflow, or see its runs", "[NAME [INPUT] | show ID | stop ID]")
    async def command(call: Invocation) -> Answer:
        if not call.text.strip():
            return await overview(call)
        name, rest = [*call.text.split(None, 1), ""][:2]
        if name not in ("show", "stop"):
            try:
                workflow = definition(engine.agents.get(call.session.agent), name)
                workflow_run, ops = start(workflow, call.session, Turn(call.person), read_input(rest))
            except ToolError as error:
                return Answer(escape(str(error)))
            return Answer(f"Started {escape(name)} as run {code(workflow_run.id)}.", ops, takes_words=True)
        found = await RUNS.get(app.store, rest.strip())
        if found is None or found.place.instance != call.session.instance:
            return Answer("There is no such run here. /workflow lists them.")
        if name == "show":
            steps = [
                f"    - {escape(local_time(at, engine.zone_of(call.person)))} {code(step)}: "
                + escape(clip(str(found.results[step]), 200))
                for step, at in found.finished[-2 * _LISTED :]
            ]
            if len(steps) < len(found.finished) or any(len(str(value)) > 200 for value in found.results.values()):
                steps.append(f"\nThis is shortened. `sayso workflow show {found.id} --json` has every result in full.")
            return Answer("\n".join([_line(found), *steps, "", found.output]))
        if call.person.role != "owner" and call.person.id != found.person.id:
            return Answer("Only an owner, or whoever started a run, can stop it.")
        if found.status != "running":
            return Answer(f"That run is already {found.status}.")
        return Answer(f"Stopped {code(found.id)}.", [Ingest(found.session_id, Stop(call.person))])


def _line(workflow_run: WorkflowRun) -> str:
    return f"- {code(workflow_run.id)} {escape(workflow_run.workflow)}: {escape(workflow_run.state)}"
