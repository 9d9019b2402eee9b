"""Choosing, switching and losing a model, through the real daemon."""

import asyncio
import json

import pytest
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
    facts = [(row["name"], row["context_window"], row["window_from"], row["input_price"]) for row in listed]
    assert facts == [("other", 8192, "provider", None), ("scripted", None, None, None)]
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


async def test_a_listed_model_has_a_window_and_a_price_everywhere(daemon, telegram):
    async with Anthropic() as claude:
        claude.offered = ["claude-3-haiku-20240307", "claude-sonnet-5-5"]
        daemon.env |= claude.env
        await daemon.start(model=claude.config["model"] | {"name": "claude-sonnet-5-5", "api_key_env": ""})
        await telegram.say("hello")
        await telegram.reply("Echo: hello")
        await daemon.settled()
        await telegram.say("/usage")
        usage = (await telegram.reply("of 1,000,000 tokens")).text
        assert "Cost $0.0" in usage and "cost $2 in and $10 out (from genai-prices)" in usage
        await telegram.say("/model")
        await telegram.reply("1,000,000 tokens (from genai-prices)")
        claude.play(Answer(calls=[("echo", {"word": "sayso"})]))
        assert "Its window is 1,000,000 tokens (from genai-prices)." in (await daemon.cli("doctor")).out
        assert json.loads((await daemon.cli("models", "--json")).out)[0] == {
            "name": "claude-3-haiku-20240307",
            "context_window": 200_000,
            "input_price": 0.25,
            "output_price": 1.25,
            "window_from": "genai-prices",
            "price_from": "genai-prices",
        }


def on(server):
    return server.config["model"] | {"api_key_env": "", "retries": 0}


def warnings_in(telegram):
    return [text for text in telegram.texts() if "⚠️" in text]


async def test_a_request_over_the_plan_goes_to_the_fallback_with_one_warning(daemon, telegram, model):
    async with Dialect("groq") as groq:
        daemon.env |= groq.env
        groq.allowance = 500
        await daemon.start(model=on(groq) | {"fallbacks": ["spare"]}, models={"spare": model.config["model"]})
        for word in ("one", "two"):
            await telegram.say(word)
            await telegram.reply(f"Echo: {word}")
        await daemon.settled()
    [warning] = warnings_in(telegram)
    assert "on the account's plan" in warning and "Echo: one" in model.seen() and groq.over_allowance == 2


async def test_with_no_fallback_the_history_is_summarised_only_if_that_can_fit_the_plan(daemon, telegram):
    async with Dialect("groq") as groq:
        daemon.env |= groq.env
        await daemon.start(model=on(groq), review={"enabled": False})
        groq.play("Noted.", "long " * 3000)
        for message, answer in (("The word is heron.", "Noted."), ("Go on.", "long long")):
            await telegram.say(message)
            await telegram.reply(answer)
            await daemon.settled()

        groq.allowance = 500
        await telegram.say("one")
        await telegram.reply("on the account's plan")
        await daemon.settled()
        assert (len(warnings_in(telegram)), groq.over_allowance) == (1, 1)

        groq.allowance = len(json.dumps(groq.bodies[0])) // 4 + 4000
        groq.script = lambda request: "Fits." if "tools" in request else "A summary."
        await telegram.say("two")
        await telegram.reply("Fits.")
        summarised = next(request for request in groq.requests if "tools" not in request)
        assert "heron" in json.dumps(summarised) and "A summary." in groq.seen() and len(warnings_in(telegram)) == 1


async def test_an_answer_that_a_filter_cut_says_so(daemon, telegram, model):
    choice = {"message": {"content": "It was the best of"}, "finish_reason": "content_filter: RECITATION"}
    model.play(web.json_response({"choices": [choice]}))
    await daemon.start()
    await telegram.say("recite")
    assert "It was the best of" in (await telegram.reply("cut short by the provider's content filter")).text


@pytest.mark.parametrize(("strays", "answer"), [(1, "Done."), (3, "nothing was run")])
async def test_the_owner_hears_once_of_a_model_that_writes_calls_as_text(daemon, telegram, model, strays, answer):
    await daemon.start()
    for count, word in enumerate(("one", "two"), 1):
        model.play(*strays * ['<tool_call>{"name": "list_files", "arguments": {}}</tool_call>'], "Done.")
        await telegram.say(word, user=telegram.member)
        await telegram.reply(answer, telegram.dm(telegram.member), count=count)
        await daemon.settled()
    [advice] = telegram.texts()
    assert 'tool_calls = "action"' in advice
    assert "<tool_call>" not in "".join(telegram.texts(telegram.dm(telegram.member)))


async def test_a_header_s_variable_is_a_secret_in_chats_and_logs(daemon, telegram, model):
    daemon.env["GATEWAY"] = secret = "gw-0123456789"
    await daemon.start(model={"headers": {"X-Gateway": "${GATEWAY}"}, "retries": 1})
    model.play(web.json_response({"error": {"message": f"Bad {secret}"}}, status=503), f"I saw {secret}.")
    await telegram.say("hello")
    await telegram.reply("I saw [secret:GATEWAY].")
    logged = (await daemon.cli("logs")).out
    assert model.headers[-1]["X-Gateway"] == secret and "Bad [secret:GATEWAY]" in logged and secret not in logged


async def test_a_key_that_the_config_spells_out_in_a_header_is_masked_and_a_title_is_not(daemon, telegram, model):
    headers = {"Helicone-Auth": "Bearer correct-horse", "X-Relay": "a81f0c77d2e94b", "X-Title": "Garden Club"}
    (daemon.workspace() / "notes.md").write_text("correct-horse a81f0c77d2e94b Garden Club")
    await daemon.start(model={"headers": headers})
    model.play(Answer(calls=[("read_file", {"path": "notes.md"})]), "Garden Club has correct-horse.")
    await telegram.say("hello")
    await telegram.reply("Garden Club has [secret:Helicone_Auth].")
    assert "[secret:Helicone_Auth] [secret:X_Relay] Garden Club" in model.seen()
