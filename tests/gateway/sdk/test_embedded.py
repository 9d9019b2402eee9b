"""A program runs the loop on a model and an executor of its own, behind the gate."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sayso import Agent, AgentError, ExternalTool, ScriptedModel, ToolError, memory_store, open_agent
from sayso.core.contracts.journal import Result
from tests.daemon import SOURCE

ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ("order",)}
call = ScriptedModel.call


class Shop:
    def __init__(self):
        self.ran = []
        look_up = ExternalTool("look_up", "Shows an order.", ORDER, self.execute, risk="safe")
        self.agent = Agent(tools=[look_up, ExternalTool("refund", "Refunds an order.", ORDER, self.execute)])

    def execute(self, name, arguments):
        if arguments["order"] < 0:
            raise ToolError("No such order.")
        self.ran.append(name)
        return {name: arguments["order"]}


async def yes(made):
    return (made.name, made.arguments) == ("refund", {"order": 7})


def faulty(made):
    raise RuntimeError("Nobody is there.")


async def await_cancelled(*arguments):
    """Fails as code does when a connection that it shares is shut under it."""
    answer = asyncio.Future()
    answer.cancel()
    await answer


@pytest.mark.parametrize(
    ("terms", "statuses"),
    [
        ({}, ["ok", "denied"]),
        ({"approve": yes}, ["ok", "ok"]),
        ({"approve": lambda made: "no"}, ["ok", "denied"]),
        ({"approve": faulty}, ["ok", "denied"]),
        ({"approve": await_cancelled}, ["ok", "denied"]),
        ({"approve": True, "mode": "deny"}, ["ok", "blocked"]),
        ({"mode": "auto"}, ["ok", "denied"]),
        ({"mode": "off"}, ["ok", "ok"]),
        ({"approve": True, "rules": [{"action": "deny", "arguments": {"order": "7"}}]}, ["blocked", "blocked"]),
        ({"rules": [{"action": "ask", "tool": "look_up"}, {"action": "allow", "tool": "refund"}]}, ["denied", "ok"]),
        ({"approve": True, "rules": [{"action": "ask", "tool": "refund", "quorum": 2}]}, ["ok", "undeliverable"]),
        ({"approve": True, "rules": [{"action": "ask", "approvers": ["telegram:1"]}]}, ["undeliverable"] * 2),
    ],
)
async def test_the_executor_gets_only_what_passes_the_gate(terms, statuses):
    shop, model = Shop(), ScriptedModel([call("look_up", order=7), call("refund", order=7)], "Done.")
    async with open_agent(shop.agent, model, **terms) as agent:
        result = await agent.prompt("Refund 7")
    assert [made.status for made in result.tool_calls] == statuses
    assert shop.ran == [made.name for made in result.tool_calls if made.status == "ok"]


async def test_the_model_has_only_the_programs_tools_and_all_is_journalled_in_its_store():
    class Model(ScriptedModel):
        async def close(self):
            raise AssertionError("The program closes its own model.")

    calls = [call("look_up", order=7), call("look_up", order="7"), call("look_up", order=-1), call("shell", command="")]
    shop, model, store = Shop(), Model(calls, "Done.", "Hello again."), await memory_store()
    async with open_agent(shop.agent, model, approve=True, store=store) as agent:
        results = [made.result for made in (await agent.prompt("Look at 7")).tool_calls]
    assert [(spec.name, spec.parameters["required"]) for spec in model.requests[0].tools] == [
        ("look_up", ["order"]),
        ("refund", ["order"]),
    ]
    assert results == [
        '{"look_up":7}',
        "Invalid arguments for look_up, so nothing ran. $.order: '7' is not of type 'integer'",
        "No such order.",
        "There is no tool named 'shell'. The tools are: look_up, refund.",
    ]
    (session,) = await store.sessions()
    assert [entry.content for _, entry in await store.journal(session.id, 0) if isinstance(entry, Result)] == results

    async with open_agent(Agent(builtin_tools=["read_file"]), model, store=store) as agent:
        await agent.prompt("Look at 7")
        with pytest.raises(AgentError, match="no reply left"):
            await agent.prompt("And again")
    assert [spec.name for spec in model.requests[2].tools] == ["read_file"]
    assert model.requests[2].messages[-2].text == "Done."
    await store.close()


async def test_a_card_that_waits_holds_up_no_other_session_nor_the_programs_end():
    asked, shop = asyncio.Queue(), Shop()

    async def approve(made):
        asked.put_nowait(made.arguments["order"])
        return made.arguments["order"] == 2 or await asyncio.Event().wait()

    model = ScriptedModel(call("refund", order=1), call("refund", order=2), "Done.")
    store = await memory_store()
    async with open_agent(shop.agent, model, approve=approve, store=store) as agent:
        held = asyncio.create_task(agent.session("slow").prompt("Refund 1"))
        assert await asked.get() == 1
        with pytest.raises(ValueError, match="Another open agent has this store"):
            await open_agent(shop.agent, model, approve=True, store=store).__aenter__()
        assert (await agent.prompt("Refund 2")).tool_calls[0].result == '{"refund":2}'
    for too_late in (held, agent.session("late").prompt("Refund 3")):
        with pytest.raises(RuntimeError, match="The agent is closed"):
            await too_late
    assert (asked.qsize(), shop.ran, len(await store.sessions())) == (1, ["refund"], 2)
    await store.close()


async def test_a_plain_approver_that_waits_takes_no_thread_from_the_tools():
    loop, asked, answered = asyncio.get_running_loop(), asyncio.Event(), threading.Event()
    loop.set_default_executor(ThreadPoolExecutor(max_workers=1))

    def approve(made):
        loop.call_soon_threadsafe(asked.set)
        return answered.wait(60)

    shop, model = Shop(), ScriptedModel(call("refund", order=1), call("look_up", order=2), "Seen.", "Done.")
    async with open_agent(shop.agent, model, approve=approve) as agent:
        held = asyncio.create_task(agent.session("slow").prompt("Refund 1"))
        await asked.wait()
        await agent.prompt("Look at 2")
        answered.set()
        await held
    assert shop.ran == ["look_up", "refund"]


async def test_an_executor_or_a_model_that_awaits_something_cancelled_fails_visibly():
    model = ScriptedModel(call("fetch"), "Done.")
    async with open_agent(Agent(tools=[ExternalTool("fetch", "", {}, await_cancelled, risk="safe")]), model) as agent:
        (made,) = (await agent.prompt("Fetch")).tool_calls
        assert made.status == "error" and "was cancelled" in made.result
        model.complete = await_cancelled
        with pytest.raises(AgentError, match="was cancelled"):
            await agent.prompt("Again")


PROGRAM = """
import asyncio, os, signal, sys
from sayso import Agent, ExternalTool, Reply, ToolCall, ToolResult, open_agent

home, dies_in = sys.argv[1:]
answered = asyncio.Event()

def reach(place):
    print(place, flush=True)
    if place == dies_in:
        os.kill(os.getpid(), signal.SIGKILL)
    return True

class Model:
    async def complete(self, request, on_text):
        if not isinstance(request.messages[-1], ToolResult):
            return Reply("", (ToolCall("1", "pay", "{}"),))
        print(request.messages[-1].status)
        answered.set()
        return Reply("Done.")

async def main():
    agent = Agent(tools=[ExternalTool("pay", "Pays.", {}, lambda name, arguments: reach("executor"))])
    async with open_agent(agent, Model(), approve=lambda call: reach("approve"), home=home) as payer:
        await (payer.prompt("Pay") if dies_in == "approve" else answered.wait())

asyncio.run(main())
"""


async def test_a_killed_program_is_asked_again_about_its_card_and_repeats_no_call(tmp_path):
    printed = []
    for dies_in in ("approve", "executor", "nothing"):
        program = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", PROGRAM, tmp_path / "home", dies_in),
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(SOURCE)},
            stdout=asyncio.subprocess.PIPE,
        )
        printed.append((await program.communicate())[0].decode().split())
    assert printed == [["approve"], ["approve", "executor"], ["unknown"]]
    assert program.returncode == 0


async def test_bad_input_is_refused_with_its_cause(tmp_path):
    for arguments, cause in [
        (("a b", "", {}, print), "tool names"),
        (("a", None, {}, print), "description"),
        (("a", "", {"type": "string"}, print), '"object"'),
        (("a", "", {"required": "order"}, print), r"\$.required"),
        (("a", "", {"default": {1}}, print), "not JSON serializable"),
        (("a", "", {}, None), "executor"),
    ]:
        with pytest.raises((ValueError, TypeError), match=cause):
            ExternalTool(*arguments)
    with pytest.raises(ValueError, match="'harmless'"):
        ExternalTool("a", "", {}, print, risk="harmless")

    class Wordy:
        async def complete(self, request, on_text):
            return "Hello."

    (tmp_path / "config.toml").touch()
    async with open_agent(Agent(), Wordy(), home=tmp_path / "own") as agent:
        with pytest.raises(AgentError, match="must return a Reply, not str"):
            await agent.prompt("Hi")
        for terms, cause in [
            ({"mode": "yolo"}, "approvals.mode"),
            ({"rules": [{"action": "deny", "tol": "a"}]}, "tol"),
            ({"approve": "yes"}, "approve must be"),
            ({"context_window": 8}, "at least 1,000"),
            ({"home": tmp_path}, "a daemon's home"),
            ({"home": tmp_path / "own"}, "already running"),
        ]:
            with pytest.raises(Exception, match=cause):
                await open_agent(Agent(), Wordy(), **terms).__aenter__()
