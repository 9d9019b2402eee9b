"""Whatever a model writes, nothing but true markup is missing from what the reader sees, on every channel."""

import asyncio
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.channels.document import paragraph
from sayso.channels.markdown.blocks import parse
from sayso.core.text.markup import clip, code, escape, fence, unescape
from tests.channels.readers import CHANNELS, characters, seen_on
from tests.channels.replies import LINES, LINK, LOOKALIKES, STYLES, UNSPACED, WORDS, noise, replies
from tests.standins.model import Answer
from tests.standins.server import until

seeded = settings(
    derandomize=True, deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck)
)


def test_the_reader_sees_all_but_the_markup(stride):
    @settings(seeded, max_examples=seeded.max_examples // stride)
    @given(replies, st.booleans())
    def check(reply, short_messages):
        for channel in CHANNELS:
            # A stream is a preview, whose links come with the reply.
            seen, expected = seen_on(channel, reply.written, short_messages=short_messages), reply.seen
            if channel == "slack stream":
                seen, expected = (characters(text).replace(f"({LINK})", "") for text in (seen, expected))
            assert characters(seen) == characters(expected), channel

    check()


@seeded
@given(noise, st.booleans())
def test_whatever_the_marks_every_word_arrives_in_order(text, short_messages):
    one_word_after_a_fence = r"(```|~~~)[ \t]*[\w+#-]+(?=[ \t]*\n)"
    words = re.findall(r"[^\W_]|[&;/$=]", re.sub(rf"{one_word_after_a_fence}|={{3,}}", "", text))
    for channel in CHANNELS.keys() - {"slack stream"}:
        seen = iter(seen_on(channel, text, short_messages=short_messages))
        assert all(character in seen for character in words), channel


@pytest.mark.parametrize("channel", CHANNELS)
def test_what_only_looks_like_markup_arrives_as_written(channel):
    for text in (*LOOKALIKES, *LINES, "- old\n+ new", " ".join(LOOKALIKES)):
        assert characters(seen_on(channel, text)) == characters(text)


def styled(markdown):
    return [(span.text, span.styles) for block in parse(markdown) for span in block.spans if span.styles]


@pytest.mark.parametrize("mark", STYLES)
def test_emphasis_works_in_any_script(mark):
    for word in WORDS:
        for line in ("{}", "a {}, b", "({})", "“{}”.", "- {}: b"):
            assert styled(line.format(f"{mark}{word}{mark}")) == [(word, STYLES[mark])]
    for before, within, after in UNSPACED if mark != "_" else [("これは", "「強調」", "です")]:
        assert styled(f"{before}{mark}{within}{mark}{after}" * 2) == [(within, STYLES[mark])] * 2


@pytest.mark.parametrize(
    ("markdown", "expected"),
    [
        ("**N**ational при**став**ка **Note:**text", [("N", {"bold"}), ("став", {"bold"}), ("Note:", {"bold"})]),
        ("**a**/**b** **/help** **src/** **1) c**", [(text, {"bold"}) for text in ("a", "b", "/help", "src/", "1) c")]),
        ("**a *b*** _**c**_", [("a ", {"bold"}), ("b", {"bold", "italic"}), ("c", {"bold", "italic"})]),
        ("**pass **kwargs on**", [("pass **kwargs on", {"bold"})]),
        ("Click **+** or **...**, then **?**.", [(text, {"bold"}) for text in ("+", "...", "?")]),
        ("**10**km, **3**rd, **sub-task**s", [(text, {"bold"}) for text in ("10", "3", "sub-task")]),
        ("**GET /users/** or **skip dist/** too**", [("GET /users/", {"bold"})]),
        ("用Python`print`函数和`len`", [("print", {"code"}), ("len", {"code"})]),
        ("__two words__ *`c`*", [("two words", {"bold"}), ("c", {"italic", "code"})]),
        ("**https://example.org/a_b**", [("https://example.org/a_b", {"bold"})]),
    ],
)
def test_emphasis_works_beside_other_marks(markdown, expected):
    assert styled(markdown) == expected


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        (r"| `ps aux \| grep web` | finds the server |", ["ps aux | grep web", "finds the server"]),
        ("| `ps aux | grep web` | finds the server |", ["ps aux | grep web", "finds the server"]),
        ("| P(a|b) | a || b |", ["P(a|b)", "a || b"]),
        ("| one | two | three |", ["one", "two", "three"]),
        ("| ` | or ` |", ["`", "or `"]),
        ("| ~~$10~~ $5 |", ["~~$10~~ $5"]),
    ],
)
def test_a_table_keeps_every_cell(row, cells):
    (table,) = parse(f"| A | B |\n|---|---|\n{row}")
    assert [cell.strip() for cell in table.text.splitlines()[-1].split("│")] == cells


@pytest.mark.parametrize(
    ("markdown", "lines"),
    [
        ("* 2 eggs\n* milk", ["• 2 eggs", "• milk"]),
        ("* 5 * * * run.sh", ["* 5 * * * run.sh"]),
        ("> 1984 was cold.\n> Or so", ["quoted: 1984 was cold.\nOr so"]),
        ("> 5 is many\n> 9 is more", ["> 5 is many\n> 9 is more"]),
        (">\n> a\n>> b", ["quoted: a", "quoted: b"]),
        (">**Note** this", ["quoted: Note this"]),
        (">> out.log", [">> out.log"]),
        ("- - - -", ["———"]),
    ],
)
def test_lists_and_quotes_that_start_like_a_sum_are_still_drawn(markdown, lines):
    assert ["quoted: " * block.quoted + block.plain for block in parse(markdown)] == lines


def test_no_depth_of_nesting_loses_words():
    for text in ("> " * 200 + "deep", "\n".join(f"{'  ' * depth}- item{depth}" for depth in range(80))):
        assert re.findall(r"\w+", seen_on("console", text)) == re.findall(r"\w+", text)


@seeded
@given(noise | st.sampled_from(LOOKALIKES + LINES))
def test_saysos_own_text_is_exact(text):
    assert unescape(escape(text)) == text
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    blocks = parse(escape(text))
    assert [line for block in blocks for line in block.text.split("\n")] == lines
    assert blocks == [paragraph(block.text) for block in blocks]
    for line in lines:
        (item,) = parse(f"- **Job** ({escape(line)}): {code(line)}.")
        assert [span.text for span in item.spans] == ["Job", f" ({line}): ", line, "."]
    if lines:
        assert [block.text for block in parse(fence(text))] == [text.removesuffix("\n")]
    for channel in CHANNELS:
        assert characters(seen_on(channel, escape(text))) == characters(text), channel


@seeded
@given(st.lists(st.sampled_from(["a", "word", " ", "\n", " " * 500])).map("".join), st.integers(1, 30))
def test_clip_marks_every_cut(text, length):
    line = " ".join(text.split())
    assert clip(text, length) == (line if len(line) <= length else f"{line[: length - 1]}…")


async def test_a_reply_arrives_whole_through_the_daemon(bot, platform, model):
    kept = "\n\n".join([*LOOKALIKES, "[1]: https://example.org/a", "> 5", "- 3"])
    table = "| Command | Use |\n|---|---|\n| `ps aux \\| grep web` | finds the server | and more |"
    model.play(f"{kept}\n\n{table}\n\n**注意：**这是。Open README.md. The end.")
    await bot.start()
    await platform.say("go")
    await platform.reply("The end.")
    ending = "Command Use ps aux | grep web finds the server and more 注意：这是。Open README.md. The end."
    assert characters("".join(platform.texts())) == characters(kept + ending)
    assert not any(message.pings for message in platform.sent)

    await platform.say(r"/workflow a_*b*\\_[c](d)&amp;")
    await platform.reply(repr(r"a_*b*\\_[c](d)&amp;"))

    finish = asyncio.Event()
    model.play(Answer("One more line.\n" * (platform.text_limit // 10) + "Done.", hold=finish))
    asker = platform.member if platform.has_guests else platform.owner
    place = await platform.say("go on", user=asker, place=platform.group(), mention=True)
    await until(lambda: any(m.is_preview and "The rest comes with" in m.text for m in platform.messages(place)))
    finish.set()
    await platform.reply("Done.", place)
    assert not any("The rest comes with" in text for text in platform.texts(place))
