"""Replies that a model might write, each made together with what its reader must see. No parser is asked."""

from dataclasses import dataclass

from hypothesis import strategies as st

LINK = "https://link.example.org/a_b?c=1&copy=2"

LOOKALIKES = [
    *(
        "2*3*4 = 24",
        "a*b*c",
        "x**2 + y**2",
        "2**3**4",
        "(a+b)*(c+d)*(e)",
        "2 * 3 * 4",
        "长*宽*高",
        "面积是长*宽，总价是单价*数量",
        "计算3*4*5",
        "总价=单价*数量*折扣",
    ),
    *("pkg/__init__.py", "__init__", "__name__ == '__main__'", "a_b_c", "_my_var_", "MAX__SIZE__X", "文件_名称_版本"),
    *("*args, **kwargs", "f(*a, **b)", "{**a, **b}", "SELECT COUNT(*), MAX(*)", "int *p = (int*) q;", "/* note */"),
    *("*.py", "test_*", "*.tar.*", "*_test.go", "src/**/*.js", "**/node_modules/**", "a/*/b/*", '"*" or "*"'),
    *("~/a and ~/b", "~5 to ~7", "3~5개", "***-**-1234", "f***", "Name: ____", "a.*b.*c", "don`t or can`t"),
    *(
        r"C:\Users\me\_old\*.txt",
        r"C:\_old",
        r"logs\*.*",
        r"\\server\share",
        r"src\__init__.py",
        r"\\n",
        r"¯\_(ツ)_/¯",
        "a \\",
    ),
    *(r"^\d+\.\d+\[x\]$", r"example\.org", r"-name \*.py", r"\(x_1^2\)", r"\[ a \\ b \]", r"$\{a\,b\}_{i}$"),
    *("$a^* b^*$", "&amp;", "&lt;b&gt;", "&#42;", "?a=1&copy=1", "&copy;", "<div class='a'>", "List<T>", "<!-- a -->"),
    *("A <a@example.org>", "<std::vector>", "a[i](x)", "m[1][2]", "[1]", "[^1]", "[ ]", "[file](src/a.py)"),
    *("[x](javascript:alert(1))", "![a](data:image/png;base64,AA)", "C#", "a || b", "a|b", "README.md", "@someone"),
    *(":smile:", "1:100:2", ":closed_lock_with_key:", "<@123>", "<t:1>", "<!here>", "||a||"),
    *("https://example.org/_a_/*b*/c__d__", "https://example.org/a-_b_"),
]
"""Text that stays as it is anywhere in a line."""

LINES = [
    *("[1]: https://example.org/a", '[a]: <b> "c"', "[^1]: Ibid.", "> 5", "> 5 is too many", ">= 3", ">>> 1 + 1"),
    *("- 3", "- 3 degrees", "* 2", "* * * * *", "* * * * * backup.sh", "*/5 * * * *", "-", "#", "# of items: 5"),
    *("42.", "3) c\n7) g\n7) h", "1. - a", "In\n2024. it grew", "a\n=", "a\n-", "-# small", "~~~ so ~~~", "#!/bin/sh"),
]
"""Lines that stay as they are."""

WORDS = ["two words", "naïve", "привет мир", "שלום", "مرحبا", "नमस्ते", "ไทย", "重点", "強調", "중요", "🙂 ok", "42 km"]
STYLES = {"**": {"bold"}, "*": {"italic"}, "_": {"italic"}, "***": {"bold", "italic"}, "~~": {"strike"}}
UNSPACED = [
    ("这是", "「重点」", "内容"),
    ("", "注意：", "这是"),
    ("请看", "“引号”", "里"),
    ("これは", "強調（きょうちょう）", "です"),
    ("", "文です。", "次"),
    ("이것은", "중요(필수)", "합니다"),
    ("", "100%", "의"),
    ("使用", "API", "时"),
    ("ภาษา", "ไทย", "ดี"),
    ("ו", "שלום", ""),
]
"""What comes before, within and after emphasis that no space sets off."""


@dataclass(frozen=True)
class Reply:
    written: str
    seen: str


def _same(text):
    return Reply(text, text)


def _joined(pieces, gap):
    return Reply(gap.join(piece.written for piece in pieces), gap.join(piece.seen for piece in pieces))


def _led(reply, written, seen=""):
    return Reply(written + reply.written, seen + reply.seen)


_word, _lookalike = st.sampled_from(WORDS), st.sampled_from(LOOKALIKES)
_code = _lookalike.filter(lambda text: "`" not in text).map(lambda text: Reply(f"`{text}`", text))
_unstruck = st.sampled_from([mark for mark in STYLES if mark != "~~"])
_in_a_cell = st.one_of(
    _word.map(_same),
    _lookalike.filter(lambda text: "|" not in text).map(_same),
    _code,
    st.builds(lambda mark, word: Reply(f"{mark}{word}{mark}", word), _unstruck, _word),
    st.builds(lambda m, t: Reply(m.join(t), "".join(t)), st.sampled_from(["*", "**"]), st.sampled_from(UNSPACED)),
    st.sampled_from(
        [
            Reply(f"[docs]({LINK})", f"docs ({LINK})"),
            Reply(f"[a_b]({LINK})", f"a_b ({LINK})"),
            Reply(f'[docs]({LINK} "The title")', f"docs ({LINK}) (The title)"),
            Reply(f"![chart]({LINK})", f"chart ({LINK})"),
            Reply(f"Look![here]({LINK})", f"Look!here ({LINK})"),
            Reply("<https://example.org/a>", "https://example.org/a"),
            Reply(r"\*starred\*", "*starred*"),
            Reply("**2*3*4**", "2*3*4"),
        ]
    ),
)
_phrase = _in_a_cell | _lookalike.map(_same) | _word.map(lambda word: Reply(f"~~{word}~~", word))
_line = st.lists(_phrase, min_size=1, max_size=8).map(lambda phrases: _led(_joined(phrases, " "), "So ", "So "))
_lines = st.lists(_line, min_size=1, max_size=4)
_cell = _in_a_cell | st.sampled_from([Reply(r"`ps aux \| grep web`", "ps aux | grep web"), Reply(r"a \| b", "a | b")])


@st.composite
def _table(draw):
    """Rows are at least as wide as the header. A shorter one could be read with a pipe in code as a border."""
    columns = draw(st.integers(1, 3))
    rows = [draw(st.lists(_cell, min_size=columns, max_size=columns + extra)) for extra in (0, 2, 2)]
    header, *body = (f"| {_joined(row, ' | ').written} |" for row in rows)
    return Reply("\n".join([header, "|:--" * columns + "|", *body]), " ".join(c.seen for row in rows for c in row))


@st.composite
def _fenced(draw):
    info = draw(st.sampled_from([Reply("", ""), Reply("python", ""), _same('py title="a.py"'), _same("js:src/a.js")]))
    text = "\n".join(draw(st.lists(_lookalike, min_size=1, max_size=30)))
    return Reply(f"```{info.written}\n{text}\n```", info.seen + text)


def _marked(written, seen=""):
    return _lines.map(lambda lines: _joined([_led(line, written, seen) for line in lines], "\n"))


_block = st.one_of(
    _marked(""),
    _marked("> "),
    _marked("## "),
    _marked("- ", "•"),
    _marked("- [x] ", "• [x]"),
    _marked("7. ", "7."),
    _line.map(lambda line: Reply(f"# {line.written} #", f"{line.seen} #")),
    st.sampled_from(LINES).map(_same),
    _table(),
    _fenced(),
)
replies = st.lists(_block, min_size=1, max_size=4).map(lambda blocks: _joined(blocks, "\n\nThen:\n\n"))

_PIECES = [
    *"\\`*_~|[]()<>#-+=:!&;/.\"'$ \n\t界7é",
    "**",
    "~~",
    "\n\n",
    "    ",
    "- ",
    "> ",
    "# ",
    "1. ",
    "\n---\n",
    "](",
]
_PIECES += ["word", "\n``` a b\n", "\n```\n", "\n|a|b|\n|-|-|\n", "https://a.b/c", "&amp;", "]: ", "> " * 60, "- " * 60]
noise = st.lists(st.sampled_from(_PIECES), max_size=30).map("".join)
"""Marks and words in any order."""
