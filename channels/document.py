"""Formatted text in no platform's markup: a flat list of blocks, parsed from Markdown once."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

CARD_MARK = "🔐"
"""The character that starts every card. Parsed text never holds it, so that no reply can pose as one."""


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of text that has the same styles and link throughout."""

    text: str
    styles: frozenset[str] = frozenset()
    """Of "bold", "italic", "strike" and "code"."""
    url: str = ""


Cell = tuple[Span, ...]
Alignment = Literal["", "left", "center", "right"]


@dataclass(frozen=True, slots=True)
class Grid:
    """A table's cells, for a page that can draw one."""

    alignments: tuple[Alignment, ...]
    """For each column. Empty where the table gives none."""
    rows: tuple[tuple[Cell, ...], ...]
    """The first has the headings. A row may have more or fewer cells than there are columns."""


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a heading or a block of code. Messages are split between blocks where they can be."""

    kind: Literal["paragraph", "heading", "code"]
    """A table is a code block with aligned columns, which every platform can show."""
    spans: tuple[Span, ...]
    language: str = ""
    prefix: str = ""
    """A list item's indent and marker."""
    quoted: bool = False
    tight: bool = False
    """No blank line before it."""

    # The spans say everything. These add the form, for a page that can draw it.

    level: int = 0
    """A heading's, from 1 to 6."""
    grid: Grid | None = None
    """The table that this code block lays out."""
    checked: bool | None = None
    """Set for a list item whose text starts with a box, `[ ] ` or `[x] `."""
    is_rule: bool = False
    """Its text stands for a line across the page."""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    @property
    def plain(self) -> str:
        """All that it says, for where there are no styles or links."""
        return self.prefix + "".join(span.text for span in spell_links(self.spans))


def paragraph(*spans: Span | str, tight: bool = False) -> Block:
    return Block("paragraph", tuple(Span(s) if isinstance(s, str) else s for s in spans), tight=tight)


def code_block(text: str, language: str = "") -> Block:
    return Block("code", (Span(text),), language if re.fullmatch(r"[\w+#-]{1,24}", language) else "")


def bold(text: str) -> Span:
    return Span(text, frozenset({"bold"}))


def spell_links(spans: Iterable[Span], keep: Callable[[str, str], bool] = lambda label, url: False) -> Iterator[Span]:
    """Writes each link's address after its label, for where it can't be a link. `keep` picks those that can."""
    for url, run in groupby(spans, lambda span: span.url):
        linked = list(run)
        label = "".join(span.text for span in linked)
        if not url or keep(label, url):
            yield from linked
            continue
        yield from (Span(span.text, span.styles) for span in linked)
        if label not in (url, url.removeprefix("mailto:")):
            yield Span(f" ({url})")
