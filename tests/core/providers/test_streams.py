"""However a server cuts a reply into events and bytes, the same reply comes out; and half a reply never does."""

import asyncio
import itertools
import json
import random

import pytest
from aiohttp import web

from sayso.core.contracts.models import ModelError
from tests.core.providers.asking import HELLO, Preview, registry
from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, Model
from tests.standins.responses import Responses

WORDS = ["a", " ", "\n", "\r\n", "\u2028", "\x85", "é", "🙂", '"', "\\", "}", "{", "data: ", "[DONE]", "<", "<think"]


def cut(chance, whole, most=5):
    edges = [0, *sorted(chance.choices(range(len(whole) + 1), k=chance.randrange(most))), len(whole)]
    return [whole[a:b] for a, b in itertools.pairwise(edges)]


def chat(chance, text, calls):
    style = chance.choice(["usual", "interleaved", "no index", "one index", "no id", "neither", "ids repeated"])
    deltas, streams = [{"content": piece} for piece in cut(chance, text)], []
    for n, (name, arguments) in enumerate(calls):
        index = {"no index": {}, "neither": {}, "one index": {"index": 0}}.get(style, {"index": n})
        first = {} if style in ("no id", "neither") else {"id": f"id{n}"}
        later = first if style == "ids repeated" else chance.choice([{}, {"id": ""}, {"id": None}])
        opening, *rest = [arguments] if style == "neither" else cut(chance, arguments)
        streams.append([index | first | {"function": {"name": name, "arguments": opening}}])
        streams[-1] += [index | later | {"function": {"arguments": piece}} for piece in rest]
    ordered = itertools.zip_longest(*streams) if style == "interleaved" else streams
    deltas += [{"tool_calls": [piece]} for group in ordered for piece in group if piece]
    return [*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": "novel"}]}]


def responses(chance, text, calls):
    items = [{"type": "message", "content": [{"text": text}]}]
    items += [{"type": "function_call", "name": name, "arguments": arguments} for name, arguments in calls]
    events = [{"type": "response.output_text.delta", "delta": piece} for piece in cut(chance, text)]
    events = chance.choice([[], events]) + chance.choice([0, 1]) * [
        {"type": "response.output_item.done", "item": item} for item in items
    ]
    return [*events, {"type": "response.completed", "response": {"output": items}}]


def messages(chance, text, calls):
    blocks = [({"type": "text", "text": ""}, "text_delta", "text", text)]
    blocks += [({"type": "tool_use", "id": "", "name": n}, "input_json_delta", "partial_json", a) for n, a in calls]
    events = []
    for index, (block, kind, field, whole) in enumerate(blocks):
        events += [{"type": "content_block_start", "index": index, "content_block": block}, {"type": "ping"}]
        deltas = [{"type": kind, field: piece} for piece in cut(chance, whole)]
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
    return [*events, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}]


def stream(pieces):
    async def body():
        for piece in filter(None, pieces):
            yield piece
            await asyncio.sleep(0.001)

    return web.Response(body=body(), content_type="text/event-stream")


@pytest.mark.parametrize(("make", "encode"), [(Model, chat), (Responses, responses), (Anthropic, messages)])
async def test_any_cutting_gives_the_whole_reply_or_none(make, encode):
    async with make() as server, registry(server, retries=0) as models:
        for seed in range(80):
            chance = random.Random(seed)
            text, *values = ("".join(chance.choices(WORDS, k=chance.randrange(9))) for _ in range(chance.randint(1, 4)))
            calls = [(f"tool{n % 2}", json.dumps({"text": v}, ensure_ascii=False)) for n, v in enumerate(values)]
            end = chance.choice(["\n\n", "\r\n\r\n"])
            events = encode(chance, text, calls)
            raw = "".join(f"data:{json.dumps(event, ensure_ascii=False)}{end}" for event in events).encode()
            server.play(stream(cut(chance, raw, 9)), stream([raw[: chance.randrange(len(raw) - 4)]]))

            reply = await models.named().provider.complete(HELLO, preview := Preview())
            assert (reply.text, preview.text, [(c.name, c.arguments) for c in reply.calls]) == (text, text, calls), seed
            with pytest.raises(ModelError, match="broke off"):
                await models.named().provider.complete(HELLO, preview := Preview())
            assert not preview.text


async def test_reasoning_that_only_closes_its_tag_is_dropped():
    kept = ["Write `</think>` last.", "```\n</think>\n```", "Like this:\n<think>\nhm\n</think>\nok"]
    async with Model() as server, registry(server) as models:
        for written, answer in [("Let me see.\n</think>\n\nFour.", "Four."), *zip(kept, kept, strict=True)]:
            server.play(written)
            reply = await models.named().provider.complete(HELLO, preview := Preview())
            assert (reply.text, preview.text) == (answer, answer)


async def test_such_reasoning_stays_out_of_the_preview_of_a_model_that_is_known_for_it():
    async def previewed(answer):
        server.play(answer)
        pieces = []
        reply = await models.named().provider.complete(HELLO, pieces.append)
        assert "".join(pieces) == reply.text  # Nothing was shown and taken back.
        return reply.text, len(pieces) > 1

    long = "Four, as anyone who can count will tell you."
    async with Model() as server:
        async with registry(server, name="DeepSeek-R1-Distill") as models:
            assert await previewed(f"A private thought.</think>{long}") == (long, True)
            assert await previewed(Answer("A private thought that never ends", cut_short=True)) == ("", False)
        async with registry(server, name="DeepSeek-R1-Distill") as models:
            assert [await previewed(long), await previewed(long)] == [(long, False), (long, True)]
        async with registry(server) as models:
            server.play("A first thought.\n</think>\n\nFour.")
            await models.named().provider.complete(HELLO, Preview())
            assert await previewed(f"A private thought.\n</think>\n\n{long}") == (long, True)
            # Once it answers plainly, nothing that it writes is taken for reasoning.
            assert await previewed(long) == (long, False)
            assert await previewed(Answer(long, cut_short=True)) == (long, False)
            assert [await previewed(long), await previewed(long)] == [(long, False), (long, True)]
