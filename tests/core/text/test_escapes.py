"""The invisible mark on Sayso's own escapes is for the chat's renderer, and nobody else gets it."""

import json

from aiohttp import web

from sayso.core.contracts.outgoing import LITERAL
from tests.standins.model import Answer

AGENT = """
    from sayso import Agent

    async def handle(payload, instance):
        raise ValueError("no row_id in [orders]")

    agent = Agent(handler=handle)
"""


def refusal():
    return web.json_response({"error": {"message": "bad row_id"}}, status=400)


async def test_programs_files_and_models_get_no_invisible_marks(daemon, telegram, model, connect, write_agent):
    http = await connect(await daemon.start(agents={"ops": write_agent("ops", AGENT)}))
    reminder = {"action": "remind", "when": "09:00 America/Los_Angeles", "text": "rotate api_key"}
    model.play(Answer(calls=[("schedule", reminder), ("schedule", {"action": "list"})]), "Set.")
    await telegram.say("remind me")
    await telegram.reply("Set.")
    assert "America/Los_Angeles" in model.seen()

    model.play("word " * 12_000, refusal())
    await telegram.say("/schedule in 1s: write report_1")
    seen = {"answer.md": (await telegram.file("answer.md")).decode()}
    assert seen["answer.md"].startswith(r"⏰ **write report\_1**")
    await telegram.say("and now?")
    await telegram.reply("bad row_id")
    await daemon.settled()
    ((session,),) = daemon.query("SELECT DISTINCT session FROM journal WHERE data LIKE '%and now?%'")
    for form in ("md", "json"):
        seen[form] = (await daemon.cli("sessions", "export", session, "--format", form)).out
        assert "bad row" in seen[form]

    model.play(refusal())
    await telegram.say("/schedule in 1s: fail")
    await telegram.reply("⏰ fail")
    seen["jobs"] = (await http.get("/schedules")).json()
    assert "bad row" in str(seen["jobs"])
    seen["result"] = (await http.post("/agents/ops/a", json={"payload": {}})).json()
    assert r"no row\_id in \[orders\]" in seen["result"]["output"]
    assert "no row_id in [orders]" in seen["result"]["error"]
    seen |= {"model": model.requests, "log": daemon.log, "chat": telegram.texts()}
    assert [name for name, value in seen.items() if LITERAL in json.dumps(value, ensure_ascii=False)] == []
