"""A step gets its run's session and metadata, however the run was started."""

import json

from tests.standins.server import until

AGENT = """
    import json
    from sayso import Agent, Approval, Call, Context, Cron, Prompt, Workflow, tool

    def note(ctx, who):
        chat = ctx.session.address and ctx.session.address.key
        seen = {"who": who, "session": ctx.session.id, "instance": ctx.session.instance_id, "chat": chat}
        with (ctx.workspace / "seen").open("a") as file:
            print(json.dumps(seen | {"metadata": dict(ctx.metadata)}), file=file)

    @tool("safe")
    def peek(context: Context, who: str) -> None:
        "Looks around."
        note(context, who)

    def look(ctx):
        note(ctx, "step")
        ctx.metadata["meddled"] = True

    def confirm(ctx):
        note(ctx, "next step")
        return Approval("Go on?")

    def call(ctx):
        note(ctx, "later step")
        return Call("peek", {"who": "call"})

    def prompt(ctx):
        return Prompt('DO peek {"who": "prompt"}')

    async def handle(payload, instance):
        await instance.schedule("in 0.1s", workflow="short", metadata=instance.metadata)

    agent = Agent(
        tools=[peek],
        handler=handle,
        workflows=[Workflow("long", [look, confirm, call, prompt]), Workflow("short", [look])],
        triggers=[Cron("every 2h", name="nightly", workflow="short")],
    )
"""


async def test_session_and_metadata_reach_steps_calls_and_prompts(daemon, telegram, connect, write_agent):
    def seen(instance):
        path = daemon.workspace(instance) / "seen"
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    async def first_seen(instance):
        await until(lambda: seen(instance))
        return seen(instance)[0]

    http = await connect(await daemon.start(agents={"main": write_agent("flows", AGENT)}))
    metadata, key = {"ticket": {"number": 7}}, {"Idempotency-Key": "one"}
    body = {"workflow": "long", "id": "http", "metadata": metadata}
    run, retried = [(await http.post("/workflows/runs", json=body, headers=key)).json() for _ in range(2)]
    assert (retried["id"], run["metadata"]) == (run["id"], metadata)
    assert (await http.post("/workflows/runs", json=body | {"metadata": {}}, headers=key)).status_code == 422
    card = await telegram.card("Go on?")

    job = {"when": "every 2h", "text": "short", "kind": "workflow", "id": "job", "metadata": {"from": "job"}}
    await http.post("/schedules", json=job)
    for path, given in (("/workflows/runs", body), ("/schedules", job)):
        for wrong, cause in (([], "metadata: Input should be"), ({"a": "." * 10**6}, "metadata is over the limit")):
            refused = await http.post(path, json=given | {"metadata": wrong})
            assert (refused.status_code, cause in refused.json()["error"]) == (400, True)

    await daemon.settled()
    await daemon.restart()
    http = await connect(daemon)
    await telegram.click(card, "Approve")
    await until(lambda: len(seen("http")) == 5)
    assert [(note["who"], note["metadata"]) for note in seen("http")] == [
        (who, metadata) for who in ("step", "next step", "later step", "call", "prompt")
    ]
    assert [note["session"] for note in seen("http")[:4]] == [f"workflow-{run['id']}"] * 4

    for listed in (await http.get("/schedules")).json()["schedules"]:
        await http.post(f"/schedules/{listed['id']}/run")
    await http.post("/agents/main/code", json={"payload": None, "metadata": {"from": "code"}})
    await daemon.cli("workflow", "start", "short", "--id", "cli", "--metadata", '{"from": "cli"}')
    added = ("schedule", "add", "in 0.1s", "short", "--kind", "workflow", "--id", "added")
    await daemon.cli(*added, "--metadata", '{"from": "added"}')
    for instance in ("job", "code", "cli", "added"):
        assert (await first_seen(instance))["metadata"] == {"from": instance}
    assert (await first_seen("cron:nightly"))["metadata"] == {"trigger": "nightly"}
    wrong = await daemon.cli("workflow", "start", "short", "--metadata", "[]")
    assert (wrong.code, "must be a JSON object" in wrong.err) == (2, True)

    await telegram.say("/workflow short")
    in_chat = await first_seen("telegram:1001")
    assert (in_chat["instance"], in_chat["chat"], in_chat["metadata"]) == ("telegram:1001", "telegram:1001", {})
