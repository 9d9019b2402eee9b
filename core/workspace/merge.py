"""A three-way merge of a file by lines. It works on bytes, so that encodings and line endings stay as they are."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from typing import NamedTuple

from ...config.decoding import Decoded, NotText, decode
from .line_changes import Change, line_changes, shared_ends

_OPENING, _DIVIDER, _CLOSING = b"<<<<<<< draft", b"=======", b">>>>>>> workspace"


@dataclass(frozen=True)
class Merged:
    """A file with the changes of both sides. Unless it is `clean`, it holds conflicts between markers."""

    data: bytes
    clean: bool


class _Reach(NamedTuple):
    """The lines of the base that a change or a group of them may concern, and how many lines each side gains there."""

    start: int
    end: int
    our_gain: int
    their_gain: int


def merge(base: bytes, ours: bytes, theirs: bytes) -> Merged | None:
    """Joins what the draft (`ours`) and the workspace (`theirs`) made of `base`.

    None if any of them is binary, or if the sides' encodings differ so that their lines can't stand in one file.
    Changes that overlap or touch are a conflict, unless they give the same lines. An empty base is an unknown one:
    nothing then says which side changed, so any difference is a conflict.
    """
    if any(b"\0" in version for version in (base, ours, theirs)):
        return _merge_wide(base, ours, theirs)
    merged = _merge_lines(base, ours, theirs)
    return merged if merged.data in (ours, theirs) or not _mixes_encodings(ours, theirs) else None


def _merge_wide(base: bytes, ours: bytes, theirs: bytes) -> Merged | None:
    """The lines of UTF-16 and UTF-32 don't end in one byte, so they are merged as UTF-8."""
    versions = (base, ours, theirs)
    wide = _wide(ours)
    if wide is None or any(
        version and (not (other := _wide(version)) or other.codec != wide.codec) for version in versions
    ):
        return None
    try:
        merged = _merge_lines(*(version.decode(wide.codec).encode() for version in versions))
    except UnicodeDecodeError:
        return None
    return Merged(merged.data.decode().encode(wide.codec), merged.clean)


def _wide(data: bytes) -> Decoded | None:
    decoded = _decoded(data) if b"\0" in data else None
    return decoded if decoded and decoded.is_wide else None


def _mixes_encodings(ours: bytes, theirs: bytes) -> bool:
    """Whether one is UTF-8 and the other is not, as when Excel saves a file to which the draft added an accent."""
    sides = (_decoded(side) for side in (ours, theirs) if not side.isascii())
    return len({side.codec == "utf-8" for side in sides if side}) > 1


def _decoded(data: bytes) -> Decoded | None:
    try:
        return decode(data)
    except NotText:
        return None


def _merge_lines(base: bytes, ours: bytes, theirs: bytes) -> Merged:
    if ours == theirs:
        return Merged(ours, clean=True)
    if base and base in (ours, theirs):
        return Merged(theirs if base == ours else ours, clean=True)

    # A byte order mark must stay at the start of the file, even if the first line is in conflict.
    bom = BOM_UTF8 if ours.startswith(BOM_UTF8) and theirs.startswith(BOM_UTF8) else b""
    base_lines, our_lines, their_lines = (BytesIO(data.removeprefix(bom)).readlines() for data in (base, ours, theirs))
    mostly_crlf = (ours.count(b"\r\n") + theirs.count(b"\r\n")) * 2 > ours.count(b"\n") + theirs.count(b"\n")
    newline = b"\r\n" if mostly_crlf else b"\n"
    if not base:
        return Merged(bom + b"".join(_conflict(our_lines, their_lines, newline)), clean=False)

    merged, clean = [bom], True
    done = our_shift = their_shift = 0
    for start, end, our_gain, their_gain in _changed_parts(base_lines, our_lines, their_lines):
        base_part = base_lines[start:end]
        our_part = our_lines[start + our_shift : end + our_shift + our_gain]
        their_part = their_lines[start + their_shift : end + their_shift + their_gain]
        merged += base_lines[done:start]
        if their_part in (base_part, our_part):
            merged += our_part
        elif our_part == base_part:
            merged += their_part
        else:
            merged += _conflict(our_part, their_part, newline)
            clean = False
        done, our_shift, their_shift = end, our_shift + our_gain, their_shift + their_gain
    return Merged(b"".join(merged + base_lines[done:]), clean)


def has_conflict(data: bytes) -> bool:
    """Whether a line still opens or closes a conflict. The divider alone does not count, as it underlines headings."""
    if wide := _wide(data):
        data = wide.raw.encode()
    marker = rb"^(?:%b|%b)\r?$" % (_OPENING, _CLOSING)
    return re.search(marker, data.removeprefix(BOM_UTF8), re.MULTILINE) is not None


def _changed_parts(base: list[bytes], ours: list[bytes], theirs: list[bytes]) -> list[_Reach]:
    """The parts of the base that either side changed, in order. Changes whose reaches overlap or touch are one part."""
    reaches = [_Reach(start, end, gain, 0) for start, end, gain in _reaches(base, ours)]
    reaches += [_Reach(start, end, 0, gain) for start, end, gain in _reaches(base, theirs)]
    parts: list[_Reach] = []
    for reach in sorted(reaches):
        if parts and reach.start <= parts[-1].end:
            last = parts[-1]
            our_gain, their_gain = last.our_gain + reach.our_gain, last.their_gain + reach.their_gain
            parts[-1] = _Reach(last.start, max(last.end, reach.end), our_gain, their_gain)
        else:
            parts.append(reach)
    return parts


def _reaches(base: list[bytes], side: list[bytes]) -> Iterator[tuple[int, int, int]]:
    """For each change of one side, the start and the end of the base's lines that it may concern, and its gain.

    Among repeated lines, nobody can tell which one was removed or where one was added. If the two sides' changes were
    placed by guess, one that both made could be applied twice. So a change reaches over every place that it fits.
    """
    changes = line_changes(base, side)
    for number, change in enumerate(changes):
        gain = (change.new_end - change.new_start) - (change.old_end - change.old_start)
        earliest = changes[number - 1].old_end if number else 0
        latest = changes[number + 1].old_start if number + 1 < len(changes) else len(base)
        up, down = _play(base, side, change, gain, change.old_start - earliest, latest - change.old_end)
        yield change.old_start - up, change.old_end + down, gain


def _play(base: list[bytes], side: list[bytes], change: Change, gain: int, above: int, below: int) -> tuple[int, int]:
    """How far up and down the lines that a change gains or loses could slide, over the unchanged lines beside it."""
    if gain == 0:
        return 0, 0
    lines, start, end = base, change.old_start, change.old_end
    if gain > 0:
        lines, start, end = side, change.new_start, change.new_end
    up = down = 0
    while up < above and lines[start - up - 1] == lines[start - up - 1 + abs(gain)]:
        up += 1
    while down < below and lines[end + down] == lines[end + down - abs(gain)]:
        down += 1
    return up, down


def _conflict(ours: list[bytes], theirs: list[bytes], newline: bytes) -> list[bytes]:
    """Both versions between markers, with the lines that they start and end with in common outside."""
    head, tail = shared_ends(ours, theirs)
    marked = [_OPENING, *ours[head : len(ours) - tail], _DIVIDER, *theirs[head : len(theirs) - tail], _CLOSING]
    ended = [line if line.endswith(b"\n") else line + newline for line in marked]
    return ours[:head] + ended + ours[len(ours) - tail :]
