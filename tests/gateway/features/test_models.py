"""Choosing, switching and losing a model, through the real daemon."""

import asyncio
import json

from aiohttp import web

from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, do, obedient, text_of
from tests.standins.model_dialects import Dialect
from tests.standins.server import until


async def test_a_chat_switches_model_by_button_and_hears_of_a_fallback_once(daemon, telegram, model):
    async with Anthropic() as claude:
        daemon.env |= claude.env
        await daemon.start(model={"fallbacks": ["claude"], "retries": 0}, models={"claude": claude.config["model"]})
        await telegram.say("/model")
        await telegram.click(await telegram.reply("uses openai-compatible:scripted"), "claude")
        await telegram.reply("now uses anthropic:scripted")
        await daemon.settled()
        await daemon.restart()
        claude.play(Answer("Looking.", [("list_files", {})], reasoning="A private thought."))
        await telegram.say("one")
        await telegram.reply("Result:")
        assert not model.requests and "A private thought." in json.dumps(claude.bodies[-1])

        await telegram.say("/model groq")
        await telegram.reply("needs GROQ_API_KEY")
        await telegram.say("/model dearest", user=telegram.member)
        await telegram.reply("Only an owner", telegram.dm(telegram.member))
        await telegram.say("/model list")
        await telegram.reply("session uses anthropic:scripted")
        await telegram.say("/model typo")
        await telegram.reply("/model default goes back")
        await telegram.say("/model Default")
        await telegram.reply("now uses openai-compatible:scripted")
        await telegram.say("two")
        await telegram.reply("Echo: two")
        assert len(model.requests) == 1

        model.script = lambda request: web.json_response({"error": {"message": "Top up."}}, status=402)
        for word in ("three", "four"):
            await telegram.say(word)
            await telegram.reply(f"Echo: {word}")
        await daemon.settled()
    said = "\n".join(telegram.texts())
    assert said.count("is out of credit: Top up. anthropic:scripted answers until it is back.") == 1
    assert "private thought" not in said and not claude.refused


async def test_a_call_that_the_output_limit_cut_is_not_run_and_both_sides_are_told(daemon, telegram, model):
    await daemon.start("--yolo")
    model.play(Answer(calls=[("write_file", {"path": "half", "content": "x"})], cut_short=True))
    await telegram.say("write a book")
    assert "empty" not in (await telegram.reply("cut short at the model's output limit")).text
    await telegram.say("continue")
    await telegram.reply("no call in it was run")
    assert not (daemon.workspace() / "half").exists()


async def test_sayso_models_lists_a_provider_and_a_bad_choice_stops_the_start(daemon):
    listed = json.loads((await daemon.cli("models", "--json")).out)
    assert listed == [{"name": "other", "context_window": 8192}, {"name": "scripted", "context_window": None}]
    async with Dialect("akvan") as akvan:
        daemon.env |= akvan.env
        daemon.configure(models={"plan": akvan.config["model"]})
        assert "openai/gpt-4o-mini  128000" in (await daemon.cli("models", "plan")).out
    daemon.configure(model={"provider": "antropic"})
    refused = await daemon.cli("run")
    assert (refused.code, refused.err.count("\n")) == (78, 1) and "the nearest is anthropic." in refused.err


async def test_another_package_can_bring_a_provider(daemon, tmp_path):
    (tmp_path / "parrot-1.dist-info").mkdir()
    (tmp_path / "parrot-1.dist-info/METADATA").write_text("Name: parrot\nVersion: 1\n")
    (tmp_path / "parrot-1.dist-info/entry_points.txt").write_text("[sayso.providers]\nparrot = parrot:Parrot\n")
    (tmp_path / "parrot.py").write_text(
        "from sayso import Reply\n"
        "class Parrot:\n"
        "    def __init__(self, choice, env): self.name = choice.name\n"
        "    async def complete(self, request, on_text): return Reply(f'I am {self.name}.')\n"
        "    async def close(self): pass\n"
    )
    daemon.env["PYTHONPATH"] += f":{tmp_path}"
    daemon.configure(model={"provider": "parrot", "name": "Polly"})
    assert (await daemon.cli("ask", "Who?")).out == "I am Polly.\n"


async def test_a_fallback_that_only_tasks_meet_is_announced_once(daemon, telegram, model):
    def down_for_tasks(request):
        if "dig here" in text_of(request["messages"][1]) and "DO task" not in text_of(request["messages"][1]):
            return web.json_response({"error": {"message": "Top up."}}, status=402)
        return obedient(request)

    async with Anthropic() as claude:
        daemon.env |= claude.env
        model.script = down_for_tasks
        # The chat's own turn then falls back too, so its answer is held until the tasks' notice has been counted.
        finish = asyncio.Event()
        claude.script = lambda r: Answer("All dug.", hold=finish) if r["messages"][-1]["role"] == "tool" else "Dug."
        await daemon.start(model={"fallbacks": ["claude"], "retries": 0}, models={"claude": claude.config["model"]})
        await telegram.say("\n".join(do("task", prompt=f"dig here {number}") for number in range(3)))
        await until(lambda: len(claude.requests) == 4)
        await telegram.reply("anthropic:scripted answers until it is back")
        await until(lambda: not daemon.query("SELECT 1 FROM outbox"))
        assert sum("answers until it is back" in text for text in telegram.texts()) == 1
        finish.set()
        await telegram.reply("All dug.")


async def test_a_reply_that_the_provider_declines_still_counts_as_spent(daemon, telegram, model):
    choice = {"message": {"content": ""}, "finish_reason": "content_filter"}
    model.play(web.json_response({"choices": [choice], "usage": {"prompt_tokens": 1200, "completion_tokens": 34}}))
    await daemon.start()
    await telegram.say("hello")
    await telegram.reply("declined to answer")
    await telegram.say("/budget")
    await telegram.reply("1,234 tokens")
