"""The hunks of a unified diff, in about linear time whatever the files hold."""

from io import StringIO

from .line_changes import Change, line_changes

_CONTEXT = 3
_BLOCK = 4096
_NO_NEWLINE = "\n\\ No newline at end of file\n"


def hunks(old: str, new: str) -> str:
    """The hunks that lead from one text to another, without a file header or a last newline."""
    skipped, before, after = _changed_region(old, new)
    old_lines, new_lines = _lines(before), _lines(after)
    groups = _grouped(line_changes(old_lines, new_lines))
    return "".join(_hunk(old_lines, new_lines, group, skipped) for group in groups).removesuffix("\n")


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


def _lines(text: str) -> list[str]:
    """The lines as a diff shows them. Only LF ends one, and a last line without it carries the note that says so."""
    lines = StringIO(text, newline="\n").readlines()
    if lines and not text.endswith("\n"):
        lines[-1] += _NO_NEWLINE
    return lines


def _grouped(changes: list[Change]) -> list[list[Change]]:
    """The changes of each hunk. Two share a hunk if their context would meet."""
    groups: list[list[Change]] = []
    for change in changes:
        if groups and change.old_start - groups[-1][-1].old_end <= 2 * _CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def _hunk(old: list[str], new: list[str], changes: list[Change], skipped: int) -> str:
    first, last = changes[0], changes[-1]
    above, below = min(_CONTEXT, first.old_start), min(_CONTEXT, len(old) - last.old_end)
    old_span = _span(skipped + first.old_start - above, skipped + last.old_end + below)
    new_span = _span(skipped + first.new_start - above, skipped + last.new_end + below)
    rows = [f"@@ -{old_span} +{new_span} @@\n"]
    shown = first.old_start - above
    for old_start, old_end, new_start, new_end in changes:
        rows.append(_signed(" ", old[shown:old_start]))
        rows.append(_signed("-", old[old_start:old_end]))
        rows.append(_signed("+", new[new_start:new_end]))
        shown = old_end
    rows.append(_signed(" ", old[shown : shown + below]))
    return "".join(rows)


def _span(start: int, end: int) -> str:
    """A range of lines as a hunk's heading gives it. An empty range is named by the line before it."""
    if start == end:
        return f"{start},0"
    return str(end) if end - start == 1 else f"{start + 1},{end - start}"


def _signed(sign: str, lines: list[str]) -> str:
    return sign + sign.join(lines) if lines else ""
