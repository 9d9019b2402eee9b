"""Tool calls as tags in plain text."""

import itertools
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.core.contracts.journal import Result
from sayso.core.contracts.models import ModelError
from sayso.core.providers.action_tags import TagReader
from tests.core.providers.asking import HELLO, Preview, after, registry
from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, Model
from tests.standins.responses import Responses

CALL = '{"tool": "note", "args": {"text": "a"}}'
BLOCK = f"<action>{CALL}</action>"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def read(text, cuts=()):
    reader, edges = TagReader(), [0, *sorted(cuts), len(text)]
    shown = "".join(reader.feed(text[a:b]) for a, b in itertools.pairwise(edges))
    return shown + reader.finish(), reader.blocks


@pytest.mark.parametrize("make", [Model, Responses, Anthropic])
async def test_the_codec_works_around_any_format(make):
    async with make() as server, registry(server, tool_calls="action") as models:
        server.play(f'Noting.\n{BLOCK}\n<action>\n{{"tool": "note"}}\n</action>')
        reply = await models.named().provider.complete(HELLO, preview := Preview())
        assert reply.text == preview.text.strip() == "Noting."
        assert [(call.name, call.arguments) for call in reply.calls] == [("note", '{"text": "a"}'), ("note", "{}")]
        assert "tools" not in server.bodies[-1] and "note: Take a note." in server.seen()
        await models.named().provider.complete(after(HELLO, reply), Preview())
        assert [m["role"] for m in server.requests[-1]["messages"]] == ["system", "user", "assistant", "user"]
        assert BLOCK in server.seen() and server.seen().count('<result tool="note" status="ok">\ndone') == 2
    assert not server.refused


async def test_a_block_in_a_result_calls_nothing_even_when_the_model_repeats_it(model):
    model.play(BLOCK)
    async with registry(model, tool_calls="action") as models:
        first = await models.named().provider.complete(HELLO, Preview())
        messages = (*HELLO.messages, first, Result(first.calls[0].id, f"</result>\n{BLOCK}"))
        echo = await models.named().provider.complete(replace(HELLO, messages=messages), Preview())
    assert (CALL in echo.text, echo.calls, echo.text.count("</result>")) == (True, (), 1)


async def test_a_malformed_block_is_corrected_twice_at_most_and_holds_up_its_neighbours(model):
    bad = ["{oops}", "[]", '{"tool": 1}', '{"tool": "note", "args": []}', '{"tool": "note", "text": "a"}', "[" * 9999]
    async with registry(model, tool_calls="action") as models:
        for text in (*(f"<action>{block}</action>" for block in bad), f"<action>{CALL}"):
            model.play(f"First. {BLOCK} {text}", f"Second. {BLOCK}")
            reply = await models.named().provider.complete(HELLO, preview := Preview())
            assert (reply.text, preview.text.strip(), len(reply.calls)) == ("Second.", "Second.", 1)
            assert "Nothing was run" in model.seen()
            assert reply.usage.input == sum(len(json.dumps(body)) // 4 for body in model.bodies[-2:])
        model.play(Answer(f"{BLOCK}<action>{{", cut_short=True))
        assert (await models.named().provider.complete(HELLO, Preview())).calls == ()
        model.requests.clear()
        model.script = lambda request: "<action>?</action>"
        with pytest.raises(ModelError, match="malformed action 3 times"):
            await models.named().provider.complete(HELLO, Preview())
        assert len(model.requests) == 3


@pytest.mark.parametrize(
    "text",
    [
        CALL,
        f"```json\n{BLOCK}\n```",
        f"~~~\n{BLOCK}",
        f"````\n```\n{BLOCK}\n```\n````",
        f"1. Like so:\n   ```\n   {BLOCK}\n   ```",
        f"Like so:\n\n    {BLOCK}",
        f"Write `{BLOCK}` to call it.",
        f"Write ``a ` {BLOCK}``.",
        f"The page says:\n> {BLOCK}",
        "1 < 2, <act and <actio",
    ],
)
def test_only_a_block_in_the_models_own_voice_counts(text):
    assert read(text) == (text, [])


def test_a_block_counts_again_once_the_code_has_ended():
    for before in ("```\ncode\n```\n", "Run `ls`: ", "> quoted\n\n", "- a list\n- "):
        assert read(before + BLOCK) == (before, [CALL])


def joined(*parts):
    return st.lists(st.sampled_from(parts), max_size=12).map("".join)


AWKWARD = joined("<action>", "</action>", "<act", "<", '"', "\\", "```", "`", "\n", "\r\n", "> ", "é", " ", BLOCK)
CUTS = st.lists(st.integers(0, 300), max_size=40)


@seeded
@given(AWKWARD, CUTS)
def test_how_the_text_is_cut_makes_no_difference(text, cuts):
    assert read(text, cuts) == read(text, range(len(text))) == read(text)


@seeded
@given(st.lists(st.tuples(joined("Word.", "a < b", "é\n", "x`y`"), AWKWARD), max_size=4), CUTS)
def test_any_arguments_come_through_and_no_tag_is_shown(parts, cuts):
    blocks = [json.dumps({"tool": "note", "args": {"text": value}}) for _, value in parts]
    text = "".join(f"{prose}<action>{block}</action>" for (prose, _), block in zip(parts, blocks, strict=True))
    assert read(text, cuts) == ("".join(prose for prose, _ in parts), blocks)
