"""Drafts in an agent that runs inside a program, or in a test."""

import asyncio

import pytest

from sayso import Agent, Instance, ScriptedModel, open_agent, tool, try_agent
from tests.drafting import overlay_works


@pytest.fixture(autouse=True)
def overlay(needs):
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")


def writing(name):
    return ScriptedModel.call("write_file", path=name, content="kiwi\n")


def calls(result):
    return [(call.name, call.status) for call in result.tool_calls]


async def test_a_prompt_or_a_task_returns_once_its_draft_is_decided():
    model = ScriptedModel(writing("a"), "Wrote a.", writing("b"), "Wrote b.", writing("c"), "Wrote c.")
    previews = []

    def approve(call):
        previews.append(call.preview)
        return len(previews) != 2

    async with open_agent(Agent(builtin_tools=["write_file"]), model, mode="draft", approve=approve) as agent:
        results = [await agent.prompt("a"), await agent.prompt("b"), await agent.task("c")]
        assert sorted(path.name for path in agent.workspace.iterdir()) == ["a", "c"]
    assert [calls(result)[1:] for result in results] == [[("apply_draft", status)] for status in ("ok", "denied", "ok")]
    assert [result.output for result in results] == ["Wrote a.", "Wrote b.", "Wrote c."]
    assert "+kiwi" in previews[0]


async def test_a_prompt_and_tasks_side_by_side_share_one_card():
    def reply(request):
        last = request.messages[-1]
        return "Done." if hasattr(last, "call_id") else writing(last.text[-1])

    model = ScriptedModel(*[reply] * 8)
    asked = []

    def approve(call):
        asked.append(call.name)
        return True

    async with open_agent(Agent(builtin_tools=["write_file"]), model, mode="draft", approve=approve) as agent:
        results = await asyncio.gather(agent.prompt("a"), *map(agent.task, "bcd"))
        assert sorted(path.name for path in agent.workspace.iterdir()) == list("abcd")
    assert [result.output for result in results] == ["Done."] * 4
    assert asked == ["apply_draft"]


async def test_a_tool_finds_what_its_task_made():
    @tool("safe")
    async def delegate(instance: Instance) -> str:
        """Have a task write a file, and read it."""
        await instance.task("Write it.")
        return (instance.workspace / "a").read_text()

    model = ScriptedModel(ScriptedModel.call("delegate"), writing("a"), "Wrote it.", "Done.")
    async with try_agent(Agent(tools=[delegate]), model, mode="draft", approve=True) as agent:
        assert [call.result for call in (await agent.prompt("Go.")).tool_calls] == ["kiwi\n"]


async def test_a_trial_asks_before_each_step_unless_told_otherwise():
    async with try_agent(Agent(), ScriptedModel(writing("a"), "Done.")) as agent:
        assert calls(await agent.prompt("Go.")) == [("write_file", "denied")]
    async with try_agent(Agent(), ScriptedModel(writing("a"), "Done."), mode="draft") as agent:
        assert calls(await agent.prompt("Go.")) == [("write_file", "ok"), ("apply_draft", "denied")]
