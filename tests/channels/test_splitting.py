"""Parsing, splitting and rendering, on any text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.channels.document import CARD_MARK
from sayso.channels.markdown.blocks import parse
from sayso.channels.split import split
from sayso.channels.telegram.render import TEXT_LIMIT, measure, render, units
from sayso.core.text.markup import fence

PIECES = ["**", "_", "`", "```", "\n", "\n\n", "- ", "> ", "# ", "1. ", "|", "|-|-|\n", "[a](https://a.b)", "[", "<i>"]
markdown = st.lists(
    st.tuples(
        st.sampled_from([*PIECES, "word ", "😀", "@name", CARD_MARK, "\\", "&amp;", "    "]),
        st.sampled_from([1, 1, 1, 2, 700]),
    ),
    max_size=25,
).map(lambda runs: "".join(piece * count for piece, count in runs))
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


def test_a_long_code_block_is_code_in_every_part():
    parts = split(parse(fence("print(1)\n" * 1000, "python")), TEXT_LIMIT, measure)
    assert len(parts) == 3
    assert all((block.kind, block.language, block.text[:5]) == ("code", "python", "print") for (block,) in parts)


@pytest.mark.parametrize("text", ["@someone", "`@`someone", "@so**meone**"])
def test_a_mention_is_code_on_telegram_whatever_its_styles(text):
    shown, entities = render(parse(f"ask {text} now"))
    assert shown == "ask @someone now"
    assert [at for e in entities for at in range(e["offset"], e["offset"] + e["length"])] == list(range(4, 12))
    assert {entity["type"] for entity in entities} == {"code"}


def test_a_link_with_a_mention_in_its_label_is_written_out_on_telegram():
    shown, entities = render(parse("ask [@someone](https://example.org) now"))
    assert shown == "ask @someone (https://example.org) now"
    assert entities == [{"type": "code", "offset": 4, "length": 8}]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Open README.md.", ["README.md"]),
        ("Run **setup.py**, then (deploy.sh) or **main**.rs", ["setup.py", "deploy.sh", "main.rs"]),
        ("See pkg/__init__.py:12, ~/a.zip and user.name", ["pkg/__init__.py", "~/a.zip", "user.name"]),
        ("# Changes to notes.org.md", ["notes.org.md"]),
        ("打开README.md。отчёт.md 报告.md", ["README.md", "отчёт.md", ".md"]),
        ("https://example.org/README.md?a=b.py example.org/a.md www.example.de a@example.de", []),
        ("Try example.io, example.co.uk/news or example.de.", []),
        ("[README.md](https://example.org) e.g. 3.14, v1.2 or Node.js... at 5 p.m.", []),
    ],
)
def test_a_name_that_telegram_would_link_is_code(text, names):
    shown, entities = render(parse(text))
    coded = {at for e in entities if e["type"] == "code" for at in range(e["offset"], e["offset"] + e["length"])}
    assert "".join(c if at in coded else " " for at, c in enumerate(shown)).split() == names


def test_a_message_still_fits_telegram_with_its_links_written_out():
    url = f"https://example.org/{'a' * 200}"
    parts = [render(part, links=False) for part in split(parse(f"[see]({url}) " * 50), TEXT_LIMIT, measure)]
    assert all(units(shown) <= TEXT_LIMIT and not entities for shown, entities in parts)
    assert " ".join(shown for shown, _ in parts).split() == ["see", f"({url})"] * 50
