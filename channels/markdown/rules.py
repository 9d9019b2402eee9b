"""markdown-it's rules for blocks, narrowed so that none takes a line's first characters or drops its words."""

import re
from functools import cache

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock

_DEEPEST = 40
"""Levels of nesting, of which a list takes two. Deeper markers are text, since the library drops what is too deep."""

_QUOTED = re.compile(r">(?:>?[ \t]|\*\*\w|$)")
_DOUBTFUL = re.compile(r">(?:$|>|[ \t]+[-+$€£]?\d++(?![.)][ \t]))")
"""A comparison, a shift or a prompt, unless the next line goes on with the quote."""
_FENCE = re.compile(r"```.*|~{3,}+[^~^]*")
_RULE = re.compile(r"-{3,}|\*{3,}|_{3,}|-(?: -){2,}|\* \* \*|_ _ _")
_HEADING = re.compile(r"(?!# of )(#{1,6})[ \t]+(.+)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_DIVIDER = re.compile(r"\|?[ \t]*+:?-++:?[ \t]*+(?:\|[ \t]*+:?-++:?[ \t]*+)*+\|?")


@cache
def block_parser() -> MarkdownIt:
    """Finds blocks, and leaves the text within them as it is. A link definition is an ordinary line."""
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 2 * _DEEPEST})
    parser.enable("table").disable(["reference", "inline", "text_join"])
    ruler = parser.block.ruler
    ruler.at("table", _table, {"alt": ["paragraph"]})
    ruler.at("fence", _fence, {"alt": ["paragraph", "blockquote", "list"]})
    ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
    ruler.at("hr", _rule, {"alt": ["paragraph", "blockquote", "list"]})
    ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
    ruler.at("heading", _heading, {"alt": ["paragraph", "blockquote"]})
    ruler.at("lheading", _underlined_heading)
    return parser


def _line(state: StateBlock, number: int) -> str:
    """Without its indent, and without the markers of the quotes and lists around it."""
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]].rstrip(" \t")


def _continues(state: StateBlock, number: int, end: int) -> bool:
    """Whether there is such a line within the present quote or list item."""
    return number < end and state.sCount[number] >= state.blkIndent


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """`> 5`, `>= 5` and `>>> 5` are text. A quote ends at the first line without its marker."""
    first = _line(state, start)
    if state.level >= _DEEPEST or not _QUOTED.match(first):
        return False
    if _DOUBTFUL.match(first):
        second = _line(state, start + 1) if _continues(state, start + 1, end) else ""
        if not _QUOTED.match(second) or (_DOUBTFUL.match(second) and second != ">"):
            return False
    last = start + 1
    while not silent and _continues(state, last, end) and _QUOTED.match(_line(state, last)):
        last += 1
    line_max, state.lineMax = state.lineMax, last
    found = rules_block.blockquote(state, start, last, silent)
    state.lineMax = line_max
    return found


def _fence(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """`~~~ so ~~~` is a flourish, and `~~~^^^` points at a traceback's error."""
    return bool(_FENCE.fullmatch(_line(state, start))) and rules_block.fence(state, start, end, silent)


def _rule(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """`* * * * *` is a schedule."""
    return bool(_RULE.fullmatch(_line(state, start))) and rules_block.hr(state, start, end, silent)


def _list(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A line has one marker, so a second is text."""
    previous = state.tokens[-1] if state.tokens else None
    marked = previous and previous.type == "list_item_open" and previous.map and previous.map[0] == start
    return state.level < _DEEPEST and not marked and rules_block.list_block(state, start, end, silent)


def _heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A `#` at the end is text, but for the two or more that mirror the start."""
    found = _HEADING.fullmatch(_line(state, start))
    if not (found and rules_block.heading(state, start, end, silent)):
        return False
    if not silent:
        hashes, text = found.groups()
        state.tokens[-2].content = text.removesuffix(f" {hashes}") if len(hashes) > 1 else text
    return True


def _underlined_heading(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    underlined = _continues(state, start + 1, end) and _UNDERLINE.fullmatch(_line(state, start + 1))
    return bool(underlined) and rules_block.lheading(state, start, start + 2, silent)


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Gives a table's lines whole, since the library drops the cells that it has no heading for."""
    if not _continues(state, start + 1, end) or state.is_code_block(start):
        return False
    divider = _line(state, start + 1)
    if not ("|" in divider and _DIVIDER.fullmatch(divider) and "|" in _line(state, start)):
        return False
    if not silent:
        last = start + 2
        while _continues(state, last, end) and "|" in _line(state, last):
            last += 1
        state.push("table", "table", 0).content = "\n".join(_line(state, number) for number in range(start, last))
        state.line = last
    return True
