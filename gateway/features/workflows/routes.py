"""`/workflows`: start a run, see its progress, and stop it."""

import asyncio
import contextlib
from typing import Any

from aiohttp import web
from pydantic import Field

from ....config.fields import QualifiedId
from ....core.contracts.inbox import Stop
from ....core.contracts.people import LOCAL_OWNER
from ....core.contracts.store import Conflict, Ingest
from ....core.contracts.tools import ToolError
from ....core.contracts.turns import Lineage, Turn
from ....core.workflows.runs import RUNS, WorkflowRun
from ....core.workflows.starting import definition, start
from ...daemon.app import App
from ...http.answers import keyed_ticket
from ...http.wire import Body, Refusal, read_body
from ...sdk.following import STOPPING
from ...sdk.messages import check_agent
from ...sdk.places import place_of
from ..approvals.as_json import card_json
from ..questions.as_json import question_json
from .as_json import run_json

_LISTED, _MOST_LISTED = 100, 100_000


class NewRun(Body):
    """The body of a request that starts a workflow."""

    workflow: str
    input: Any = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    agent: str = "main"
    id: str = ""
    deliver: QualifiedId | None = None


def _asked_for(run: WorkflowRun) -> tuple[object, ...]:
    """All that a retry must repeat."""
    return run.workflow, run.place, run.input, run.metadata


def routes(app: App) -> list[web.RouteDef]:
    async def workflows(request: web.Request) -> web.Response:
        listed = [
            {"agent": name, "name": w.name, "description": w.description, "steps": list(w.named)}
            for name, agent in app.engine.agents.items()
            for w in agent.workflows.values()
        ]
        return web.json_response({"workflows": listed})

    async def runs(request: web.Request) -> web.Response:
        """The latest runs, oldest first. `more` says that a larger `limit` would give older ones."""
        asked = request.query.get("limit", str(_LISTED))
        if not (asked.isdecimal() and len(asked) < 10 and 0 < (limit := int(asked)) <= _MOST_LISTED):
            raise Refusal(400, f"limit takes a number from 1 to {_MOST_LISTED:,}.")
        found = list((await RUNS.find(app.store, limit=limit + 1)).values())
        return web.json_response({"runs": [run_json(run) for run in found[-limit:]], "more": len(found) > limit})

    async def begin(request: web.Request) -> web.Response:
        new = await read_body(request, NewRun)
        check_agent(app, new.agent)
        place = await place_of(app, new.agent, new.id, new.deliver or "", LOCAL_OWNER.id)
        turn = Turn(LOCAL_OWNER, lineage=Lineage(metadata=new.metadata))
        try:
            workflow = definition(app.engine.agents[new.agent], new.workflow)
            run, ops = start(workflow, place, turn, new.input, keyed_ticket(request, "Idempotency-Key"))
        except ToolError as error:
            raise Refusal(400, str(error)) from None
        with contextlib.suppress(Conflict):  # The key has started its run before.
            await app.engine.commit(ops)
        stored = await find(run.id)
        run = RUNS.codec.load(RUNS.codec.dump(app.engine.secrets.scrub(run)))  # As it is stored: NaN becomes null.
        if _asked_for(stored) != _asked_for(run):
            raise Refusal(422, "That idempotency key was used for a different request.")
        return web.json_response(await whole(stored), status=202, headers={"Location": f"/workflows/runs/{run.id}"})

    async def whole(run: WorkflowRun) -> dict[str, Any]:
        cards, questions = await app.cards.waiting(run.session_id), await app.questions.waiting(run.session_id)
        return run_json(run) | {"approvals": [*map(card_json, cards)], "questions": [*map(question_json, questions)]}

    async def find(run_id: str) -> WorkflowRun:
        if not (run := await RUNS.get(app.store, run_id)):
            raise Refusal(404, "There is no such run.")
        return run

    async def show(request: web.Request) -> web.Response:
        return web.json_response(await whole(await find(request.match_info["id"])))

    async def stop(request: web.Request) -> web.Response:
        run = await find(request.match_info["id"])
        await app.engine.commit([Ingest(run.session_id, Stop(LOCAL_OWNER))])
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STOPPING):
                while (run := await find(run.id)).status == "running":
                    await asyncio.sleep(0.05)
        return web.json_response(await whole(run), status=202 if run.status == "running" else 200)

    return [
        web.get("/workflows", workflows),
        web.get("/workflows/runs", runs),
        web.post("/workflows/runs", begin),
        web.get("/workflows/runs/{id}", show),
        web.post("/workflows/runs/{id}/stop", stop),
    ]
