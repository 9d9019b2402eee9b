"""Finds which lines differ between two versions of a file, in about linear time whatever they hold.

A search for the shortest diff can take quadratic time. So the versions are first cut at anchors, which are lines or
runs of lines that occur once in each, and what lies between those is aligned one window at a time. The result is always
right. It can be longer than need be where a block of many hundred lines comes or goes and there is no anchor near it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

MAX_LINES = 1_000_000
"""The most lines of a version that are compared, from the first difference to the last. More count as one change."""
_ANCHOR_LENGTHS = (32, 1, 1)
"""The lines in an anchor, for each round of cutting. Long runs are unique even where single rows repeat, and a line
that repeats in the file may be unique in a piece of it."""
_WINDOW = 1024
_MUCH_LONGER = 1.5

_Lines = Sequence[Hashable]
_Pair = tuple[int, int]
"""The places of one unchanged line in the old version and in the new."""


class Change(NamedTuple):
    """The lines `old[old_start:old_end]` became `new[new_start:new_end]`. One of the two may be empty."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def line_changes(old: _Lines, new: _Lines) -> list[Change]:
    """The changes that lead from `old` to `new`, in order, with at least one unchanged line between any two."""
    head, tail = shared_ends(old, new)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    whole = Change(head, head + len(old), head, head + len(new))
    if max(len(old), len(new)) > MAX_LINES:
        return [whole]
    changes = _changes_around(_anchored(old, new, 0, 0, _ANCHOR_LENGTHS), whole)
    # An anchor misleads if it is the line that moved, so a diff that looks long is compared with one that uses none.
    shortest_possible = len(old) + len(new) - 2 * (Counter(old) & Counter(new)).total()
    if _length(changes) > _MUCH_LONGER * shortest_possible:
        unanchored = _changes_around(_unanchored(old, new), whole)
        if _length(changes) > _MUCH_LONGER * _length(unanchored):
            return unanchored
    return changes


def shared_ends(old: _Lines, new: _Lines) -> tuple[int, int]:
    """How many lines both versions start with, and how many of the remaining lines both end with."""
    head, tail, shortest = 0, 0, min(len(old), len(new))
    while head < shortest and old[head] == new[head]:
        head += 1
    while head + tail < shortest and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    return head, tail


def _changes_around(unchanged: Iterable[_Pair], whole: Change) -> list[Change]:
    """What is left of `whole` without the unchanged lines, whose places count from its start."""
    changes = []
    old_start, new_start = whole.old_start, whole.new_start
    for old_at, new_at in unchanged:
        old_end, new_end = whole.old_start + old_at, whole.new_start + new_at
        if old_start < old_end or new_start < new_end:
            changes.append(Change(old_start, old_end, new_start, new_end))
        old_start, new_start = old_end + 1, new_end + 1
    if old_start < whole.old_end or new_start < whole.new_end:
        changes.append(Change(old_start, whole.old_end, new_start, whole.new_end))
    return changes


def _length(changes: list[Change]) -> int:
    """How many lines are removed or added."""
    return sum(old_end - old_start + new_end - new_start for old_start, old_end, new_start, new_end in changes)


def _anchored(old: _Lines, new: _Lines, old_start: int, new_start: int, lengths: Sequence[int]) -> Iterator[_Pair]:
    """The unchanged lines of two pieces that begin at the given places, after one round of cutting for each length."""
    if set(old).isdisjoint(new):
        return
    head, tail = shared_ends(old, new)
    for at in range(head):
        yield old_start + at, new_start + at
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    old_start, new_start = old_start + head, new_start + head
    if lengths:
        old_from = new_from = 0
        for old_at, new_at in chain(_anchors(old, new, lengths[0]), [(len(old), len(new))]):
            if old_from < old_at and new_from < new_at:
                pieces = old[old_from:old_at], new[new_from:new_at]
                yield from _anchored(*pieces, old_start + old_from, new_start + new_from, lengths[1:])
            if old_at < len(old):
                yield old_start + old_at, new_start + new_at
            old_from, new_from = old_at + 1, new_at + 1
    else:
        for old_at, new_at in _aligned(old, new):
            yield old_start + old_at, new_start + new_at
    for at in range(tail):
        yield old_start + len(old) + at, new_start + len(new) + at


def _unanchored(old: _Lines, new: _Lines) -> Iterator[_Pair]:
    """The unchanged lines by alignment alone. Lines that only one version has are left out, to make room in windows."""
    shared = set(old).intersection(new)
    old_places = [at for at, line in enumerate(old) if line in shared]
    new_places = [at for at, line in enumerate(new) if line in shared]
    for old_at, new_at in _aligned([old[at] for at in old_places], [new[at] for at in new_places]):
        yield old_places[old_at], new_places[new_at]


def _anchors(old: _Lines, new: _Lines, length: int) -> list[_Pair]:
    """The first lines of runs that occur once in each version: as many as stand in the same order in both."""
    in_old, in_new = _unique_runs(old, length), _unique_runs(new, length)
    pairs = [(at, in_new[run]) for run, at in in_old.items() if run in in_new]
    # Runs are known by their hashes, which can be equal by chance.
    return _longest_rising([(old_at, new_at) for old_at, new_at in pairs if old[old_at] == new[new_at]])


def _unique_runs(lines: _Lines, length: int) -> dict[int, int]:
    """The hash and the place of each run of `length` lines that occurs once, in the order of their places."""
    runs = list(map(hash, zip(*(lines[skip:] for skip in range(length)), strict=False)))
    counts = Counter(runs)
    return {run: at for at, run in enumerate(runs) if counts[run] == 1}


def _longest_rising(pairs: list[_Pair]) -> list[_Pair]:
    """The longest selection of the pairs in which the new places rise, found by patience sorting."""
    pile_tops: list[int] = []
    piles = []
    for _, new_at in pairs:
        pile = bisect_left(pile_tops, new_at)
        pile_tops[pile : pile + 1] = [new_at]
        piles.append(pile)
    chosen: list[_Pair] = []
    for pair, pile in zip(reversed(pairs), reversed(piles), strict=True):
        if pile == len(pile_tops) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]


def _aligned(old: _Lines, new: _Lines) -> Iterator[_Pair]:
    """The unchanged lines on the way with the fewest edits through each window.

    To replace a line counts as one edit, which keeps the rows of a table opposite each other. Only the first half of
    the way through a window is followed, because the rest is bent by where the window happens to end.
    """
    old_at = new_at = 0
    removing = adding = False
    while old_at < len(old) and new_at < len(new):
        old_end, new_end = min(old_at + _WINDOW, len(old)), min(new_at + _WINDOW, len(new))
        old_stop, new_stop = min(old_at + _WINDOW // 2, old_end), min(new_at + _WINDOW // 2, new_end)
        steps = _best_steps(old[old_at:old_end], new[new_at:new_end])
        while old_at < old_stop and new_at < new_stop:
            removals, additions = steps[new_end - new_at - 1]
            bit = 1 << (old_end - old_at - 1)
            # A block that is being removed or added goes on while it can, so that chance matches do not break it up.
            if removing and removals & bit:
                old_at += 1
            elif adding and additions & bit:
                new_at += 1
            elif old[old_at] == new[new_at]:
                yield old_at, new_at
                removing = adding = False
                old_at, new_at = old_at + 1, new_at + 1
            else:
                removing = bool(removals & bit)
                adding = not removing and bool(additions & bit)
                if not removing and not adding:
                    old_at, new_at = old_at + 1, new_at + 1


def _best_steps(old: _Lines, new: _Lines) -> list[tuple[int, int]]:
    """For each new line, the old lines at which a removal starts a shortest way to the end, and those for an addition.

    New lines count from the last, and old lines are bits, with the last as the lowest. This is Myers's bit-vector
    method for the edit distance: it holds a column of the usual table as the cells that are one more (`rises`) or one
    less (`falls`) than their neighbour, so that a few operations on integers give the whole next column.
    """
    places: dict[Hashable, int] = {}
    for at, line in enumerate(reversed(old)):
        places[line] = places.get(line, 0) | 1 << at
    every = (1 << len(old)) - 1
    rises, falls = every, 0
    steps = []
    for line in reversed(new):
        equal = places.get(line, 0) | falls
        same_as_diagonal = (((equal & rises) + rises) ^ rises) | equal
        rises_across = falls | (every ^ (same_as_diagonal | rises))
        falls_across = rises & same_as_diagonal
        carried = rises_across << 1 | 1
        rises = (falls_across << 1 | (every ^ (same_as_diagonal | carried))) & every
        falls = carried & same_as_diagonal & every
        steps.append((rises, rises_across))
    return steps
