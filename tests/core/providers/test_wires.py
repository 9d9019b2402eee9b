"""Every provider, through the registry, against a server that refuses what the real one refuses."""

import asyncio
import base64
import contextlib
import io
import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from aiohttp import web
from PIL import Image

from sayso.core.contracts.attachments import Attachment
from sayso.core.contracts.calls import ToolCall
from sayso.core.contracts.journal import Reply, Result
from sayso.core.contracts.models import UserMessage
from sayso.core.providers.listing import list_models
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


def showing(workspace, *names):
    files = tuple(Attachment(name, "image/png", 1) for name in names)
    return replace(HELLO, messages=(UserMessage("Look.", files),), workspace=workspace)


def images_in(body):
    found = re.findall(r'(?:base64,|"image/\w+", "data": ")([\w+/=]+)', json.dumps(body))
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in found]


@every_format
async def test_images_are_shrunk_and_turned_upright_from_people_and_from_tools(server, tmp_path):
    photo = Image.effect_noise((3000, 2000), 80)
    photo.getexif()[0x0112] = 6
    photo.save(tmp_path / "big.jpg", quality=100, exif=photo.getexif())
    Image.new("RGBA", (20, 10)).save(tmp_path / "small.png")
    assert (tmp_path / "big.jpg").stat().st_size > 5_000_000
    request = showing(tmp_path, "big.jpg")
    reply = Reply("", (ToolCall("a", "note", "{}"), ToolCall("b", "note", "{}")))
    results = Result("a", "Drawn.", attachments=(Attachment("small.png", "image/png", 1),)), Result("b", "")
    async with registry(server) as models:
        await models.named().provider.complete(
            replace(request, messages=(*request.messages, reply, *results)), Preview()
        )
    big, small = images_in(server.bodies[-1])
    assert big.width < big.height <= 1568 and len(json.dumps(server.bodies[-1])) < 1_000_000
    assert (small.format, small.size) == ("PNG", (20, 10))


async def test_an_image_that_cannot_be_shown_becomes_a_note(model, tmp_path):
    (workspace := tmp_path / "workspace").mkdir()
    Image.effect_noise((50, 50), 80).save(tmp_path / "outside.png")
    (workspace / "half.png").write_bytes((tmp_path / "outside.png").read_bytes()[:500])
    (workspace / "link.png").symlink_to(Path("../outside.png"))
    async with registry(model) as models:
        await models.named().provider.complete(showing(workspace, "half.png", "link.png", "gone.png"), Preview())
        assert model.seen().count("can't be read as an image") == 3 and not images_in(model.bodies[-1])
        await models.named().provider.complete(showing(tmp_path, *21 * ["outside.png"]), Preview())
        assert (model.seen().count("newer images"), len(images_in(model.bodies[-1]))) == (10, 11)


async def test_a_model_that_turns_out_to_take_no_images_still_answers(model, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    refusal = {"error": {"message": "image input is not supported - hint: you may need to provide the mmproj"}}
    model.script = lambda body: web.json_response(refusal, status=500) if images_in(body) else "Can't see."
    async with registry(model) as models:
        for requests in (2, 3):
            assert (await models.named().provider.complete(showing(tmp_path, "a.png"), Preview())).text == "Can't see."
            assert len(model.requests) == requests
    assert "a.png is not shown: this model takes no images" in model.seen()
