"""The hunks of a unified diff, at a bounded cost whatever the files hold."""

import difflib
import re

from ..limits.capped_process import CappedProcess, TooCostly

_CONTEXT = 3
_FEW_LINES = 400
"""The most changed lines that are compared in the daemon's own process. The time can grow with their cube."""
_SECONDS = 3
_BLOCK = 4096
_NO_NEWLINE = "\n\\ No newline at end of file"


def hunks(old: str, new: str) -> str:
    """For two texts that differ."""
    skipped, before, after = _changed_region(old, new)
    if not before or not after:
        return _replacement(skipped, before, after)
    if before.count("\n") + after.count("\n") <= _FEW_LINES:
        return _compared(skipped, before, after)
    try:
        with CappedProcess(_SECONDS) as capped:
            return capped.call(_compared, skipped, before, after)
    except TooCostly:
        return _replacement(skipped, before, after)


def _changed_region(old: str, new: str) -> tuple[int, str, str]:
    """How many lines at the start are left out, and both texts from just before the first change to after the last."""
    start = old.rfind("\n", 0, _shared_start(old, new)) + 1
    end = len(old) - _shared_start(old[start:][::-1], new[start:][::-1])
    for _ in range(_CONTEXT):
        start = old.rfind("\n", 0, max(start - 1, 0)) + 1
    for _ in range(_CONTEXT + 1):
        end = old.find("\n", end) + 1 or len(old)
    return old.count("\n", 0, start), old[start:end], new[start : end + len(new) - len(old)]


def _shared_start(one: str, other: str) -> int:
    at, shortest = 0, min(len(one), len(other))
    for step in (_BLOCK, 1):
        while at + step <= shortest and one[at : at + step] == other[at : at + step]:
            at += step
    return at


def _compared(skipped: int, old: str, new: str) -> str:
    def lines(text: str) -> list[str]:
        *whole, last = text.split("\n")
        return [*whole, last + _NO_NEWLINE] if last else whole

    def renumbered(heading: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skipped), heading)

    rows = list(difflib.unified_diff(lines(old), lines(new), n=_CONTEXT, lineterm=""))[2:]
    return "\n".join(renumbered(row) if row.startswith("@@") else row for row in rows)


def _replacement(skipped: int, old: str, new: str) -> str:
    """One hunk that removes all the old lines and adds all the new ones. It is long, but it is right."""

    def span(text: str) -> str:
        count = text.count("\n") + (not text.endswith("\n")) if text else 0
        return str(skipped + 1) if count == 1 else f"{skipped + bool(count)},{count}"

    def signed(sign: str, text: str) -> str:
        ending = "" if text.endswith("\n") else _NO_NEWLINE
        return ("\n" + text.removesuffix("\n")).replace("\n", f"\n{sign}") + ending if text else ""

    return f"@@ -{span(old)} +{span(new)} @@{signed('-', old)}{signed('+', new)}"
