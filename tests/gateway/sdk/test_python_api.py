"""The public API, used as an agent's author would use it."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import BaseModel

from sayso import (
    Agent,
    AgentError,
    AgentFileError,
    Assessment,
    Context,
    Instance,
    Prompt,
    ScriptedModel,
    Step,
    Workflow,
    memory_store,
    tool,
    try_agent,
)
from sayso.core.contracts.store import Put

call = ScriptedModel.call


def said(request):
    return "\n".join(getattr(message, "text", None) or getattr(message, "content", "") for message in request.messages)


class Verdict(BaseModel):
    score: int


async def test_tools_get_their_context_and_pass_the_gate():
    @tool("safe")
    async def count(instance: Instance, context: Context, by: int = 1) -> dict:
        """Count."""
        await instance.state.set("n", await instance.state.get("n", 0) + by)
        return {"n": await instance.state.get("n"), "who": context.person.id, "region": context.env["REGION"]}

    @tool
    def bare() -> str:
        return "ran"

    @tool("conditional", inspect=lambda amount: Assessment("allow" if amount < 10 else "block", "too much"))
    def pay(amount: int, note: str = "") -> str:
        return "paid"

    asked = []
    calls = [call("count", by=2), call("count", by="x"), call("bare"), call("pay", amount=1), call("pay", amount=99)]
    model = ScriptedModel([*calls, call("read_file", path="x")], "Done.")
    agent = Agent(tools=[count, bare, pay], builtin_tools=["list_*"])
    async with try_agent(agent, model, approve=lambda c: asked.append(c.name), env={"REGION": "eu"}) as trial:
        result = await trial.prompt("go")
    assert [c.status for c in result.tool_calls] == ["ok", "error", "denied", "ok", "blocked", "error"]
    assert (asked, result.iterations, result.output) == (["bare"], 2, "Done.")
    assert '{"n":2,"who":"local:owner","region":"eu"}' in said(model.requests[1])
    offered = {spec.name: list(spec.parameters["properties"]) for spec in model.requests[0].tools}
    assert offered.keys() == {"list_files", "count", "bare", "pay"}
    assert offered["count"] == ["by"]
    assert bare() == "ran"


async def test_a_typed_result_is_retried_within_bounds():
    model = ScriptedModel("Seven.", '{"score": "high"}', 'Here:\n```json\n{"score": 7}\n```', "no", "no", "[1, 2]")
    async with try_agent(Agent(), model) as trial:
        result = await trial.prompt("Rate it", result=Verdict)
        assert (result.data, result.iterations) == (Verdict(score=7), 3)
        assert "score: Input should be a valid integer" in said(model.requests[2])
        with pytest.raises(AgentError, match="no valid answer") as raised:
            await trial.prompt("Again", result=Verdict, retries=1)
        assert raised.value.status == "invalid"
        assert (await trial.task("List", result=list[int])).data == [1, 2]
        with pytest.raises(AgentError, match="no reply left"):
            await trial.prompt("More")


async def test_sessions_tasks_and_instances_keep_apart_what_they_should():
    model = ScriptedModel(*[said] * 6, call("read_file", path="a.txt"), said, call("read_file", path="a.txt"), said)
    async with try_agent(Agent(), model) as trial:
        await trial.prompt("apple")
        assert "apple" in (await trial.prompt("pear")).output
        assert "apple" not in (await trial.session("other").prompt("plum")).output
        one, two = await asyncio.gather(trial.task("fig"), trial.task("fig"))
        assert (one.output.count("fig"), two.output.count("fig"), "apple" in one.output) == (1, 1, False)
        latest, _ = await trial.sessions()
        assert "plum" in (await latest.prompt("lime")).output

        (trial.workspace / "a.txt").write_text("shared")
        assert "shared" in (await trial.task("read")).output
        other = trial.instance("other")
        assert (await other.prompt("read")).tool_calls[0].status == "error"
        await trial.state.set("k", {"a": [1, None]})
        assert (await trial.state.get("k"), await other.state.get("k", "unset")) == ({"a": [1, None]}, "unset")
        await trial.state.delete("k")
        assert await trial.state.get("k") is None
        with pytest.raises(ValueError, match="limit"):
            await trial.state.set("k", "x" * 1_000_001)


async def test_tasks_queue_for_a_place_and_keep_the_tools_limits():
    def answer(request):
        assert "doing a task for another agent" in request.system
        return "7" if "not valid" in said(request) and "count" in said(request) else "seven"

    async def handle(many, instance):
        done = await asyncio.gather(*(instance.task(f"count {n}", result=int) for n in range(many)))
        return sum(result.data for result in done)

    async with try_agent(Agent(handler=handle), ScriptedModel(*[answer] * 100)) as trial:
        assert (await trial.handle(10)).data == 70
        with pytest.raises(AgentError, match="started 24 tasks"):
            await trial.handle(25)


async def test_no_road_leads_from_a_job_to_another_job():
    told = asyncio.Queue()

    @tool("safe")
    async def later(instance: Instance) -> str:
        return await instance.instance("other").schedule("in 1h", "more")

    def reply(request):
        if len(request.messages) > 1:
            return said(request)
        if "delegate" in said(request):
            return call("task", prompt="try")
        return [call("later"), call("schedule", action="add", when="in 1h", text="more")]

    async def handle(payload, instance):
        for road in (instance.prompt("try"), instance.task("try"), instance.session("b").prompt("delegate")):
            told.put_nowait((await road).output)
        with pytest.raises(ValueError) as refused:
            await instance.schedule("in 1h", "more")
        told.put_nowait(f"{refused.value} " * 2)

    async def tell(ctx):
        told.put_nowait(ctx.results["ask"])

    steps = [Step(lambda ctx: Prompt("try"), "ask"), Step(tell)]
    agent = Agent(tools=[later], handler=handle, workflows=[Workflow("flow", steps)])
    async with try_agent(agent, ScriptedModel(*[reply] * 20), approve=True) as trial:
        await trial.schedule("in 0.1s")
        await trial.schedule("in 0.1s", workflow="flow")
        for _ in range(5):
            assert (await told.get()).count("can't create or start jobs") == 2
        assert len(await trial.sessions()) == 2  # Those of the jobs and the run are not conversations.


async def test_state_outlasts_the_process_that_set_it():
    store = await memory_store()
    for expected in (None, 1):
        async with try_agent(Agent(), ScriptedModel(), store=store) as trial:
            assert await trial.state.get("n") == expected
            await trial.state.set("n", 1)
    (record,) = await store.records("state")
    await store.commit([Put(replace(record, data="{"))])
    async with try_agent(Agent(), ScriptedModel(), store=store) as trial:
        with pytest.raises(ValueError, match="'n' can't be read"):
            await trial.state.get("n", 0)
    await store.close()


async def test_instructions_memory_and_the_step_cap():
    model = ScriptedModel("ok", "ok", call("list_files"), call("list_files"))
    agent = Agent(instructions=lambda context: f"Serve {context.person.id}.", memory="none", max_iterations=2)
    async with try_agent(agent, model) as trial:
        await trial.prompt("apple")
        await trial.prompt("pear")
        assert "Serve local:owner." in model.requests[0].system
        assert "apple" not in said(model.requests[1])
        assert "memory" not in [spec.name for spec in model.requests[1].tools]
        with pytest.raises(AgentError, match="limit of 2 steps") as raised:
            await trial.prompt("loop")
    assert (raised.value.status, len(raised.value.result.tool_calls)) == ("capped", 2)


async def test_a_skill_is_followed(write_agent):
    folder = Path(write_agent("writer", instructions="You write verse.")["dir"])
    (skill := folder / ".agents/skills/haiku").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: haiku\ndescription: Writes a haiku.\n---\nUse seventeen syllables.")
    model = ScriptedModel(said)
    async with try_agent(folder, model) as trial:
        output = (await trial.skill("haiku", "about rain")).output
        with pytest.raises(ValueError, match="limerick"):
            await trial.skill("limerick")
    assert ("seventeen syllables" in output, "about rain" in output) == (True, True)
    assert "You write verse." in model.requests[0].system


async def test_code_that_starts_itself_is_cut_short():
    @tool("safe")
    async def again(instance: Instance, how: str) -> str:
        return (await getattr(instance, how)("again")).output

    def recurse(request):
        return said(request) if len(request.messages) > 1 else call("again", how="task")

    async with try_agent(Agent(tools=[again]), ScriptedModel(call("again", how="prompt"), *[recurse] * 20)) as trial:
        assert "use task()" in (await trial.prompt("go")).output
        assert "nest only 2 deep" in (await trial.session("b").prompt("go")).output


async def test_code_that_exits_or_fails_ends_only_its_own_work(write_agent):
    code = """
        import sys
        from sayso import Agent, tool

        @tool("safe")
        def leave() -> str:
            sys.exit(2)

        @tool(preview=lambda text: text[9])
        def post(text: str): ...

        agent = Agent(tools=[leave, post], instructions=lambda context: {"test": "Hi."}[context.session.instance_id])
    """
    async with try_agent(
        write_agent("quitter", code)["dir"], ScriptedModel(call("leave"), said, call("post", text=""))
    ) as trial:
        assert "tried to exit (2)" in (await trial.prompt("go")).output
        with pytest.raises(AgentError, match=r"agent\.py, line 8: IndexError"):
            await trial.prompt("post")
        with pytest.raises(AgentError, match=r"agent\.py, line 11: KeyError"):
            await trial.instance("other").prompt("go")


async def test_jobs_are_scheduled_and_cancelled():
    ran = asyncio.Queue()

    async def handle(payload, instance):
        ran.put_nowait(payload)

    async with try_agent(Agent(handler=handle), ScriptedModel()) as trial:
        job = await trial.schedule("every 2h", "Check the disk")
        assert not await trial.instance("other").cancel(job)
        assert (await trial.cancel(job), await trial.cancel(job)) == (True, False)
        with pytest.raises(ValueError, match="has no chat"):
            await trial.schedule("in 1h", reminder="Tea")
        with pytest.raises(ValueError, match="whenever"):
            await trial.schedule("whenever", "Check")
        with pytest.raises(ValueError, match="payload is over the limit of 1,000,000 bytes"):
            await trial.schedule("in 1h", payload="a" * 1_000_000)
        with pytest.raises(ValueError, match="name is over the limit of 200"):
            trial.session("a" * 201)
        await trial.schedule("in 1s", payload={"n": 1})
        assert await ran.get() == {"n": 1}


BROKEN = {
    "def (:": "agent.py, line 2: SyntaxError",
    "import no_such_library": "agent.py, line 2: ModuleNotFoundError",
    "from . import helper": "helper.py, line 1: ZeroDivisionError",
    "raise SystemExit(3)": "agent.py, line 2: SystemExit",
    "x = 1": "defines no agent",
    "a, b = Agent('a'), Agent('b')": "exactly one must be named 'bad'",
    "a = Agent(tools=[print])": "line 2: TypeError: 'print' is not a tool",
    "a = Agent(tool=[])": "line 2: TypeError",
    "a = Agent(handler=print)": "async def handler",
    "a = Agent(triggers=[Cron('61 * * * *', 'x')])": "line 2: ScheduleError: '61 * * * *' is not a cron line",
    "a = Agent(triggers=[Cron('0 0 9 * * *', 'x')])": "line 2: ScheduleError",
    "a = Agent(triggers=[Cron('09:00', 'x')])": "is a single time",
    "a = Agent(triggers=[Cron('* * * * *', 'x', payload=object())])": "line 2: PydanticSerializationError",
    "from sayso import Workflow as W\na = Agent(workflows=[W('w', [lambda: 1])])": "must take one argument",
    "a = Agent(workflows=[print])": "is not a workflow",
    "@tool(preview=lambda txt: txt)\ndef f(text: str): ...\na = Agent(tools=[f])": "line 2: the tool f: missing",
    "a = Agent(triggers=[Cron('* * * * *', 'x', zone='Berlin')])": "'Berlin' is not an IANA time zone",
    "a = Agent(triggers=[Cron('* * * * *')])": "needs a prompt",
    "a = Agent(triggers=[Webhook('w', secret_env='S', deliver='me')])": "'me' is not an id",
    "a = Agent(triggers=[Webhook('w', secret_env='S')] * 2)": "2 webhooks are named 'w'",
    "@tool('harmless')\ndef f(): ...": "line 2: ValueError",
    "@tool\ndef f(**anything): ...": "line 2: TypeError",
    "class C: ...\n@tool\ndef f(c: C): ...\na = Agent(tools=[f])": "agent.py, line 3: the tool f",
}


@pytest.mark.parametrize("code", BROKEN)
async def test_an_error_names_its_file_and_line(code, write_agent):
    folder = Path(write_agent("bad", f"from sayso import Agent, Cron, Webhook, tool\n{code}")["dir"])
    (folder / "helper.py").write_text("1 / 0")
    with pytest.raises(AgentFileError, match=re.escape(BROKEN[code])):
        async with try_agent(folder, ScriptedModel()):
            pass


async def test_a_file_saved_on_windows_loads_and_a_handlers_fault_is_located(write_agent):
    folder = Path(write_agent("windows")["dir"])
    lines = ["\ufefffrom sayso import Agent", "async def h(p, i):", "    return p['é']", "a = b = Agent(handler=h)"]
    (folder / "agent.py").write_bytes("\r\n".join(lines).encode())
    async with try_agent(folder, ScriptedModel()) as trial:
        assert (await trial.handle({"é": "yes"})).output == "yes"
        with pytest.raises(AgentError, match=r"agent\.py, line 3: KeyError"):
            await trial.handle({})
