"""Parsing, splitting and rendering, on any text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from channels.document import CARD_MARK, parse
from channels.split import split
from channels.telegram.render import TEXT_LIMIT, measure, render, units
from core.markup import code, escape, fence

PIECES = ["**", "_", "`", "```", "\n", "\n\n", "- ", "> ", "# ", "1. ", "|", "|-|-|\n", "[a](https://a.b)", "[", "<i>"]
markdown = st.lists(
    st.tuples(
        st.sampled_from([*PIECES, "word ", "😀", "@name", CARD_MARK, "\\", "&amp;", "    "]),
        st.sampled_from([1, 1, 1, 2, 700]),
    ),
    max_size=25,
).map(lambda runs: "".join(piece * count for piece, count in runs))
line = st.lists(
    st.sampled_from([*PIECES[:4], *PIECES[6:11], "a", "\\", "&lt;", "<b>", "![x](y)", "~~"]), min_size=1
).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def letters(blocks):
    return "".join("".join(block.text.split()) for block in blocks)


@seeded
@given(markdown)
def test_every_part_fits_telegram_and_nothing_is_lost(text):
    blocks = parse(text)
    parts = split(blocks, TEXT_LIMIT, measure)
    assert letters(block for part in parts for block in part) == letters(blocks)
    assert bool(parts) == bool(text.strip())
    for part in parts:
        shown, entities = render(part)
        assert shown.strip() and units(shown) <= TEXT_LIMIT and len(entities) <= 100
        assert all(0 <= e["offset"] < e["offset"] + e["length"] <= units(shown) for e in entities)
        assert CARD_MARK not in shown


@seeded
@given(line)
@pytest.mark.parametrize("quote", [escape, code, fence])
def test_quoted_text_stays_text(quote, text):
    (block,) = parse(quote(text.strip()))
    assert block.text.strip() == text.strip() and not block.prefix and not block.quoted


def test_a_long_code_block_is_code_in_every_part():
    parts = split(parse(fence("print(1)\n" * 1000, "python")), TEXT_LIMIT, measure)
    assert len(parts) == 3
    assert all((block.kind, block.language, block.text[:5]) == ("code", "python", "print") for (block,) in parts)


@pytest.mark.parametrize("text", ["@someone", "`@`someone", "@so*meone*", "[@some](https://a.b)one"])
def test_a_mention_is_code_on_telegram_whatever_its_styles(text):
    shown, entities = render(parse(f"ask {text} now"))
    assert shown == "ask @someone now"
    assert [at for e in entities for at in range(e["offset"], e["offset"] + e["length"])] == list(range(4, 12))
    assert {entity["type"] for entity in entities} == {"code"}
