"""Matches a model's regular expression against files' text.

It runs in a `CappedProcess`, as a pattern can cost any amount.
"""

import io
from collections.abc import Iterator, Sequence
from itertools import islice

import regex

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
    """A row for each line that matches. A file is given as its name and its text."""
    compiled = regex.compile(pattern)

    def rows() -> Iterator[str]:
        for name, text in files:
            for number, ended in enumerate(io.StringIO(text, newline="\n"), 1):
                if found := compiled.search(line := ended.removesuffix("\n")):
                    yield f"{name}:{number}: {_excerpt(line, found.start())}"

    return list(islice(rows(), most))


def _excerpt(line: str, at: int) -> str:
    if len(line) <= _EXCERPT:
        return line
    start = max(at - _EXCERPT // 3, 0)
    end = min(start + _EXCERPT, len(line))
    return f"{line[start:end]} [columns {start + 1}-{end} of {len(line)}]"
