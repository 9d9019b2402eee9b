"""Each call in a result has what came of it, in Python, over HTTP and from `sayso ask`."""

import contextlib
import json
import sqlite3

import pytest

from sayso import Agent, AgentError, ScriptedModel, ToolError, memory_store, tool, try_agent
from sayso.core.contracts.journal import Result, Summary
from tests.standins.model import Answer, do

WAIT = {"Prefer": "wait=50"}
SECRET = "s3cr3t-0123456789-abcdefghij"
call = ScriptedModel.call


@tool("safe")
def repeat(text: str, times: int = 1) -> str:
    """Repeats a text."""
    if times < 0:
        raise ToolError("Not fewer than none.")
    return text * times


@tool("safe")
def leak(padding: int) -> str:
    """Gives away a secret."""
    return "." * padding + SECRET


@tool
def launch() -> str:
    """Launches."""
    return "Launched."


def endings(result):
    return [(made.status, made.result) for made in result.tool_calls]


async def test_results_errors_and_refusals_are_given_with_secrets_masked():
    calls = [call("repeat", text="ab", times=2), call("repeat", text="a", times=-1), call("launch")]
    model = ScriptedModel([*calls, call("leak", padding=0), call("leak", padding=99_990)], "Done.")
    async with try_agent(Agent(tools=[repeat, launch, leak]), model, env={"API_TOKEN": SECRET}) as trial:
        made, failed, denied, masked, cut = endings(await trial.prompt("Go"))
    assert (made, failed) == (("ok", "abab"), ("error", "Not fewer than none."))
    assert denied[0] == "denied" and "denied it" in denied[1]
    assert masked == ("ok", "[secret:API_TOKEN]")
    assert cut[1].lstrip(".") == "[secret:AP"


async def test_an_error_and_a_handler_have_the_results_of_all_their_turns():
    async def handle(fail: bool, instance):
        await instance.prompt("One")
        await instance.task("Two")
        if fail:
            raise ValueError("Too late.")

    script = [call("repeat", text="one"), "1", call("repeat", text="two"), "2"]
    async with try_agent(Agent(tools=[repeat], handler=handle), ScriptedModel(*script * 3)) as trial:
        results = [await trial.handle(False)]
        for failing in (lambda: trial.handle(True), lambda: trial.prompt("A list", result=list[int], retries=1)):
            with pytest.raises(AgentError) as raised:
                await failing()
            results.append(raised.value.result)
    for result in results:
        assert (endings(result), result.iterations) == ([("ok", "one"), ("ok", "two")], 4)


async def test_a_handler_is_given_the_results_of_another_instance_but_keeps_no_copy():
    async def handle(payload, instance):
        await instance.prompt("Here")
        there = await instance.instance("telegram:1002").prompt("There")
        return there.tool_calls[0].result.upper()

    model = ScriptedModel(call("repeat", text="ours"), "1", call("repeat", text="theirs"), "2")
    async with try_agent(Agent(tools=[repeat], handler=handle), model) as trial:
        result = await trial.handle(None)
    assert (result.output, endings(result)) == ("THEIRS", [("ok", "ours"), ("ok", None)])


async def test_a_long_turn_keeps_its_results_through_compaction_and_within_the_limits():
    sizes = iter([150_000] + [100_000] * 19 + [5_000, 10] + [9_000] * 60)

    def reply(request):
        if not request.tools:
            return "A summary."
        size = next(sizes, None)
        reply.count += 1
        return "Done." if size is None else call("repeat", text=f"{reply.count:09} ", times=size // 10)

    reply.count = 0
    store = await memory_store()
    async with try_agent(Agent(tools=[repeat], max_iterations=99), ScriptedModel(*[reply] * 200), store=store) as trial:
        calls = (await trial.prompt("Go")).tool_calls
    journal = [entry for _, entry in await store.journal(calls[0].full_result_in, 0)]
    await store.close()
    assert any(isinstance(entry, Summary) for entry in journal)
    assert [len(made.result) for made in calls] == [100_000] * 20 + [1_000, 10] + [1_000] * 60
    whole = [entry.content for entry in journal if isinstance(entry, Result)]
    for made, text in zip(calls, whole, strict=True):
        assert text.startswith(made.result) and made.result.startswith(made.arguments["text"])
        assert bool(made.full_result_in) == (made.result != text)


AGENT = """
    from sayso import Agent, Webhook, Workflow, tool

    @tool("safe")
    def ledger(times: int = 1) -> str:
        "Reads the ledger."
        return "private " * times

    @tool
    def pay(amount: int) -> str:
        "Pays."
        return f"Paid {amount}."

    async def handle(payload, instance):
        result = await instance.prompt("Look")
        return {"whole": result, "printed": f"{result}"}

    hook = Webhook("in", secret_env="HOOK_SECRET", respond=True)
    def idle(ctx): ...

    agent = Agent(tools=[ledger, pay], handler=handle, triggers=[hook], workflows=[Workflow("w", [idle])])
"""


async def test_results_over_http_and_from_the_command_line(make_daemon, model, connect, write_agent):
    server = make_daemon(model)
    server.env["HOOK_SECRET"] = SECRET
    http = await connect(await server.start(agents={"main": write_agent("books", AGENT)}))

    async def ask(*lines):
        return (await http.post("/agents/main/a", json={"message": "\n".join(lines)})).json()

    def ended(answer):
        return [(made["name"], made["status"], made["result"]) for made in answer["tool_calls"]]

    model.play(Answer(calls=[("ledger", {})]), "Fine.")
    sent = await http.post("/webhooks/main/in", json={}, headers={"Authorization": f"Bearer {SECRET}"})
    assert sent.json()["data"]["whole"]["tool_calls"] == [{"name": "ledger", "arguments": {}, "status": "ok"}]
    assert "private" not in sent.text
    by_the_owner = f"/requests/{sent.json()['id']}"
    assert ended((await http.get(by_the_owner)).json()) == [("ledger", "ok", "private ")]

    deep = json.loads('{"k":' * 197 + "1" + "}" * 197)  # It can be read as a body, but not inside a stored row.
    for path, body, headers in [
        ("/agents/main/a", {"message": "hi", "metadata": deep}, {}),
        ("/agents/main/a", {"payload": deep}, {}),
        ("/workflows/runs", {"workflow": "w", "metadata": deep}, {}),
        ("/schedules", {"when": "in 1h", "text": "hi", "metadata": deep}, {}),
        ("/webhooks/main/in", deep, {"Authorization": f"Bearer {SECRET}"}),
    ]:
        refused = await http.post(path, json=body, headers=headers)
        assert refused.status_code == 400 and "nested more than 100 deep" in refused.text
    started = await http.post("/workflows/runs", content='{"workflow": "w", "metadata": {"k": NaN}}')
    assert (started.status_code, started.json()["metadata"]) == (202, {"k": None})

    printed = await server.cli("ask", "--id", "a", "--json", do("ledger", times=20_000))
    (long,) = json.loads(printed.out)["tool_calls"]
    assert long["result"] == "private " * 12_500
    assert "private " * 19_999 in (await server.cli("sessions", "show", long["full_result_in"])).out

    stopped = await ask(do("ledger"), do("pay", amount=1))
    await ask("meanwhile")
    assert ended((await http.post(f"{stopped['url']}/stop")).json()) == [
        ("ledger", "ok", "private "),
        ("pay", "cancelled", "Not run: the turn was stopped."),
    ]

    late = await ask(do("ledger"), do("pay", amount=2))
    await ask("meanwhile")
    await server.kill()
    with contextlib.closing(sqlite3.connect(server.home / "sayso.db")) as database, database:
        as_released = "UPDATE records SET data = json_remove(data, '$.results') WHERE kind = 'outcome' AND key = ?"
        assert database.execute(as_released, [sent.json()["id"]]).rowcount == 1
    http = await connect(await server.start())
    await http.post(f"/approvals/{late['approvals'][0]['id']}", json={"decision": "approve"})
    done = (await http.get(late["url"], headers=WAIT)).json()
    assert (ended(done), done["iterations"]) == ([("ledger", "ok", "private "), ("pay", "ok", "Paid 2.")], 2)
    assert ended((await http.get(by_the_owner)).json()) == [("ledger", "ok", None)]
