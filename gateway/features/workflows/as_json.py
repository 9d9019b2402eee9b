"""A workflow's run as JSON, the same in the HTTP API and the console."""

from typing import Any

from ....core.text.markup import portable
from ....core.workflows.runs import WorkflowRun
from ...sdk.views import plain_error


def run_json(run: WorkflowRun) -> dict[str, Any]:
    return {
        "id": run.id,
        "workflow": run.workflow,
        "instance": run.place.instance,
        "by": run.person.id,
        "started": run.started,
        "status": run.status,
        "state": run.state,
        "step": run.step,
        "waiting_for": run.action.kind if run.action and run.status == "running" else None,
        "input": run.input,
        "metadata": run.metadata,
        "results": run.results,
        "output": portable(run.output),
        "error": plain_error(run.output) if run.status == "failed" else None,
    }
