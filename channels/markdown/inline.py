"""Turns the text of one paragraph, heading or table cell into spans.

Only emphasis, code, links that can be followed, and escapes are markup. Entities, HTML and references are text.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from ...core.contracts.outgoing import LITERAL
from ..document import Span
from .emphasis import MarkRun, find_emphasis

_LONGEST_URL = 800  # A longer one might not fit a message beside its label, so it stays as text.
# Other schemes can mention people or run script.
_SCHEME = r"(?i:https?://(?!/)|mailto:)"
_IN_URL = r"[^\s<>()\\\x00-\x1f\u2060]"
_TARGET = re.compile(
    rf"""\(\ *
    (?:<(?P<bracketed>{_SCHEME}(?:{_IN_URL}|[()])++)> | (?P<bare>{_SCHEME}(?:{_IN_URL}|\({_IN_URL}*+\))++))
    (?:\ +(?:"(?P<double>[^"\n]*+)" | '(?P<single>[^'\n]*+)'))?
    \ *\)""",
    re.VERBOSE,
)
_NEXT = re.compile(
    rf"""(?P<literal>{LITERAL}(?:\\[!-/:-@\[-`{{-~]|[ \t]))
    | (?P<backslash>\\)
    | (?P<ticks>`+)
    | (?P<run>\*+|_+|~+)
    | (?P<label>(?<![^\s(\[*_])!\[|\[)
    | (?P<target>\])
    | <(?P<autolink>{_SCHEME}(?:{_IN_URL}|[()]){{1,{_LONGEST_URL}}}+)>
    | (?P<url>://)""",
    re.VERBOSE,
)
_REST_OF_URL = re.compile(r"[!-(*-;=?-~]*")
_ATTACHED_NAME = re.compile(r"[!-_a-~]++`(?![A-Za-z])")
"""Code that touches the word before it, as is usual in Chinese: 用Python`print`函数."""
_WORD = re.compile(r"\S+")
_ESCAPE = re.compile(
    r"""\\(?:[_`~] | \*(?!\.[\w*]) | \$(?=\d))
    | (?<![^\n])\\[#>+-]
    | (?<=\d)\\\.(?=\s|\Z)""",
    re.VERBOSE,
)
_PATH_START = re.compile(r"(?:\b[A-Za-z]:|(?<!\w)\.|%)\\")


@dataclass(frozen=True, slots=True)
class _Markup:
    """A stretch of the text that isn't shown as it is written."""

    start: int
    end: int
    shown: Span | None = None
    """What stands in its place."""
    opens: str = ""
    closes: str = ""
    """A style."""
    url: str | None = None
    """The link from here on. Empty where one ends."""


class CodeSpans:
    """Finds the end of each code span in a text, without reading the text again."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._starts: dict[int, list[int]] = defaultdict(list)
        for ticks in re.finditer("`+", text):
            self._starts[len(ticks[0])].append(ticks.start())

    def end(self, start: int, inside: int) -> int | None:
        """Where the span ends that the backticks from `start` to `inside` open, if they open one."""
        text, starts = self._text, self._starts[inside - start]
        index = bisect_left(starts, inside)
        if index == len(starts):
            return None
        closing = starts[index]
        end = closing + inside - start
        # Backticks also stand in for apostrophes and for opening quotes: don`t, `this' and `that'.
        between_letters = start > 0 and re.fullmatch("[A-Za-z]{2}", text[start - 1] + text[inside])
        in_word = between_letters and not _ATTACHED_NAME.match(text, inside)
        opens_again = text[closing - 1] == " " and text[inside] != " " and text[end : end + 1].isalnum()
        return None if in_word or (opens_again and "'" in text[inside:closing]) else end


def spans(text: str) -> tuple[Span, ...]:
    text = "\n".join(line.rstrip(" \t") for line in text.split("\n"))
    runs = groupby(_pieces(text), lambda span: (span.styles, span.url))
    return tuple(Span("".join(span.text for span in run), styles, url) for (styles, url), run in runs)


def _pieces(text: str) -> Iterator[Span]:
    found = list(_scan(text))
    markup = [each for each in found if isinstance(each, _Markup)]
    for emphasis in find_emphasis(text, (each for each in found if isinstance(each, MarkRun))):
        markup.append(_Markup(emphasis.opening.start, emphasis.opening.end, opens=emphasis.style))
        markup.append(_Markup(emphasis.closing.start, emphasis.closing.end, closes=emphasis.style))
    depths = Counter[str]()
    styles, url, at = frozenset[str](), "", 0
    for each in sorted(markup, key=lambda each: each.start):
        if at < each.start:
            yield Span(text[at : each.start], styles, url)
        at, url = each.end, url if each.url is None else each.url
        if each.shown:
            yield Span(each.shown.text, styles | each.shown.styles, each.shown.url or url)
        if style := each.opens or each.closes:
            depths[style] += 1 if each.opens else -1
            styles = frozenset(+depths)
    if at < len(text):
        yield Span(text[at:], styles, url)


def _scan(text: str) -> Iterator[_Markup | MarkRun]:
    """All the markup but emphasis, and the runs of marks that may be emphasis."""
    code, escapes = CodeSpans(text), _escapes(text)
    labels: list[re.Match[str]] = []
    at = url_end = 0
    while found := _NEXT.search(text, at):
        start, at = found.span()
        match found.lastgroup:
            case "literal":
                yield _Markup(start, at - 1)
            case "backslash" if start in escapes:
                yield _Markup(start, at)
                at += 1
            case "ticks" if end := code.end(start, at):
                yield _Markup(start, end, _code(text[at : end - len(found[0])]))
                at = end
            case "run":
                yield MarkRun(start, at, in_url=start < url_end)
            case "url" if at > url_end and (rest := _REST_OF_URL.match(text, at)):
                url_end = rest.end()
            case "autolink":
                yield _Markup(start, at, Span(found["autolink"], url=found["autolink"]))
                labels.clear()
            case "label":
                labels.append(found)
            case "target" if labels:
                label = labels.pop()
                if target := _TARGET.match(text, at, at + _LONGEST_URL):
                    yield from _link(text, label, target)
                    labels.clear()  # A link can't hold another.
                    at, url_end = target.end(), 0


def _link(text: str, label: re.Match[str], target: re.Match[str]) -> Iterator[_Markup]:
    """An image is a link too. No platform shows a title on every device, so it follows the label."""
    url, title = target["bracketed"] or target["bare"], target["double"] or target["single"]
    labelled = text[label.end() : target.start() - 1].strip()
    yield _Markup(label.start(), label.end(), None if labelled else Span(url), url=url)
    yield _Markup(target.start() - 1, target.end(), Span(f" ({title})") if title else None, url="")


def _code(inside: str) -> Span:
    line = inside.replace("\n", " ")
    padded = line.startswith(" ") and line.endswith(" ") and line.strip(" ")
    return Span(line[1:-1] if padded else line, frozenset({"code"}))


def _escapes(text: str) -> set[int]:
    """Where the backslashes are that only keep a mark from counting.

    Paths, patterns and LaTeX are full of backslashes, so in a word that has one for another purpose, all stay.
    """
    if "\\" not in text:
        return set()
    possible = {escape.start() for escape in _ESCAPE.finditer(text)}
    escapes = set()
    for word in _WORD.finditer(text):
        backslashes = {word.start() + index for index, character in enumerate(word[0]) if character == "\\"}
        if backslashes and backslashes <= possible and not _is_path_or_name(word[0]):
            escapes |= backslashes
    return escapes


def _is_path_or_name(word: str) -> bool:
    r"""As `C:\_old` is, and `src\__init__.py`, where whoever escaped one underscore would have escaped all."""
    return bool(_PATH_START.search(word)) or 0 < word.count("\\_") < word.strip("_").count("_")
