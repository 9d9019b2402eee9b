"""Cuts from a document what one call asks for and has room for, and says how to go on."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from ...contracts.tools import ToolError
from ...text.lookalikes import fold
from ...text.markup import clip
from .document import MARK, Document, Part

MAX_BYTES = 30_000
"""The most text in one result."""
MAX_PICTURES = 4
"""The most pictures that one result shows. Some providers take no more in a request."""
_LONGEST_LINE = 5000
_PIECE = re.compile(rf".{{1,{_LONGEST_LINE}}}(?: |$)|.{{{_LONGEST_LINE}}}")
_LISTED = 60
_RANGE = re.compile(r"(?:(?:page|slide|sheet)s? ?)?(\d{1,9})(?: ?([-\u2013]) ?(\d{1,9})?)?", re.IGNORECASE)

PartArgument = Annotated[str, Field(coerce_numbers_to_str=True)]
Mask = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Wanted:
    """What a call asks for."""

    part: str = ""
    """Pages or slides, as in "3", "2-5,9" or "7-", or a sheet's name or number. Empty: all."""
    line: int = 1
    """Where to start, in the first of those parts."""
    limit: int = 2000
    """The most lines."""
    look: bool = False
    """Show a PDF's pages, or another document's pictures, too."""


@dataclass(slots=True)
class Excerpt:
    """One result's share of a document."""

    lines: list[str]
    to_draw: list[int] = field(default_factory=list)
    """The indexes of what goes with it: a PDF's pages, or another document's `pictures`."""


def lines_of(part: Part, mask: Mask) -> list[str]:
    """The lines that `read_file` and `search_files` count. Secrets are masked before a long line is broken."""
    lines = mask(part.text).split("\n") if part.text else []
    if MARK.search(part.text):  # A result can then end after any line, and has shown each picture that it marks.
        lines = [piece for line in lines for piece in _few_pictures_each(line)]
    if max(map(len, lines), default=0) <= _LONGEST_LINE:
        return lines
    return [piece for line in lines for piece in _PIECE.findall(line) or [""]]


def _few_pictures_each(line: str) -> list[str]:
    cuts = [found.start() for found in MARK.finditer(line)][MAX_PICTURES::MAX_PICTURES]
    return [line[start:end] for start, end in pairwise([0, *cuts, len(line)])]


def argument(value: str) -> str:
    """`part=…`, as a call would have it."""
    return f"part={json.dumps(value, ensure_ascii=False)}"


def excerpt(name: str, document: Document, wanted: Wanted, mask: Mask) -> Excerpt:
    """Parts are kept whole where they fit. It blocks."""
    chosen = _chosen(name, document, wanted.part, mask)
    result = Excerpt([f"[{_overview(name, document, mask)}]"])
    bytes_left, lines_left, start = MAX_BYTES, wanted.limit, wanted.line - 1
    for place, index in enumerate(chosen):
        part = document.parts[index]
        lines = lines_of(part, mask)
        if start and start >= len(lines):
            raise ToolError(f"{_heading(document, index) or name} has only {len(lines):,} lines.")
        shown = _fitting(lines[start : start + lines_left], bytes_left)
        is_seen, pasted = wanted.look or part.is_scanned, result.to_draw
        if is_seen and document.pictures:
            shown, pasted = _with_pictures(shown, result.to_draw, len(document.pictures))
        is_whole = start + len(shown) == len(lines)
        is_drawn = document.unit == "page" and is_seen and not start
        if place and (not is_whole or bytes_left <= 0 or (is_drawn and len(result.to_draw) == MAX_PICTURES)):
            result.lines.append(f"[Next: {_next(document, chosen[place:])}{', look=true' * wanted.look}]")
            return result
        heading = [f"[{_heading(document, index)}]"] if document.unit else []
        header = [lines[at] for at in part.header if at < min(start, len(lines))]
        result.lines += [*heading, *header, *(shown or ["(no text)"] * (not is_drawn))]
        result.to_draw = pasted + [index] * is_drawn
        if not is_whole:
            end, where = start + len(shown), f"{_next(document, chosen)}, " if document.unit else ""
            look = ", look=true" * wanted.look
            result.lines.append(f"[Lines {start + 1}-{end} of {len(lines)}. Next: {where}line={end + 1}{look}]")
            return result
        bytes_left -= sum(len(line.encode()) + 1 for line in (*heading, *shown))
        lines_left, start = lines_left - len(shown), 0
    return result


def ranges(indexes: Iterable[int]) -> str:
    """The numbers of some parts, as `part` takes them."""
    spans: list[list[int]] = []
    for index in indexes:
        if spans and spans[-1][1] == index:
            spans[-1][1] = index + 1
        else:
            spans.append([index + 1, index + 1])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def scanned(document: Document) -> str:
    """The numbers of its scanned pages, or nothing."""
    return clip(ranges(index for index, part in enumerate(document.parts) if part.is_scanned), 200)


def _chosen(name: str, document: Document, asked: str, mask: Mask) -> list[int]:
    count, asked = len(document.parts), asked.strip()
    if not asked or not document.unit:
        return list(range(count))
    for spelt in (str.strip, lambda text: fold(text).strip().casefold()):
        if named := [at for at, part in enumerate(document.parts) if spelt(part.name) == spelt(asked)]:
            return named[:1]
    chosen: dict[int, None] = {}
    for piece in asked.split(",", 1000):
        found = _RANGE.fullmatch(piece.strip())
        first, last = (int(found[1]), int(found[3] or (count if found[2] else found[1]))) if found else (0, 0)
        if not 1 <= first <= min(last, count):
            how = "a sheet's name or number" if document.unit == "sheet" else 'numbers, as in "3" or "2-5,9"'
            overview = _overview(name, document, mask)
            raise ToolError(f"There is no {document.unit} {clip(mask(piece), 100)}. part takes {how}. {overview}")
        chosen |= dict.fromkeys(range(first - 1, min(last, count)))
    return list(chosen)


def _next(document: Document, rest: list[int]) -> str:
    """A single sheet goes by its name, and so does the next one if another's name looks like their numbers."""
    numbers = ranges(rest)
    by_name = len(rest) == 1 or any(part.name.strip() == numbers for part in document.parts)
    return argument(document.address(rest[0]) if by_name else numbers)


def _overview(name: str, document: Document, mask: Mask) -> str:
    count, sentences = len(document.parts), list(document.notes)
    holds = (
        f" with {count:,} {document.unit}{'s' * (count != 1)}" if document.unit else ", read by line and not by page"
    )
    if document.unit == "sheet":
        sheets = [f'"{mask(part.name)}" ({part.remark.partition(", hidden ")[0]})' for part in document.parts[:_LISTED]]
        holds += f": {', '.join(sheets)}{f', and {count - _LISTED:,} more' if count > _LISTED else ''}"
    if document.unit == "page":
        sentences += [f"Scanned or drawn pages: {numbers}."] if (numbers := scanned(document)) else []
        sentences.append("To see a page's charts or layout, set look.")
    if document.pictures:
        sentences.append("To see the pictures that it marks, set look.")
    return " ".join([f"{name} is {document.kind}{holds}.", *sentences])


def _heading(document: Document, index: int) -> str:
    part = document.parts[index]
    called = f'"{part.name}"' if part.name else index + 1
    return document.unit and f"{document.unit.capitalize()} {called}{f': {part.remark}' if part.remark else ''}"


def _with_pictures(lines: list[str], earlier: list[int], count: int) -> tuple[list[str], list[int]]:
    """As many lines as there is room for the pictures of, and those pictures after the earlier ones."""
    for at, line in enumerate(lines):
        marked = [int(number) - 1 for number in MARK.findall(line) if int(number) <= count]
        if len(more := list(dict.fromkeys([*earlier, *marked]))) > MAX_PICTURES:
            return lines[:at], earlier
        earlier = more
    return lines, earlier


def _fitting(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - len(line.encode()) - 1) < 0:
            return lines[:count]
    return lines
