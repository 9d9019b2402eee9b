"""Finds a patch's old text where it differs from the file only in ways that a model can't see, and patches it there.

The search is a plain `find` in a folded copy of the text, so it takes linear time whatever the file holds.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice

import regex

from ..text.lookalikes import SPACES, UNSEEN, fold, hidden_in, spelt
from .line_changes import line_changes

MAX_TEXT = 100_000
"""The most characters of an old or a new text for which a near match is sought."""
MAX_MATCHES = 1000
"""The most near matches that one patch replaces."""
_BLOCK = 1024
_EXCERPT = 200
_SHORTEST_CLUE = 6
_TAB_WIDTHS = (4, 2, 8, 3, 1)
_GAP = f"[{SPACES}{UNSEEN}]"
_JOINED = rf"[\p{{M}}\u1160-\u11ff{UNSEEN}]"
_UNIT = regex.compile(rf"{_GAP}*+\r?\n[{UNSEEN}]*+|[{UNSEEN}]++|{_GAP}++|.{_JOINED}*+", regex.DOTALL)
"""A line's end with its trailing spaces, a run of spaces, or a character with its accents."""
_BLOCK_START = regex.compile(rf"(?!{_JOINED})[^\r\n{SPACES}]")
_RUNS = re.compile("  +")

_Word = tuple[str, str]
"""A word, a gap or a sign: as the model typed it, and as it is written to the file."""


@dataclass(frozen=True, slots=True)
class NearMatch:
    """A stretch of a file that looks like the old text."""

    start: int
    end: int
    replacement: str


class Folded:
    """A text with its lookalikes made plain, no trailing spaces, and one space for each run of them."""

    def __init__(self, raw: str) -> None:
        self._raw, self._starts = raw, [0]
        while cut := _BLOCK_START.search(raw, self._starts[-1] + _BLOCK):
            self._starts.append(cut.start())
        blocks = [_flat(raw[start:end]) for start, end in zip(self._starts, [*self._starts[1:], None], strict=True)]
        self._offsets = [0, *accumulate(map(len, blocks))]
        self._flat = "".join(blocks)

    def count(self, old: str) -> int:
        """How often the text has something like `old`, at any indent."""
        return self._flat.count(_flat(old)) if _flat(old).strip() else 0

    def matches(self, old: str, new: str, ending: str) -> Iterator[NearMatch]:
        """Each stretch that looks like `old`, with `new` as it is to be written there. New lines get `ending`."""
        wanted, typed = _flat(old), _units(old)
        at = self._flat.find(wanted) if wanted.strip() else -1
        for _ in range(MAX_MATCHES + 1):
            if at < 0:
                return
            start, end = self._place(at), self._place(at + len(wanted))
            own = _units(self._raw[start:end])
            starts_line = self._flat[at - 1 : at] in ("", "\n")
            if list(map(_flat, own)) == list(map(_flat, typed)) and (indents := _Indents.of(typed, own, starts_line)):
                styled = _words(_units(new), indents.applied(_units(new.replace("\n", ending)), starts_line))
                yield NearMatch(start, end, _rewritten(_words(typed, own), styled))
            at = self._flat.find(wanted, at + len(wanted))

    def nearest(self, old: str) -> str:
        """Sentences on the line that comes nearest to `old`, and how it differs. Empty if none comes near."""
        wanted = _flat(old)
        start, end, at = max(self._shared(wanted), key=lambda shared: shared[1] - shared[0])
        if len(wanted[start:end].strip()) < min(_SHORTEST_CLUE, len(wanted) // 2 or 1):
            return ""
        if (start, end) == (0, len(wanted)):
            return self._other_indent(old, at)
        index, at = (start - 1, at - 1) if start else (end, at + end)
        found = spelt(self._flat[at]) if 0 <= at < len(self._flat) else "nothing more"
        difference = f"It has {found} where old_text has {spelt(wanted[index])}."
        return self._shown(max(min(at, len(self._flat) - 1), 0), difference)

    def _shared(self, wanted: str) -> Iterator[tuple[int, int, int]]:
        """Some long parts of `wanted` that the text has: the start and the end of each, and its place in the text."""
        for start in dict.fromkeys(len(wanted) * quarter // 4 for quarter in range(4)):
            end = start + self._longest_start(wanted[start:])
            at = self._flat.find(wanted[start:end])
            while start and at and wanted[start - 1] == self._flat[at - 1]:
                start, at = start - 1, at - 1
            yield start, end, at

    def _longest_start(self, part: str) -> int:
        return bisect_left(range(1, len(part) + 1), True, key=lambda length: part[:length] not in self._flat)

    def _other_indent(self, old: str, at: int) -> str:
        own = _units(self._raw[self._place(at) : self._place(at + len(_flat(old)))])
        if list(map(_flat, own)) != list(map(_flat, _units(old))):  # Its last letter has one more accent.
            return self._shown(at + len(_flat(old)), "")
        for typed, found in zip(_units(old), own, strict=True):
            if _flat(found) == " " and found != typed and self._flat[at - 1 : at] in ("", "\n"):
                return self._shown(at, f"Its indent is {_counted(found)} where old_text has {_counted(typed)}.")
            at += len(_flat(found))
        return self._shown(at - 1, "")

    def _shown(self, at: int, difference: str) -> str:
        place = self._place(at)
        start, end = self._raw.rfind("\n", 0, place) + 1, self._raw.find("\n", place) + 1 or len(self._raw)
        first, last = max(start, place - _EXCERPT), min(end, place + _EXCERPT)
        line = f"{'…' * (first > start)}{self._raw[first:last]}{'…' * (last < end)}".rstrip("\r\n")
        hidden = f"Easy to miss in it: {kinds}." if (kinds := hidden_in(line)) else ""
        number = self._raw.count("\n", 0, place) + 1
        return "\n".join([f"The nearest is line {number}:", line, f"{difference} {hidden}".strip()]).rstrip()

    def _place(self, at: int) -> int:
        """Where a character of the folded text starts in the raw one."""
        block = min(bisect_right(self._offsets, at), len(self._starts)) - 1
        offset = self._offsets[block]
        for unit in _UNIT.finditer(self._raw, self._starts[block]):
            length = 1 if unit[0].isascii() else len(_flat(unit[0]))
            if length and offset >= at:
                return unit.start()
            offset += length
        return len(self._raw)


@dataclass(frozen=True, slots=True)
class _Indents:
    """How the indents that a model typed translate to the file's."""

    known: dict[str, str]
    tab_width: int

    @classmethod
    def of(cls, typed: Sequence[str], own: Sequence[str], starts_line: bool) -> "_Indents | None":
        """None unless they are equally deep at some width of a tab. Another depth is visible, and can change code."""
        if not starts_line and _flat(typed[0]) == " " and typed[0] not in (" ", own[0]):
            return None  # An indent is no gap between words: "    go()" is not in "if a: go()".
        pairs = [(typed[index], own[index]) for index in _indent_places(typed, starts_line)]
        for width in _TAB_WIDTHS:
            if all(_depth(one, width) == _depth(other, width) for one, other in pairs):
                return cls(dict(pairs), width)
        return None

    def applied(self, units: list[str], starts_line: bool) -> list[str]:
        places = set(_indent_places(units, starts_line))
        return [self._translated(unit) if index in places else unit for index, unit in enumerate(units)]

    def _translated(self, indent: str) -> str:
        if indent in self.known or all(typed == own for typed, own in self.known.items()):
            return self.known.get(indent, indent)
        depth = _depth(indent, self.tab_width)
        if any("\t" in own for own in self.known.values()):
            return "\t" * (depth // self.tab_width) + " " * (depth % self.tab_width)
        return " " * depth


def _rewritten(old_lines: list[list[_Word]], new_lines: list[list[_Word]]) -> str:
    """The new text, with the file's own characters wherever it is the same as the old: by lines, and then by words."""
    parts: list[_Word] = []
    done = 0
    for old_start, old_end, new_start, new_end in line_changes(*map(_typed_lines, (old_lines, new_lines))):
        parts += (word for line in old_lines[done:old_start] for word in line)
        before = [word for line in old_lines[old_start:old_end] for word in line]
        after = [word for line in new_lines[new_start:new_end] for word in line]
        kept = 0
        for change in line_changes([word for word, _ in before], [word for word, _ in after]):
            parts += before[kept : change.old_start] + after[change.new_start : change.new_end]
            kept = change.old_end
        parts += before[kept:]
        done = old_end
    parts += (word for line in old_lines[done:] for word in line)
    return "".join(written for _, written in parts)


def _words(typed: Sequence[str], written: Sequence[str]) -> list[list[_Word]]:
    """The words of each line. An indent is marked, so that it is never taken for a gap between words."""
    lines: list[list[_Word]] = [[]]
    for one, other in zip(typed, written, strict=True):
        line = lines[-1]
        if line and one[0].isalnum() and line[-1][0][0].isalnum():
            line[-1] = (line[-1][0] + one, line[-1][1] + other)
        else:
            line.append((one if line or _flat(one) != " " else f"\n{one}", other))
        if "\n" in one:
            lines.append([])
    return lines


def _typed_lines(lines: list[list[_Word]]) -> list[str]:
    return ["".join(typed for typed, _ in line) for line in lines]


def _flat(text: str) -> str:
    folded = fold(text.replace("\r\n", "\n"))
    return (_RUNS.sub(" ", folded) if "  " in folded else folded).replace(" \n", "\n")


def _units(text: str) -> list[str]:
    units: list[str] = _UNIT.findall(text)
    if len(units) > 1 and not _flat(units[0]):  # What takes no room belongs to its neighbour.
        return [units[0] + units[1], *islice(units, 2, None)]
    return units


def _indent_places(units: Sequence[str], starts_line: bool) -> list[int]:
    after_break = (starts_line, *("\n" in unit for unit in units))
    return [index for index, unit in enumerate(units) if after_break[index] and _flat(unit) == " "]


def _depth(indent: str, tab_width: int) -> int:
    return len(fold(indent.expandtabs(tab_width)))


def _counted(indent: str) -> str:
    tabs, spaces = indent.count("\t"), len(fold(indent)) - indent.count("\t")
    counts = [f"{count} {kind}{'s' * (count > 1)}" for count, kind in ((tabs, "tab"), (spaces, "space")) if count]
    return " and ".join(counts)
