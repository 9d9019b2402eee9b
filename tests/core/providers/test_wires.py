"""Every provider, through the registry, against a server that refuses what the real one refuses."""

import asyncio
import base64
import contextlib
import json
from dataclasses import replace
from functools import partial

import pytest
from aiohttp import web

from sayso.core.context.sizes import size
from sayso.core.contracts.attachments import Attachment, Image
from sayso.core.contracts.calls import ToolCall
from sayso.core.contracts.journal import Reply, Result
from sayso.core.contracts.models import UserMessage
from sayso.core.providers.listing import list_models
from tests.core.pictures.samples import BLUE, RED, WHITE, colours_in, images_in, plain
from tests.core.providers.asking import HELLO, Preview, after, registry
from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, Model
from tests.standins.model_dialects import DIALECTS, Dialect
from tests.standins.responses import Responses
from tests.standins.server import until

FORMATS = {"chat": Model, "responses": Responses, "messages": Anthropic}
SERVERS = FORMATS | {name: partial(Dialect, name) for name in DIALECTS}
CALLS = [("note", {"text": "naïve\u2028“line”"}), ("note", {}), ("note", {"text": "third"})]
BUSY = Answer("Let me look.\u2028Wait.", CALLS, reasoning="A private train of thought.")


@pytest.fixture
async def server(request):
    async with SERVERS[request.param]() as server:
        yield server
    assert not server.refused


every_provider = pytest.mark.parametrize("server", SERVERS, indirect=True)
every_format = pytest.mark.parametrize("server", FORMATS, indirect=True)


@every_provider
async def test_text_and_parallel_calls_arrive_whole_and_reasoning_stays_out(server):
    server.play(BUSY)
    async with registry(server) as models:
        reply = await models.named().provider.complete(HELLO, preview := Preview())
        assert reply.text == preview.text == BUSY.text
        assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == CALLS
        assert len({call.id for call in reply.calls}) == 3
        assert reply.usage.input >= 50 and reply.usage.output > 1
        assert (await models.named().provider.complete(after(HELLO, reply), Preview())).text.count("Result: done") == 3


@every_provider
async def test_no_call_of_a_reply_that_was_cut_short_is_kept(server):
    server.play(replace(BUSY, cut_short=True))
    async with registry(server) as models:
        reply = await models.named().provider.complete(HELLO, Preview())
        assert (reply.text, reply.calls, reply.truncated) == (BUSY.text, (), True)
        await models.named().provider.complete(after(HELLO, reply, UserMessage("go on")), Preview())


@pytest.mark.parametrize(
    ("server", "field"),
    [
        *((name, BUSY.reasoning) for name in ("chat", "messages", "deepseek", "openrouter", "ollama")),
        ("responses", "sealed-rs_1"),
        ("gemini", "signature-call_1"),
    ],
    indirect=["server"],
)
async def test_reasoning_returns_to_its_own_model_only(server, field):
    server.play(BUSY)
    async with registry(server) as models:
        request = after(HELLO, await models.named().provider.complete(HELLO, Preview()))
        await models.named().provider.complete(request, Preview())
        assert field in json.dumps(server.bodies[-1])
        await models.named("other").provider.complete(request, Preview())
        assert field not in json.dumps(server.bodies[-1])


async def test_one_conversation_passes_through_every_provider_twice():
    async with contextlib.AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(make()) for make in SERVERS.values()]
        providers = [(await stack.enter_async_context(registry(server))).named().provider for server in servers]
        broken = (
            ToolCall("a", "no such.tool", '{"text": '),
            ToolCall("b", "", "[1]"),
            ToolCall("c", "x", '{"a":1e999}'),
        )
        request = after(HELLO, Reply(" ", broken))
        for server, provider in 2 * list(zip(servers, providers, strict=True)):
            server.window = 100_000
            server.play(BUSY)
            reply = await provider.complete(request, Preview())
            calls = tuple(replace(call, id=f"id{len(request.messages)}_{n}") for n, call in enumerate(reply.calls))
            request = after(request, replace(reply, calls=calls))
            assert not server.refused


@pytest.mark.parametrize("server", ["messages"], indirect=True)
async def test_anthropic_caches_keeps_the_order_of_blocks_and_survives_a_new_system_prompt(server):
    server.play(BUSY)
    price = {"input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5}
    async with registry(server, price=price) as models:
        provider = models.named().provider
        first = await provider.complete(HELLO, Preview())
        second = (await provider.complete(after(HELLO, first), Preview())).usage
        kinds = [block["type"] for block in server.bodies[-1]["messages"][1]["content"]]
        assert kinds == ["thinking", "text", *3 * ["redacted_thinking", "tool_use"]]
        assert (first.usage.cached, second.cached) == (0, first.usage.input - 3)
        written = second.input - second.cached - 3
        assert second.cost == pytest.approx((3 * 2 + second.cached * 0.2 + written * 2.5 + second.output * 10) / 1e6)
        await provider.complete(replace(after(HELLO, first), system="Changed."), Preview())


@pytest.mark.parametrize("server", ["messages"], indirect=True)
async def test_reasoning_that_is_refused_is_left_out(server):
    server.play(BUSY)
    async with registry(server) as models:
        reply = await models.named().provider.complete(HELLO, Preview())
        reply.opaque["blocks"][0]["fields"]["thinking"] = "A private [secret:KEY]."
        assert "Result: done" in (await models.named().provider.complete(after(HELLO, reply), Preview())).text
    assert server.refused.pop() == "Invalid `signature` in `thinking` block"


@pytest.mark.parametrize("server", DIALECTS, indirect=True)
async def test_usage_is_the_last_report_and_a_reported_cost_wins(server):
    async with registry(server, price={"input": 1000, "output": 2000, "cache_read": 500}) as models:
        usage = (await models.named().provider.complete(HELLO, Preview())).usage
    assert (usage.input, usage.output, usage.cached) == (100, 10, 64)
    assert usage.cost == pytest.approx(0.25 if server.provider in ("openrouter", "akvan") else 0.088)


@pytest.mark.parametrize("server", ["openrouter"], indirect=True)
async def test_only_claude_gets_cache_marks_on_openrouter(server):
    async with registry(server) as models:
        for name, marks in (("anthropic/claude", 2), ("qwen/qwen3:free", 0)):
            await models.named(name).provider.complete(HELLO, Preview())
            assert (server.bodies[-1]["model"], json.dumps(server.bodies[-1]).count("ephemeral")) == (name, marks)


@pytest.mark.parametrize(
    ("server", "sent"),
    [
        ("chat", {"max_tokens": 99, "reasoning_effort": "low"}),
        ("responses", {"max_output_tokens": 99, "reasoning": {"effort": "low"}, "store": False}),
        ("messages", {"max_tokens": 99, "output_config": {"effort": "low"}}),
    ],
    indirect=["server"],
)
async def test_settings_reach_each_format_under_its_own_names(server, sent):
    async with registry(server, max_output=99, reasoning="low", extra={"model": "replaced"}) as models:
        await models.named().provider.complete(HELLO, Preview())
    assert (sent | {"model": "replaced"}).items() <= server.bodies[-1].items()


@pytest.mark.parametrize("server", ["deepseek", "messages"], indirect=True)
async def test_reasoning_is_turned_off_where_none_is_no_effort(server):
    async with registry(server, reasoning="none") as models:
        await models.named().provider.complete(HELLO, Preview())
    assert server.bodies[-1]["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize("server", ["workersai"], indirect=True)
async def test_workers_ai_lists_its_text_models_from_every_page(server):
    async with registry(server) as models:
        offers = await list_models(models.choice(), server.env)
    assert {offer.name for offer in offers} == {f"@cf/m{n}" for n in range(0, 300, 2)}


async def test_a_server_that_does_not_stream_is_understood(model):
    calls = [{"function": {"name": "note", "arguments": arguments}} for arguments in ({"text": "a"}, "")]
    body = {"choices": [{"message": {"content": "Hi.", "tool_calls": calls}}]}
    model.play(web.Response(text="\n\n" + json.dumps(body), content_type="application/json"))
    async with registry(model) as models:
        reply = await models.named().provider.complete(HELLO, Preview())
    assert (reply.text, [call.arguments for call in reply.calls]) == ("Hi.", ['{"text": "a"}', "{}"])


async def test_streams_do_not_wait_for_each_other(model):
    model.script = lambda request: Answer("Together.", hold=release)
    release = asyncio.Event()
    async with registry(model) as models:
        replies = asyncio.gather(*(models.named().provider.complete(HELLO, Preview()) for _ in range(110)))
        await until(lambda: len(model.requests) == 110)
        release.set()
        assert {reply.text for reply in await replies} == {"Together."}


def picture(name, strips=0):
    return Attachment(name, "image/png", 1, kept=name, strips=strips, remark="It is tall." if strips else "")


async def load_images(picture):
    """A picture's name is its colour."""
    if picture.kept == "gone":
        return []
    return [Image("image/png", base64.b64encode(plain(picture.kept)).decode(), 40, 30)] * picture.image_count


def showing(*pictures):
    return replace(HELLO, messages=(UserMessage("Look.", pictures),), load_images=load_images)


@every_provider
@pytest.mark.parametrize("tool_calls", ["native", "action"])
async def test_pictures_from_people_and_from_tools_reach_the_model_in_order(server, tool_calls):
    request = showing(picture("red"))
    reply = Reply("", tuple(ToolCall(name, "note", "{}") for name in "abc"))
    results = (
        Result("a", "", attachments=(picture("blue"),)),
        Result("b", "It failed.", "error", (picture("white"),)),
        Result("c", "Done."),
    )
    server.window = 100_000
    async with registry(server, images=True, tool_calls=tool_calls) as models:
        await models.named().provider.complete(
            replace(request, messages=(*request.messages, reply, *results)), Preview()
        )
    assert [colours_in(body) for body in server.bodies] == [[RED, BLUE, WHITE]] and not server.refused


async def test_the_model_is_told_of_each_picture_that_it_is_not_shown(model):
    async with registry(model) as models:
        ask = partial(models.named().provider.complete, on_text=Preview())
        await ask(showing(picture("gone"), picture("red", strips=2)))
        assert "gone is not shown: it is no longer kept" in model.seen() and len(images_in(model.bodies[-1])) == 3
        assert "red: It is tall. 2 strips of it follow" in model.seen()
        await ask(showing(*21 * [picture("red")]))
        assert (model.seen().count("newer images"), len(images_in(model.bodies[-1]))) == (10, 11)
        await ask(showing(*8 * [picture("red")], picture("blue", strips=4), *8 * [picture("white")]))
        assert colours_in(model.bodies[-1]) == [BLUE, *8 * [WHITE]] and "strips" not in model.seen()


@pytest.mark.parametrize(
    ("error", "told", "requests"),
    [
        ("image input is not supported - hint: you may need to provide the mmproj", "this model takes no images", 3),
        ("Could not process image", "the model's provider refused the request", 4),
    ],
)
async def test_a_model_that_refuses_images_still_answers(model, error, told, requests):
    refusal = {"error": {"message": error}}
    status = 500 if "mmproj" in error else 400
    model.script = lambda body: web.json_response(refusal, status=status) if images_in(body) else "Can't see."
    async with registry(model) as models:
        for _ in range(2):
            assert (await models.named().provider.complete(showing(picture("red")), Preview())).text == "Can't see."
    assert f"red is not shown: {told}" in model.seen() and len(model.requests) == requests


def test_only_the_images_that_a_model_is_sent_count_toward_its_window():
    messages = showing(picture("red", strips=2), Attachment("a.svg", "image/svg+xml", 1)).messages
    assert [size(messages, most) - size(showing().messages) for most in (None, 2, 0)] == [4800, 3200, 0]
