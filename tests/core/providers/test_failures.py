"""What a provider's trouble turns into: another try, another model, or one sentence."""

import asyncio
import email.utils
import time
from dataclasses import replace

import pytest
from aiohttp import web

from sayso.core.contracts.calls import ToolCall
from sayso.core.contracts.journal import Reply
from sayso.core.contracts.models import UserMessage
from tests.core.providers.asking import HELLO, Preview, after, error, events, failure, models_of, registry
from tests.standins.anthropic import Anthropic
from tests.standins.model import KEY, Answer, Model
from tests.standins.model_dialects import Dialect


def google(status, **detail):
    return web.json_response([{"error": {"code": status, "message": "No.", "details": [detail]}}], status=status)


def workers(status, code, message):
    return web.json_response({"errors": [{"code": code, "message": message}]}, status=status)


def akvan(status, **body):
    return web.json_response(body, status=status)


HALF = {"choices": [{"delta": {"content": "Half", "tool_calls": [{"id": "a", "function": {"name": "note"}}]}}]}
FINAL = [
    (error(429, "You exceeded your current quota.", code="insufficient_quota"), "credit", "your current quota."),
    (error(429, code="project_spend_limit_exceeded"), "credit", "out of credit"),
    (error(400, "You have reached your specified API usage limits."), "credit", "usage limits."),
    (error(400, "You have reached your specified workspace API usage limits."), "credit", "usage limits."),
    (error(403, "Key limit exceeded (monthly limit).", code=403), "credit", "Key limit exceeded"),
    (events({"error": {"message": "Key limit exceeded", "code": 403}}), "credit", "Key limit exceeded."),
    (error(429, "Rate limit exceeded: free-models-per-day."), "credit", "out of credit"),
    (error(402, "Insufficient Balance"), "credit", "Insufficient Balance."),
    (error(400, "Your credit balance is too low."), "credit", "out of credit"),
    (error(429, details={"error_code": "enforced_spend_limit_reached"}), "credit", "out of credit"),
    (workers(429, 3036, "Daily allocation used"), "credit", "Daily allocation used."),
    (google(429, violations=[{"quotaId": "RequestsPerDayPerProject"}]), "credit", "out of credit"),
    (akvan(402, detail="insufficient_credit", message="اعتبار کافی نیست"), "credit", "اعتبار کافی نیست."),
    (akvan(403, detail="plan_expired", message="Your plan has ended."), "refused", "Your plan has ended."),
    (akvan(429, detail="model_not_in_plan"), "refused", "model_not_in_plan."),
    (error(400, code="context_length_exceeded"), "overflow", "this long"),
    (error(400, metadata={"raw": "This model's Maximum Context Length is 8192"}), "overflow", "this long"),
    (error(400, "Please reduce the length of the messages."), "overflow", "this long"),
    (error(413, "Request too large on tokens per minute", code="rate_limit_exceeded"), "allowance", "account's plan"),
    (error(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 3, Requested 9."), "allowance", "Limit 3"),
    (error(413, "Request exceeds the maximum size", type="request_too_large"), "overflow", "this long"),
    (error(400, "The input token count is too high"), "overflow", "this long"),
    (workers(413, 5021, "exceeded this model context window limit"), "overflow", "this long"),
    (error(500, type="exceed_context_size_error"), "overflow", "this long"),
    (web.json_response({"error": "no user query found in messages"}, status=500), "overflow", "no user query"),
    (error(400, "prompt is too long: 300000 tokens"), "overflow", "this long"),
    (events({"error": {"message": "Exceeds the context window", "code": None}}), "overflow", "this long"),
    (error(400, "Provider error", metadata={"raw": '{"error": {"message": "Too hot"}}'}), "refused", "Too hot."),
    (error(401, f"Wrong key {KEY[:12]}"), "refused", "did not accept the key in TEST_MODEL_KEY."),
    (google(400, reason="API_KEY_INVALID"), "refused", "did not accept the key"),
    (web.Response(status=404, text="<html>Nothing</html>"), "refused", "HTTP 404; check its name and base_url."),
    (web.Response(status=308, headers={"Location": "/v2"}), "refused", "has moved to /v2"),
    (events({"error": {"message": "Flagged", "code": 403}}), "refused", "Flagged."),
    (events({"choices": [{"finish_reason": "content_filter"}]}), "refused", "declined to answer"),
    (error(500, headers={"x-should-retry": "false"}), "refused", "No."),
    (error(429, headers={"Retry-After": "3600"}), "unavailable", "for 3600 more seconds"),
]
PASSING = [
    *((error(status), None) for status in (408, 409, 429, 500, 503, 529)),
    (error(429, headers={"Retry-After": "1.5"}), 1.5),
    (error(429, headers={"Retry-After": "9", "retry-after-ms": "250"}), 0.25),
    (error(429, headers={"Retry-After": "soon"}), None),
    (error(402, headers={"Retry-After": "7"}), 7),
    (google(429, retryDelay="14s"), 14),
    (workers(429, 3040, "Out of capacity"), None),
    (error(400, code="tool_use_failed"), None),
    (error(429, "Rate limit reached on tokens per minute (TPM): Limit 6000, Used 5034, Requested 1443."), None),
    (events(HALF, {"choices": [{"finish_reason": "abort"}]}), None),
    (events(HALF), None),
    (events(HALF, {"choices": [{"finish_reason": "error"}]}), None),
    (events(HALF, {"error": {"message": "Upstream failed", "code": 502}}), None),
    (events(HALF, {"type": "error", "error": {"type": "overloaded_error"}}), None),
    (events({"type": "response.failed", "response": {"error": {"code": "server_error"}}}), None),
    (events({"choices": "garbage"}), None),
    (web.Response(text="<html>A captive portal</html>"), None),
]


async def test_a_refusal_that_waiting_cannot_fix_is_one_sentence_and_no_retry(model):
    async with registry(model) as models:
        for number, (response, kind, words) in enumerate(FINAL, 1):
            model.play(response)
            caught = await failure(models)
            assert (caught.kind, words in str(caught), len(model.requests)) == (kind, True, number), caught
            assert KEY[:12] not in str(caught) and "{" not in str(caught)


async def test_passing_trouble_is_recognised_with_its_wait(model):
    dated = error(503, headers={"Retry-After": email.utils.formatdate(time.time() + 5000, usegmt=True)})
    async with registry(model, retries=0) as models:
        for response, wait in [*PASSING, (dated, pytest.approx(5000, abs=200))]:
            model.play(response)
            caught = await failure(models)
            assert (caught.kind, caught.retry_after) == ("unavailable", wait), caught


async def test_a_retry_waits_as_told_and_starts_the_preview_over(model):
    answers, times = [error(429, headers={"Retry-After": "0.7"}), events(HALF), "Whole."], []
    model.script = lambda request: times.append(time.monotonic()) or answers.pop(0)
    async with registry(model) as models:
        reply = await models.named().provider.complete(HELLO, preview := Preview())
    assert (reply.text, preview.text, reply.calls) == ("Whole.", "Whole.", ())
    assert times[1] - times[0] >= 0.69


async def test_keep_alives_are_not_progress_but_slow_text_is(model):
    async def pings():
        while True:
            yield b': ping\n\ndata: {"choices": []}\n\n'
            await asyncio.sleep(0.05)

    model.script = lambda request: web.Response(body=pings(), content_type="text/event-stream")
    async with registry(model, timeout=0.3) as models:
        assert "made no progress for 0.3 seconds" in str(await failure(models))
    model.play(Answer("x" * 160, pause=0.12))
    async with registry(model, timeout=2, retries=0) as models:
        assert (await models.named().provider.complete(HELLO, Preview())).text == "x" * 160


async def test_a_model_that_is_not_there_is_one_sentence(model):
    async with registry(model, retries=0, env={"TEST_MODEL_KEY": "wrong"}) as models:
        assert str(await failure(models)).endswith("did not accept the key in TEST_MODEL_KEY.")
        await model.stop()
        expected = f"Can't reach the model scripted at 127.0.0.1:{model.port}: nothing is listening there."
        assert str(await failure(models)) == expected
        await model.start()


async def test_fallbacks_take_over_in_order_but_only_from_a_model_that_is_down(model):
    async with Anthropic() as second, Model() as third:
        tables = {"second": second.config["model"] | {"retries": 0}, "third": third.config["model"] | {"name": "last"}}
        async with registry(model, tables, second.env, retries=0, fallbacks=["groq", "second", "third"]) as models:
            model.play(error(400, "prompt is too long"), error(400, "Bad."), events(HALF))
            assert [(await failure(models)).kind for _ in range(2)] == ["overflow", "refused"]
            second.play(error(529))
            for _ in range(2):
                reply = await models.named().provider.complete(HELLO, preview := Preview())
                assert (reply.origin, preview.text) == ("openai-compatible:last", "Echo: hello")
                assert [len(model.requests), len(second.requests)] == [3, 1]
            third.play(error(402))
            assert (await models.named().provider.complete(HELLO, Preview())).origin == "openai-compatible:scripted"
            for server in (model, second, third):
                server.play(error(402))
            assert "No fallback could take over. The provider groq needs GROQ_API_KEY" in str(await failure(models))


async def test_the_same_model_at_another_server_is_a_fallback_but_not_the_same_one_again(model):
    async with Model() as spare:
        tables = {"spare": spare.config["model"]}
        async with registry(model, tables, retries=0, fallbacks=["scripted", "spare"]) as models:
            model.play(error(503))
            reply = await models.named().provider.complete(HELLO, Preview())
    assert (reply.text, len(model.requests), len(spare.requests)) == ("Echo: hello", 1, 1)


async def test_ollamas_silent_truncation_is_an_overflow_and_teaches_the_window():
    long = replace(HELLO, messages=(UserMessage("word " * 5000),))
    async with Dialect("ollama") as ollama, registry(ollama) as models:
        for _ in range(2):
            caught = await failure(models, long)
            assert (caught.kind, "OLLAMA_CONTEXT_LENGTH" in str(caught), len(ollama.requests)) == ("overflow", True, 1)
        assert models.named().context_window == 4096
        assert (await models.named().provider.complete(HELLO, Preview())).text == "Echo: hello"

        # Both are a third of the window by the estimate, but digits take a token each.
        called = Reply("", (ToolCall("call_1", "note", '{"text": "a"}'),))
        words, digits = (after(HELLO, called, UserMessage(piece * 1000)) for piece in ("word ", "12345"))
        assert "word word" in (await models.named().provider.complete(words, Preview())).text
        assert ((await failure(models, digits)).kind, len(ollama.requests), ollama.refused) == ("overflow", 3, [])


@pytest.mark.parametrize(
    ("settings", "env", "label", "fault"),
    [
        ({}, {}, "embedded:Qwen/Qwen3-4B-GGUF", ""),
        ({}, {"GOOGLE_API_KEY": "k"}, "gemini:gemini-3.8-flash", ""),
        ({}, {"GROQ_API_KEY": "k", "ANTHROPIC_API_KEY": "k"}, "anthropic:claude-sonnet-5-5", ""),
        ({}, {"CLOUDFLARE_API_TOKEN": "k", "OLLAMA_API_KEY": "k"}, "embedded:Qwen/Qwen3-4B-GGUF", ""),
        ({"base_url": "http://127.0.0.1:1/v1", "name": "m"}, {"OPENAI_API_KEY": "k"}, "openai-compatible:m", ""),
        ({"provider": "workersai", "name": "m"}, {}, "workersai:m", "CLOUDFLARE_API_TOKEN and CLOUDFLARE_ACCOUNT_ID"),
        ({"provider": "groq", "name": "m"}, {"GROQ_API_KEY": "“k”"}, "groq:m", "copy the key again"),
        ({"provider": "ollama"}, {}, "ollama", "needs a model's name"),
        ({"provider": "openai-compatible", "name": "m"}, {}, "openai-compatible:m", "needs a base_url"),
        ({"provider": "antropic"}, {}, "antropic", "the nearest is anthropic"),
    ],
)
def test_the_model_follows_from_the_config_and_the_keys(settings, env, label, fault):
    models = models_of({"model": settings}, env)
    assert models.named().label == label
    assert fault in models.fault() and bool(fault) == bool(models.fault())


def test_a_name_keeps_the_default_url_only_for_the_same_provider():
    default = {"provider": "ollama", "name": "a", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "MINE"}
    models = models_of({"model": default, "models": {"small": {"name": "b"}}}, {})
    found = [models.choice(name) for name in ("small", "qwen3:4b", "ollama:qwen3:4b", "groq:c")]
    assert [(c.provider, c.name) for c in found] == [("ollama", "b"), *2 * [("ollama", "qwen3:4b")], ("groq", "c")]
    assert [(bool(c.base_url), c.api_key_env) for c in found] == [*3 * [(True, "MINE")], (False, "")]
