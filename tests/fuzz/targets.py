"""What must hold for any input. Each target takes bytes, and fails by raising."""

import asyncio
import contextlib
import itertools
import json
import re
from functools import cache
from pathlib import PurePath

import httpx

from sayso.channels.discord import render as discord
from sayso.channels.document import CARD_MARK
from sayso.channels.markdown.blocks import parse
from sayso.channels.protocol import Part
from sayso.channels.slack import render as slack
from sayso.channels.slack.streams import settled
from sayso.channels.slack.text import readable
from sayso.channels.split import split
from sayso.channels.telegram import render as telegram
from sayso.channels.terminal.render import ansi
from sayso.core.contracts.journal import Reply
from sayso.core.contracts.models import ModelError
from sayso.core.providers.action import ActionCodec
from sayso.core.providers.action_tags import TagReader
from sayso.core.secrets.masking import Secrets
from sayso.core.shell.judge import judge, judge_in_this_process
from sayso.core.store.codec import ENTRY
from sayso.core.workspace.merge import Merged, has_conflict, merge
from sayso.core.workspace.text import diff
from tests.core.providers.asking import HELLO, after, models_of
from tests.core.workspace.patching import applied
from tests.fuzz import inputs, proxy
from tests.standins import discord_markup, slack_content
from tests.standins.telegram import Telegram

_TELEGRAM = Telegram()


def _letters(blocks):
    return "".join("".join(block.text.split()) for block in blocks)


def _shows(text, blocks):
    """The same letters and digits, in order. A link's address may follow its label."""
    pattern = ""
    for block in blocks:
        pattern += _alphanumeric(block.prefix)
        for (_, url), run in itertools.groupby(block.spans, lambda span: (span.styles, span.url)):
            pattern += _alphanumeric("".join(span.text for span in run)) + (url and f"(?:{_alphanumeric(url)})?")
    return (shown := _alphanumeric(text)) == pattern or re.fullmatch(pattern, shown)


def _alphanumeric(text):
    return re.sub(r"[\W_]", "", text)


def _parts(data, renderer):
    markdown = inputs.text(data, inputs.MARKDOWN)
    blocks = parse(markdown)
    parts = split(blocks, renderer.TEXT_LIMIT, renderer.measure)
    assert bool(parts) == bool(markdown.strip())
    assert _letters(itertools.chain(*parts)) == _letters(blocks)
    return parts


def telegram_text(data):
    for blocks in _parts(data, telegram):
        text, entities = telegram.render(blocks)
        shown = _TELEGRAM.shown(text, entities)
        assert not shown.pings and CARD_MARK not in shown.text
        assert _shows(shown.text, blocks)


def slack_text(data):
    for part in map(Part, _parts(data, slack)):
        edited, streamed = slack_content.content_of(slack.render(part)), slack_content.parsed(settled(part))
        assert not (edited.pings or edited.links or streamed.pings or streamed.links)
        linked = slack_content.content_of(slack.render(part, links=True))
        assert not linked.pings
        assert CARD_MARK not in edited.text + streamed.text + linked.text
        source = _alphanumeric("".join(block.prefix + block.text for block in part.blocks))
        assert source.startswith(_alphanumeric(streamed.text))
        assert _shows(edited.text, part.blocks) and _shows(linked.text, part.blocks)
    readable(inputs.text(data, inputs.MARKDOWN), {})


def discord_text(data):
    for blocks in _parts(data, discord):
        content = discord.render(blocks)
        assert content and len(content.encode("utf-16-le")) <= 4000
        seen = discord_markup.read(content)
        assert CARD_MARK not in seen.text
        assert _shows(seen.text, blocks)
        assert len(seen.code) == sum(block.kind == "code" for block in blocks)
        discord.unescape(content)


def terminal_text(data):
    shown = ansi(Part(tuple(parse(inputs.text(data, inputs.MARKDOWN, run=20)))), 80)
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", re.sub(r"\x1b\[[\d;]*m", "", shown))


@cache
def _runner():
    return asyncio.Runner()


def _through_the_journal(reply):
    stored = ENTRY.load(ENTRY.dump(reply := Secrets().scrub(reply)))
    assert (stored.text, stored.calls) == (reply.text, reply.calls)
    return stored


class _Saying:
    def __init__(self, pieces):
        self._pieces = pieces

    async def complete(self, request, on_text):
        for piece in self._pieces:
            on_text(piece)
        return Reply("".join(self._pieces))


def actions(data):
    """Any text gives its prose and its calls however it is cut, and a sound action before it is always a call."""
    text, step = inputs.text(data[1:], inputs.ACTIONS, run=20), data[0] % 9 + 1 if data else 1
    _decoded(text, step)
    assert _decoded(inputs.ACTION + text, step)[0] == _NOTE
    quoting = json.dumps({"tool": "note", "args": {"text": text}})
    assert _decoded(f"<action>{quoting}</action>", step) == [("note", {"text": text})]


_NOTE = ("note", {"text": "a"})


def _decoded(text, step):
    """Each action's tool and arguments, or None for a malformed one, which must fail the whole reply."""
    pieces, whole, shown = [text[i : i + step] for i in range(0, len(text), step)], TagReader(), []
    prose, rest = whole.feed(text), whole.finish()
    written = [_action(block) for block in whole.blocks]
    try:
        reply = _runner().run(ActionCodec(_Saying(pieces)).complete(HELLO, shown.append))
    except ModelError:
        assert None in written
        return written
    assert "".join(shown) == prose and reply.text == (prose + rest).strip()
    assert repr([(call.name, json.loads(call.arguments)) for call in reply.calls]) == repr(written)  # NaN != NaN.
    _through_the_journal(reply)
    return written


def _action(block):
    try:
        rest = {"args": {}, **json.loads(block, strict=False)}
        name, arguments = rest.pop("tool"), rest.pop("args")
    except (ValueError, TypeError, KeyError, RecursionError):
        return None
    return (name, arguments) if name and isinstance(name, str) and isinstance(arguments, dict) and not rest else None


_CALL = {"index": 0, "id": "a", "function": {"name": "note", "arguments": "{}"}, "extra_content": {"google": {}}}
_DETAIL = {"type": "reasoning.text", "text": "so", "index": 0, "signature": "s"}
_TOKENS = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11, "cost": 0.1}
_ITEMS = [
    {"type": "reasoning", "id": "r", "encrypted_content": "e"},
    {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Hi"}]},
    {"type": "function_call", "id": "f", "call_id": "a", "name": "note", "arguments": "{}"},
]
_BLOCKS = [
    {"type": "text", "text": "Hi"},
    {"type": "tool_use", "id": "a", "name": "note", "input": {}},
    {"type": "thinking", "thinking": "so", "signature": "s"},
]
_USAGE = {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 1}}
_EVENTS = {
    "chat": [
        {"choices": [{"delta": {"content": "Hi", "reasoning_content": "so", "reasoning_details": [_DETAIL]}}]},
        {"choices": [{"delta": {"content": [{"type": "text", "text": "<think>"}], "tool_calls": [_CALL]}}]},
        {"choices": [{"message": {"content": "Hi", "tool_calls": [_CALL]}, "finish_reason": "stop"}]},
        {"choices": [], "usage": _TOKENS | {"prompt_tokens_details": {"cached_tokens": 1}}},
        {"error": {"message": "No.", "code": 500, "type": "server_error", "metadata": {"raw": "x"}}},
    ],
    "responses": [
        {"type": "response.output_text.delta", "delta": "Hi"},
        *({"type": "response.output_item.done", "item": item} for item in _ITEMS),
        {"type": "response.completed", "response": {"status": "completed", "output": _ITEMS, "usage": _USAGE}},
        {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}},
    ],
    "messages": [
        {"type": "message_start", "message": {"usage": _USAGE}},
        *({"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(_BLOCKS)),
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi"}},
        {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": "{}"}},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": _USAGE},
    ],
}
_SOUND = {"chat": (2, 3), "responses": (0, 1, 2, 3, 4), "messages": (0, 1, 2, 5, 6)}
"""The events that make a whole reply."""
_PRESETS = {"chat": "openai-compatible", "responses": "openai", "messages": "anthropic"}


@cache
def _provider(api):
    model = {"provider": _PRESETS[api], "name": "m", "base_url": "http://127.0.0.1:1/v1", "api_key_env": "KEY"}
    return models_of({"model": model | {"retries": 0}}, {"KEY": "none"}).named().provider._make().inner


def streams(data):
    """Any events give a reply that can be stored and sent back, or else a `ModelError`. Sound ones give a reply."""
    api = list(_EVENTS)[data[0] % 3 if data else 0]
    _runner().run(_exchange(api, inputs.events(data[1:], _EVENTS[api])))


async def _exchange(api, events):
    request = HELLO
    with contextlib.suppress(ModelError):
        request = after(HELLO, _through_the_journal(await _complete(api, HELLO, events)))
    reply = await _complete(api, request, [_EVENTS[api][n] for n in _SOUND[api]])
    assert (reply.text, [(call.name, call.arguments) for call in reply.calls]) == ("Hi", [("note", "{}")])
    await _complete(api, after(request, _through_the_journal(reply)), [_EVENTS[api][n] for n in _SOUND[api]])


async def _complete(api, request, events):
    async def send(post):
        json.dumps(post.body, allow_nan=False)  # No server reads NaN or Infinity.
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, text=body)

    provider = _provider(api)
    provider.connection._send = send  # In place of the network.
    return await provider.complete(request, lambda piece: piece is None or piece + "")


def shell(data):
    """Verdicts only: nothing here is ever run."""
    text, folder, home = inputs.text(data, inputs.SHELL, run=40), PurePath("/home/user/site"), PurePath("/home/user")
    for exposed in (False, True):  # A child process for each would be slow, and out of the fuzzer's sight.
        judge_in_this_process(text, folder, home, exposed)
    assert not judge_in_this_process(f"touch x\n{text}", folder, home, False).read_only
    assert judge(f"rm -rf /\n{text}", folder, home).block


def diffs(data):
    old, new = (inputs.text(data[start::2], inputs.LINES) for start in range(2))
    assert applied(old, diff("file", old, new)) == new


def merges(data):
    """The order of the sides does not matter, and a change far from the other side's is always taken."""
    base, ours, theirs = (inputs.text(data[start::3], inputs.LINES).encode() for start in range(3))
    merged, swapped = merge(base, ours, theirs), merge(base, theirs, ours)
    assert merged.clean == swapped.clean != has_conflict(merged.data)
    assert merged == swapped or not merged.clean
    apart = b"".join(b"%d\n" % number for number in range(40))
    assert merge(apart + base, apart + ours, b"top\n" + apart + base) == Merged(b"top\n" + apart + ours, clean=True)


TARGETS = {
    target.__name__: target
    for target in (telegram_text, slack_text, discord_text, terminal_text, actions, streams, shell, diffs, merges)
} | {target.__name__: target for target in proxy.TARGETS}
