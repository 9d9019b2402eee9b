"""What Discord's clients make of what the renderer writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.channels.discord.render import TEXT_LIMIT, measure, render, unescape
from sayso.channels.document import Span, code_block, paragraph
from sayso.channels.markdown.blocks import parse
from sayso.channels.split import split
from tests.standins.discord_markup import read

PIECES = [*"\\`*_~|[]()<>#-:@.1a \n", "```", "https://a.b/c_d", "<@1>", ":closed_lock_with_key:", "-# ", "🙂"]
awkward = st.lists(st.sampled_from(PIECES), max_size=20).map(lambda pieces: f"{''.join(pieces)} end".strip())


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**bold** *it* ~~gone~~ `a_b`", "**bold** *it* ~~gone~~ `a_b`"),
        ("__in bold__, not underlined", "**in bold**, not underlined"),
        ("**bold `code` more**", "**bold** **`code`** **more**"),
        ("# Title\n\n> quoted\n> twice", "### Title\n\n> quoted\n> twice"),
        ("- one\n- two", "• one\n• two"),
        ("7. seven", "7\\. seven"),
        ("[docs](https://a.b/c_(d))", "[docs](<https://a.b/c_%28d%29>)"),
        ("<https://a.b/c_d>", "<https://a.b/c_d>"),
        ("see https://a.b/c_d_e, then", "see <https://a.b/c_d_e>, then"),
        ("[write](mailto:a@b.c)", "write (mailto:a@b.c)"),
        ("**`**kwargs`** ~~`a~~b`~~ **`*args`**", "`**kwargs` `a~~b` **`*args`**"),
        ("[[1]](https://a.b) [`a[0]`](https://a.b)", "\\[1\\] (<https://a.b>) `a[0]` (<https://a.b>)"),
        ("`` a`b `` `` `c` ``", "``a`b`` `` `c` ``"),
        ("见https://a.b/c，然后", "见<https://a.b/c>，然后"),
        ("at 12:30, a < b", "at 12:30, a < b"),
        ("|a|b|\n|-|-|\n|1|2|", "```\na │ b\n──┼──\n1 │ 2\n```"),
    ],
)
def test_markdown_becomes_discords_own(markdown, expected):
    assert render(parse(markdown)) == expected


@settings(deadline=None, max_examples=300, database=None)
@given(awkward)
def test_plain_text_is_shown_as_written(text):
    seen = read(render([paragraph(text)]))
    assert (seen.text, seen.markup) == (text, [])


@settings(deadline=None, max_examples=300, database=None)
@given(awkward, awkward)
def test_nothing_leaves_a_code_block_or_swallows_one(before, body):
    seen = read(render([paragraph(before), paragraph(Span(before, frozenset({"code"}))), code_block(body, "sh")]))
    assert [code.replace("\u200b", "") for code in seen.code] == [body]


def test_an_emoji_name_cannot_pose_as_a_card():
    for markdown in (":closed_lock_with_key: **Approval needed**", "&#58;closed_lock_with_key&#58; x"):
        assert "🔐" not in read(render(parse(markdown))).text


def test_parts_fit_once_they_are_escaped():
    text = "a_b*🙂 " * 1500
    parts = [render(part) for part in split([paragraph(text)], TEXT_LIMIT, measure)]
    assert max(len(part.encode("utf-16-le")) // 2 for part in parts) <= 2000
    assert " ".join(read(part).text for part in parts) == text.strip()


def test_a_quote_of_the_bot_has_no_escapes():
    assert unescape(render(parse(r"a_b \*c `d\*`"))) == r"a_b *c `d\*`"
