"""Takes the diffs out of a draft's card, and numbers their lines. So a page shows only what the card holds."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .....core.contracts.cards import Card
from .....core.contracts.listing import BETWEEN_PIECES

LONGEST_LINE = 10_000
_CHARACTERS_A_LINE = 100
"""A stretch ends early if its lines are longer than this on average."""
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_HEADER = re.compile(r"(---|\+\+\+|diff --git|index|(old|new|new file|deleted file) mode|In the commits of) ")


@dataclass(frozen=True, slots=True)
class Line:
    """One line of a diff, with its numbers in the old file and in the new."""

    kind: Literal["same", "added", "removed", "hunk", "note"]
    text: str
    old: int | None = None
    new: int | None = None
    cut: int = 0
    """How many more characters it has."""


@dataclass(frozen=True, slots=True)
class Stretch:
    """As much of one diff as a page gets at a time."""

    lines: list[Line]
    more: int
    """How many lines follow."""


def diffs_of(card: Card) -> list[str] | None:
    """The pieces of the card's body, as its listing numbers them.

    None if they can no longer be told apart, as when a secret that spans two of them was masked later.
    """
    assert card.listing is not None
    pieces = card.preview.body.split(BETWEEN_PIECES)[1 if card.has_follower else 0 :]
    return pieces if len(pieces) == card.listing.pieces else None


def stretch_of(diff: str, start: int, most: int) -> Stretch:
    """Up to `most` lines, from the one at `start`. It blocks."""
    texts = list(itertools.dropwhile(_HEADER.match, diff.split("\n")))
    lines, room = [], most * _CHARACTERS_A_LINE
    for line in itertools.islice(_numbered(texts), start, start + most):
        lines.append(line)
        room -= len(line.text)
        if room <= 0:
            break
    return Stretch(lines, max(len(texts) - start - len(lines), 0))


def _numbered(texts: list[str]) -> Iterator[Line]:
    old = new = 1
    for whole in texts:
        sign, text, cut = whole[:1], whole[1 : 1 + LONGEST_LINE], max(len(whole) - 1 - LONGEST_LINE, 0)
        if sign == " ":
            yield Line("same", text, old, new, cut)
            old, new = old + 1, new + 1
        elif sign == "-":
            yield Line("removed", text, old, None, cut)
            old += 1
        elif sign == "+":
            yield Line("added", text, None, new, cut)
            new += 1
        elif hunk := _HUNK.match(whole):
            yield Line("hunk", sign + text, cut=cut)
            old, new = int(hunk[1]), int(hunk[2])
        else:
            yield Line("note", (sign + text).removeprefix("\\ "), cut=cut)
