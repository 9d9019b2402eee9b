"""Decides which stars, underscores and tildes are emphasis.

CommonMark takes the stars out of `2*3*4`, and leaves them in `这是**「重点」**内容`. Here emphasis starts and
ends where a word can, which in scripts such as Chinese is anywhere. A doubtful mark stays, since that loses nothing.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_STYLES = {"*": "italic", "_": "italic", "**": "bold", "__": "bold", "~~": "strike"}
_PAIRS_BEFORE = re.compile(r"(?:\*\*|__|~~)*\Z")
_PAIRS_AFTER = re.compile(r"(?:\*\*|__|~~){0,2}")
_PYTHON_ARGUMENTS = re.compile(r"(?:\*args|\*\*kwargs)\b(?!\*)")
_ITALIC_START = re.compile(r"\.\.\.|~\d|[^.,;:/\\)\]}=?^|%+*_~-]")
_ITALIC_END = re.compile(r"""[)\]}"',;:!?-]|\.(?![A-Za-z0-9*])|/[*_]""")
_NAME = re.compile(r"[A-Za-z0-9_]+")
_WORDLESS = re.compile(r"[ -/:-@\[-_{-~]*")
_KEY = re.compile(r"[+?!=<>#@&%$-]|\.\.\.")
"""A key or a button, as in "click **+**"."""
_STEM = re.compile(r"\w[\w.-]*")
_PHRASE_STARTS = "([{（「『【《〈"
_PHRASE_ENDS = ")]},;）」』】》〉，。、：；！？"
_FORMULA_REACH = 30


@dataclass(frozen=True, slots=True)
class MarkRun:
    """One or more of the same mark in a row, by its place in the text."""

    start: int
    end: int
    in_url: bool = False


@dataclass(frozen=True, slots=True)
class Emphasis:
    """Two runs of marks that belong together, and the style of the text between them."""

    style: str
    opening: MarkRun
    closing: MarkRun


def find_emphasis(text: str, runs: Iterable[MarkRun]) -> Iterator[Emphasis]:
    """A mark pairs with the latest like it. Each opening gets one try, so the work is linear."""
    waiting: dict[str, MarkRun] = {}
    for run in runs:
        closings = _marks(text, run, opening=False)
        if closings and all(mark in waiting and _can_close(text, run, mark) for mark in closings):
            pairs = [Emphasis(_STYLES[mark], waiting.pop(mark), closing) for mark, closing in closings.items()]
            if any(_is_product(text, pair.opening, pair.closing) for pair in pairs):
                continue
            if all(_is_emphasis(text, pair.opening, pair.closing) for pair in pairs):
                yield from pairs
                continue
        openings = _marks(text, run, opening=True)
        if not run.in_url and all(_can_open(text, run, mark) for mark in openings):
            waiting |= openings


def _marks(text: str, run: MarkRun, *, opening: bool) -> dict[str, MarkRun]:
    """The marks that a run holds, and where. Three stars are bold around italic."""
    written = text[run.start : run.end]
    if written not in ("***", "___"):
        return {written: run} if written in _STYLES else {}
    if opening:
        return {written[:2]: MarkRun(run.start, run.end - 1), written[0]: MarkRun(run.end - 1, run.end)}
    return {written[:2]: MarkRun(run.start + 1, run.end), written[0]: MarkRun(run.start, run.start + 1)}


def _can_open(text: str, run: MarkRun, mark: str) -> bool:
    start, end = _edges(text, run, mark)
    before, after = _at(text, start - 1), _at(text, end)
    if after.isspace() or after in _PHRASE_ENDS or _is_quoted(before, after):
        return False
    if _PYTHON_ARGUMENTS.match(text, run.start):
        return False
    if len(mark) == 1 and not _ITALIC_START.match(text, end):
        return False
    if _is_letter(before):
        return _may_touch(mark, outside=before, inside=after)
    if before == "/":  # As in **this**/**that**, and not in a path.
        return _at(text, start - 2) == mark[0]
    if before.isspace() or not before.isascii():
        return True
    if len(mark) == 1:
        return before in "([\"'" or (before, mark) == ("-", "*")
    return before not in ")]}\\"


def _can_close(text: str, run: MarkRun, mark: str) -> bool:
    start, end = _edges(text, run, mark)
    before, after = _at(text, start - 1), _at(text, end)
    if before.isspace() or before in _PHRASE_STARTS or _is_quoted(before, after):
        return False
    if len(mark) == 1 and (before in "/\\*_^=+<-" or (before == "." and _at(text, start - 2) in " ([\"'^")):
        return False
    if _is_letter(after):
        ends_a_label = mark == "**" and before in ":.!?"
        before_a_unit = mark == "**" and before.isdigit() and after.isalpha()
        return ends_a_label or before_a_unit or _may_touch(mark, outside=after, inside=before)
    return len(mark) == 2 or after.isspace() or not after.isascii() or bool(_ITALIC_END.match(text, end))


def _may_touch(mark: str, *, outside: str, inside: str) -> bool:
    """Whether a mark can count although a letter or digit touches it from outside."""
    if mark[0] == "_":  # It joins the words of a name in every script.
        return not (_is_alphabetic(outside) or _is_letter(inside) or inside.isascii())
    if not _is_alphabetic(outside):
        return True
    if len(mark) == 1:
        return False
    return not (inside.isascii() or _is_alphabetic(inside)) or (outside.isalpha() and inside.isalpha())


def _is_emphasis(text: str, opening: MarkRun, closing: MarkRun) -> bool:
    """Whether two marks that could pair are better read so than as part of a name or a pattern."""
    mark, inside = text[opening.start : opening.end], text[opening.end : closing.start]
    before, after = _at(text, opening.start - 1), _at(text, closing.end)
    if _WORDLESS.fullmatch(inside):
        return mark == "**" and before.isspace() and not _is_letter(after) and bool(_KEY.fullmatch(inside))
    if mark[0] == "_" and _NAME.fullmatch(inside) and (mark == "__" or "_" in inside):
        return False
    unbalanced = any(inside.count(left) != inside.count(right) for left, right in ("()", "[]", "{}"))
    if unbalanced and (len(mark) == 1 or before in _PHRASE_STARTS or _can_open(text, closing, mark)):
        return False
    if inside.startswith("/") and (inside.endswith("/") or after == "/" or "*" in inside):
        return False
    if inside.endswith("/") and " " in inside and not _ends_with_a_path(text, opening, closing):
        return False
    splits_a_word = all(map(_is_alphabetic, before + inside[0])) or all(map(_is_alphabetic, inside[-1] + after))
    has_an_ending = before.isspace() and after.isalpha() and _STEM.fullmatch(inside)  # As in **10**km.
    return inside.isalpha() or bool(has_an_ending) or not splits_a_word


def _ends_with_a_path(text: str, opening: MarkRun, closing: MarkRun) -> bool:
    """Whether a mark after a slash closes bold text, as in `**GET /users/**`, and is no glob within it."""
    if text[opening.start : opening.end] != "**" or _at(text, closing.end) == "/":
        return False
    following = text.find("**", closing.end)
    closes_later = following >= 0 and not (text[following - 1].isspace() or text[following - 1] in _PHRASE_STARTS)
    return _is_letter(text[opening.end]) and not closes_later


def _is_product(text: str, opening: MarkRun, closing: MarkRun) -> bool:
    """Whether two marks that each stand between letters multiply or raise.

    They do if they hold one letter or are in an equation. Single stars also do if they are a clause apart.
    """
    inside = text[opening.end : closing.start]
    if not all(_is_letter(_at(text, at)) for run in (opening, closing) for at in (run.start - 1, run.end)):
        return False
    single = opening.end - opening.start == 1
    if not (single or _is_alphabetic(text[opening.start - 1])):
        return False
    before = text[max(0, opening.start - _FORMULA_REACH) : opening.start]
    after = text[closing.end : closing.end + _FORMULA_REACH]
    in_equation = re.search(r"= ?[\w*]+\Z", before) or re.match(r"[\w*]+ ?=", after)
    return len(inside) == 1 or bool(in_equation) or (single and any(end in inside for end in "，。；=\n"))


def _edges(text: str, run: MarkRun, mark: str) -> tuple[int, int]:
    """Where a run starts and ends. An italic mark looks past the marks of other styles, as in `**_both_**`."""
    if len(mark) == 2:
        return run.start, run.end
    before, after = _PAIRS_BEFORE.search(text, max(0, run.start - 4), run.start), _PAIRS_AFTER.match(text, run.end)
    return before.start() if before else run.start, after.end() if after else run.end


def _at(text: str, index: int) -> str:
    return text[index] if 0 <= index < len(text) else " "


def _is_quoted(before: str, after: str) -> bool:
    """As in "*", src/**/lib and 12-**-34."""
    return before == after and before in "\"'/-"


def _is_letter(character: str) -> bool:
    """Of any script, with digits and vowel signs."""
    return unicodedata.category(character)[0] in "LMN"


def _is_alphabetic(character: str) -> bool:
    """A digit, or a letter of a script with capitals. Those put spaces between words, and spell code and formulas."""
    return character.isdigit() or character.lower() != character.upper()
