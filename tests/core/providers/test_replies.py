"""What is no part of an answer stays out of it and out of its preview, and all that is stays in."""

import json
from dataclasses import replace

import pytest
from aiohttp import web

from sayso.core.contracts.models import ADVICE, CUT_BY, UserMessage
from tests.core.providers.asking import HELLO, after, ask, events, failure, registry
from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, Model, text_of
from tests.standins.model_dialects import Dialect, Stopped
from tests.standins.responses import Responses

every_format = pytest.mark.parametrize("make", [Model, Responses, Anthropic])


def sent_by(server, parts):
    """A reply in the server's format, with its text in these parts. One part goes unstreamed."""
    if isinstance(server, Anthropic):
        if len(parts) == 1:
            content = [{"type": "text", "text": parts[0]}]
            return web.json_response({"type": "message", "content": content, "stop_reason": "end_turn"})
        return events(
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            *({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": p}} for p in parts),
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}},
        )
    if isinstance(server, Responses):
        if len(parts) == 1:
            message = {"type": "message", "role": "assistant", "content": [{"text": parts[0]}]}
            return web.json_response({"object": "response", "output": [message]})
        deltas = ({"type": "response.output_text.delta", "delta": part} for part in parts)
        return events(*deltas, {"type": "response.completed", "response": {}})
    if len(parts) == 1:
        return web.json_response({"choices": [{"message": {"content": parts[0]}}]})
    deltas = ({"choices": [{"delta": {"content": part}}]} for part in parts)
    return events(*deltas, {"choices": [{"finish_reason": "stop"}]})


def cuttings(text):
    return [text], list(text), [text[start : start + 7] for start in range(0, len(text), 7)]


async def test_what_workers_ai_sends_as_a_number_is_text():
    text, arguments = "[1] costs $0.005, or 100 if true; 0.00001 or 0", {"text": "room 101", "n": 0}
    async with Dialect("workersai") as server, registry(server) as models:
        server.play(Answer(text, [("note", arguments)], reasoning="6 times 0"))
        reply, pieces = await ask(models)
    assert (reply.text, "".join(pieces), json.loads(reply.calls[0].arguments)) == (text, text, arguments)


@every_format
async def test_a_number_is_text_in_any_format(make):
    async with make() as server, registry(server) as models:
        for parts, text in (([0], "0"), (["It is ", 6, 0, "."], "It is 60.")):
            server.play(sent_by(server, parts))
            assert (await ask(models))[0].text == text


async def test_reasoning_that_is_a_number_is_kept_apart(model):
    deltas = [{"reasoning_content": "It is "}, {"reasoning_content": 0}, {"content": "Hi"}]
    model.play(events(*({"choices": [{"delta": delta, "finish_reason": "stop"}]} for delta in deltas)))
    async with registry(model) as models:
        reply, _ = await ask(models)
    assert (reply.text, reply.opaque) == ("Hi", {"reasoning_content": "It is 0"})


async def test_openrouter_s_cost_holds_the_upstream_cost_exactly_once():
    async with Dialect("openrouter") as server, registry(server) as models:
        through_openrouter = (await ask(models))[0].usage.cost
        server.own_key = True
        assert (through_openrouter, (await ask(models))[0].usage.cost) == (0.25, pytest.approx(0.26))


@pytest.mark.parametrize(("cost", "total"), [(0, 0.25), (0.25, 0.25)])
async def test_with_no_flag_a_cost_of_nothing_shows_that_the_key_is_the_person_s_own(model, cost, total):
    usage = {"cost": cost, "cost_details": {"upstream_inference_cost": 0.25}}
    model.play(web.json_response({"choices": [{"message": {"content": "Hi"}}], "usage": usage}))
    async with registry(model) as models:
        assert (await ask(models))[0].usage.cost == total


async def test_gemini_s_filters_end_a_reply_as_cut_off_declined_or_broken():
    half = {"text": "It was the best of", "calls": [("note", {})]}
    async with Dialect("gemini") as gemini, registry(gemini, retries=0) as models:
        gemini.play(Stopped(**half, finish_reason="content_filter: RECITATION"))
        reply, _ = await ask(models)
        assert (reply.text, reply.calls, reply.truncated, CUT_BY in reply.opaque) == (half["text"], (), True, True)
        for answer, kind, words in (
            (Stopped(finish_reason="content_filter: RECITATION"), "refused", "declined"),
            (Stopped(**half, finish_reason="content_filter: PROHIBITED_CONTENT"), "refused", "declined"),
            (Stopped(**half, finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"), "unavailable", "broken"),
        ):
            gemini.play(answer)
            caught = await failure(models)
            assert (caught.kind, words in str(caught), caught.usage.input) == (kind, True, 100)


async def test_a_broken_call_is_asked_for_again_and_both_tries_are_counted():
    async with Dialect("gemini") as gemini, registry(gemini) as models:
        gemini.play(Stopped("Half", finish_reason="function_call_filter: MALFORMED_FUNCTION_CALL"), "Whole.")
        reply, pieces = await ask(models)
    assert (reply.text, reply.usage.input, pieces) == ("Whole.", 200, ["Half", None, "Whole."])


@pytest.mark.parametrize(
    ("make", "body"),
    [
        (Model, {"choices": [{"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}),
        (Responses, {"object": "response", "status": "cancelled"}),
        (Anthropic, {"type": "message", "content": [], "stop_reason": "schema_enforcement_failed"}),
    ],
)
async def test_no_format_passes_a_failed_reply_as_whole(make, body):
    async with make() as server, registry(server, retries=0) as models:
        server.play(web.json_response(body))
        assert (await failure(models)).kind == "unavailable"


REASONED = [
    "<thought>…</thought>Hello there.",
    "\n<thinking>\nPrivate.\n</thinking>\n\nHello there.",
    "<Thought>Private.</Thought> Hello there.",
    "<think></think><reasoning>Private.</reasoning>Hello there.",
    "<think>Private: `</think>` ends it, and </thought> doesn't.</think>Hello there.",
    "<think> is it a greeting? Yes. </think> Hello there.",
    "[THINK]Private.[/THINK]Hello there.",
    "◁think▷Private.◁/think▷Hello there.",
    "<seed:think>Private.</seed:think>Hello there.",
    "<|channel>thought\nPrivate.<channel|>Hello there.",
    "<|channel|>analysis<|message|>Private.<|end|><|start|>assistant<|channel|>final<|message|>Hello there.",
]
ONLY_TALK = [
    "Gemma writes <thought>this</thought> first.",
    "`<thinking>` opens it, and `</thinking>` ends it.",
    "```\n<think>\nhm\n</think>\n```",
    "<think> is the tag that Qwen uses.",
    "<thinking> and </thinking> are Claude's.",
    "<think>...</think> holds the reasoning.",
    "<thinking> is the tag that opens it, and </thinking> ends it. Use both.",
    "<think> tags hold reasoning:\n```\n<think>hm</think>\n```",
    "<thinking> Tags sind für das Nachdenken.",
    "<think> 是一个标签。",
    'Like so:\n<tool_call>\n{"name": "get_weather", "arguments": {}}\n</tool_call>\nPlease note the tags.',
    "<thinker>Plato</thinker>",
    "[Think](https://example.org) again.",
    "  <thin",
    '<tool_call> is what Qwen writes, as in `<tool_call>{"name": "note"}`.',
    'Like so:\n```\n<tool_call>\n{"name": "note", "arguments": {}}\n</tool_call>\n```',
    'It wrote:\n\n> <tool_call>{"name": "note", "arguments": {}}</tool_call>',
    'Qwen writes <tool_call>{"name": "note"}</tool_call> to call a tool.',
    '{"name": "Ada", "arguments": {}}',
    "a < b, and [TOOL",
]
STRAY = [
    '<tool_call>\n{"name": "note", "arguments": {"text": "a"}}\n</tool_call>',
    'Let me look.<tool_call>{"name": "note", "arguments": {}}</tool_call>',
    'Let me look.\n<tool_call>{"name": "made_up", "arguments": {"text": ',
    "<tool_call>note<arg_key>text</arg_key><arg_value>a</arg_value></tool_call>",
    "<function=note>\n<parameter=text>a</parameter>\n</function>",
    '[TOOL_CALLS]note[ARGS]{"text": "a"}',
    '[TOOL_CALLS][{"name": "note", "arguments": {}}]',
    '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="note">',
    '<|tool_call>call:note{text:"a"}<tool_call|>',
    ' {"name": "note", "parameters": {"text": "a"}}',
]


@every_format
async def test_reasoning_in_any_marks_never_shows_however_it_is_cut(make):
    async with make() as server, registry(server) as models:
        for parts in (parts for text in REASONED for parts in cuttings(text)):
            server.play(sent_by(server, parts))
            reply, pieces = await ask(models)
            assert (reply.text, "".join(pieces)) == ("Hello there.", "Hello there."), parts
            assert len(pieces) > 1 or len(parts) < 15


@every_format
async def test_an_answer_that_only_talks_of_marks_keeps_every_character(make):
    async with make() as server, registry(server) as models:
        for text, parts in ((whole, parts) for whole in ONLY_TALK for parts in cuttings(whole)):
            server.play(sent_by(server, parts))
            reply, pieces = await ask(models)
            assert (reply.text, "".join(pieces)) == (text, text), parts


async def test_marks_that_the_person_asks_for_stay_until_the_next_question(model):
    laid_out = "<reasoning>Both are even.</reasoning>\n<answer>Yes</answer>"
    example = 'Like so:\n<tool_call>{"name": "get_weather", "arguments": {}}</tool_call>'
    async with registry(model) as models:

        async def answer(request, text):
            model.play(text)
            reply, pieces = await ask(models, request)
            assert "".join(pieces) == reply.text
            return reply

        asked = replace(HELLO, messages=(UserMessage("Use <reasoning> and <answer>, not <think>. Or a tool call?"),))
        assert (await answer(asked, example)).text == example
        reply = await answer(asked, f"<think>Private.</think>{laid_out}")
        assert reply.text == laid_out
        assert (await answer(after(asked, reply, *HELLO.messages), laid_out)).text == "<answer>Yes</answer>"


async def test_reasoning_that_never_closes_is_no_answer(model):
    async with registry(model) as models:
        for answer in (
            Answer("<thought> well, privately", cut_short=True),
            Answer("<thinking> well, privately", [("note", {})]),
            Answer("<think>\nPrivate."),
        ):
            model.play(answer)
            reply, pieces = await ask(models)
            assert (reply.text, pieces) == ("", [])


@every_format
async def test_a_call_left_in_the_text_never_shows_or_runs_and_the_model_is_corrected(make):
    async with make() as server, registry(server) as models:
        for text, parts in ((whole, parts) for whole in STRAY for parts in cuttings(whole)):
            server.play(sent_by(server, parts), Answer(calls=[("note", {"text": "b"})]))
            reply, pieces = await ask(models)
            assert (reply.text, [call.arguments for call in reply.calls]) == ("", ['{"text": "b"}']), parts
            assert "".join(pieces[:-1]).strip() in ("", "Let me look.") and pieces[-1] is None
            written, correction = map(text_of, server.requests[-1]["messages"][-2:])
            assert written == text and "Nothing was run" in correction
            assert 'tool_calls = "action"' in reply.opaque[ADVICE]
        assert not server.refused


async def test_a_model_that_keeps_writing_calls_as_text_fails_with_the_setting_that_helps(model):
    model.script = lambda request: STRAY[0]
    async with registry(model) as models:
        caught = await failure(models)
    assert 'tool_calls = "action"' in str(caught) and len(model.requests) == 3 and caught.usage.output > 40


async def test_markup_beside_a_real_call_or_before_the_output_limit_is_only_dropped(model):
    async with registry(model) as models:
        for answer, calls in ((Answer(STRAY[1], [("note", {})]), 1), (Answer(STRAY[2], cut_short=True), 0)):
            model.play(answer)
            reply, pieces = await ask(models)
            assert (reply.text, "".join(pieces).strip(), len(reply.calls)) == ("Let me look.", "Let me look.", calls)


async def test_prose_after_such_markup_stays(model):
    model.play(Answer(f"Before.\n{STRAY[0]}\nAfter.", [("note", {})]))
    async with registry(model) as models:
        reply, pieces = await ask(models)
    assert reply.text == "".join(pieces) == "Before.\n\nAfter."


async def test_a_model_that_should_write_actions_is_told_their_form(model):
    model.play(STRAY[0], '<action>{"tool": "note"}</action>')
    async with registry(model, tool_calls="action") as models:
        reply, _ = await ask(models)
    assert [call.name for call in reply.calls] == ["note"] and ADVICE not in reply.opaque
    assert "Make it again as <action>" in model.seen()
