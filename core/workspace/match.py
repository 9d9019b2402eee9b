"""Matches a model's regular expression against files' text.

It runs in a `CappedProcess`, as a pattern can cost any amount.
"""

import io
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice

import regex

from ..text.lookalikes import fold, hidden_in

_EXCERPT = 300


def fault(pattern: str) -> str:
    """Why the pattern isn't valid, or nothing."""
    try:
        regex.compile(pattern)
    except (regex.error, ValueError, OverflowError) as error:
        return str(error)
    except RecursionError:
        return "it is nested too deeply"
    return ""


def matches(pattern: str, files: Sequence[tuple[str, str]], most: int) -> list[str]:
    """A row for each line that matches. A file is given as its name and its text.

    A line that matches only as a model would type it counts too, and its row says what the model can't see in it.
    """
    compiled = regex.compile(pattern)
    composed = pattern if fault(plain := unicodedata.normalize("NFC", pattern)) else plain
    lenient, has_space = regex.compile(composed), " " in pattern

    def rows() -> Iterator[str]:
        for name, text in files:
            for number, ended in enumerate(io.StringIO(text, newline="\n"), 1):
                if found := compiled.search(line := ended.removesuffix("\n")):
                    yield f"{name}:{number}: {_excerpt(line, found.start())}"
                elif (not line.isascii() or (has_space and "\t" in line)) and (found := lenient.search(fold(line))):
                    hidden = hidden_in(line) or "letters in composed form (NFC)"
                    yield f"{name}:{number}: {_excerpt(line, found.start())} [a near match: it has {hidden}]"

    return list(islice(rows(), most))


def _excerpt(line: str, at: int) -> str:
    if len(line) <= _EXCERPT:
        return line
    start = max(at - _EXCERPT // 3, 0)
    end = min(start + _EXCERPT, len(line))
    return f"{line[start:end]} [columns {start + 1}-{end} of {len(line)}]"
