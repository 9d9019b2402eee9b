"""A PDF page's words in the rows and columns where they are printed."""

import re
import statistics
from dataclasses import dataclass
from typing import Any

from pypdfium2 import raw

from .raised import raised

_WORD = re.compile(r"\S+")
_NUMBER = re.compile(r"\d[\d,.\-\u2212]*\d")
_GAP = 0.8
"""The narrowest gap between two cells, as a share of the text's height."""
_WIDEST = 300
"""The most characters by which a cell is indented."""


@dataclass(slots=True)
class Cell:
    """Words that stand close together on one line."""

    text: str
    left: float
    right: float


def characters(text_page: Any) -> str:
    """The page's text, in which each character has the place by which PDFium knows it."""
    text: str = text_page.get_text_range()
    if len(text) == (count := text_page.count_chars()):
        return text
    return "".join(chr(min(raw.FPDFText_GetUnicode(text_page, index), 0xFFFD)) for index in range(count))


def with_raised_digits(text_page: Any, text: str) -> str:
    """`text` is the page's `characters`. The end of a number counts as raised if it is smaller and stands higher."""
    handle, first, other = text_page.raw, raw.FS_RECTF(), raw.FS_RECTF()

    def as_printed(number: re.Match[str]) -> str:
        raw.FPDFText_GetLooseCharBox(handle, number.start(), first)
        height, end = first.top - first.bottom, number.end()
        while end > number.start() + 1:
            raw.FPDFText_GetLooseCharBox(handle, end - 1, other)
            if other.top - other.bottom > height * 0.85 or not height / 8 < other.bottom - first.bottom < height * 0.8:
                break
            end -= 1
        return text[number.start() : end] + raised(text[end : number.end()])

    return _NUMBER.sub(as_printed, text)


def rows_of(text_page: Any, text: str) -> list[list[Cell]]:
    """From the top down. There are none if the page's `characters` don't run from left to right."""
    handle, words, first, last = text_page.raw, [], raw.FS_RECTF(), raw.FS_RECTF()
    backwards = 0
    for word in _WORD.finditer(text.replace("\ufffe", " ").replace("\x02", " ")):
        raw.FPDFText_GetLooseCharBox(handle, word.start(), first)
        raw.FPDFText_GetLooseCharBox(handle, word.end() - 1, last)
        backwards += last.left < first.left or abs(last.top - first.top) > (first.top - first.bottom) / 2
        words.append(((first.top + first.bottom) / 2, first.top - first.bottom, Cell(word[0], first.left, last.right)))
    if backwards * 5 > len(words):
        return []
    lines: list[list[tuple[float, float, Cell]]] = []
    for placed in sorted(words, key=lambda placed: -placed[0]):
        if not lines or lines[-1][0][0] - placed[0] > placed[1] / 2:
            lines.append([])
        lines[-1].append(placed)
    return [_cells(line) for line in lines]


def laid_out(rows: list[list[Cell]]) -> str:
    """With spaces that put each cell in its column, so that an empty one shows."""
    cells = [cell for row in rows for cell in row]
    margin = min(cell.left for cell in cells)
    width = max(statistics.median((cell.right - cell.left) / len(cell.text) for cell in cells) * 0.9, 1)
    lines = []
    for row in rows:
        line = ""
        for cell in row:
            line = (line and f"{line}  ").ljust(min(round((cell.left - margin) / width), _WIDEST)) + cell.text
        lines.append(line)
    return "\n".join(["```", *lines, "```"])


def _cells(line: list[tuple[float, float, Cell]]) -> list[Cell]:
    cells: list[Cell] = []
    for _, height, word in sorted(line, key=lambda placed: placed[2].left):
        if cells and word.left - cells[-1].right < height * _GAP:
            cells[-1].text += f" {word.text}"
            cells[-1].right = word.right
        else:
            cells.append(word)
    return cells
