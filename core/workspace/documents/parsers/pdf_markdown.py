"""Has anydoc find a PDF page's tables and columns, and checks its work against what PDFium sees on the page."""

import io
import re
import unicodedata
from collections import Counter
from itertools import pairwise
from typing import Any

import anydoc
import pypdfium2 as pdfium

from .pdf_rows import Cell, characters, laid_out, rows_of, with_raised_digits

_WORD = re.compile(r"[^\W_]+")
_NO_LETTERS = re.compile(r"[\W_]+")
_RAISED_NUMBER = re.compile(r"(\d(?:[\d,.]*\d)?)([⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+)")
_LABEL = 35
"""The most letters in a cell that is taken for a number's label. A longer one may be another column's prose."""


def page_markdown(pdf: Any, index: int, text_page: Any, plain: str) -> str:
    """anydoc marks no page breaks and refuses a whole file for one scan, so it gets one page at a time.

    It drops what it takes for a page number, and it can run the totals under a table together, as on an invoice.
    """
    flat = characters(text_page)
    printed = with_raised_digits(text_page, flat)
    rows = rows_of(text_page, printed)
    markdown = _checked_markdown(pdf, index, rows, plain)
    for number, power in dict.fromkeys(_RAISED_NUMBER.findall(printed)) if printed != flat else ():
        lowered = unicodedata.normalize("NFKC", power).replace("\u2212", "[-\u2212]")
        digits = f"{re.escape(number)} ?{lowered}"
        run_together = re.compile(rf"(?<!\d)(?<!\d[,.]){digits}(?![,.]?\d)")
        if run_together.search(printed):  # The page has the same digits as a plain number too.
            return laid_out(rows) if rows else markdown
        markdown = run_together.sub(number + power, markdown)
    return markdown


def _checked_markdown(pdf: Any, index: int, rows: list[list[Cell]], plain: str) -> str:
    with pdfium.PdfDocument.new() as single:
        single.import_pages(pdf, [index])
        single.save(saved := io.BytesIO())
    try:
        markdown = anydoc.to_markdown_bytes(saved.getvalue(), "pdf", ocr="reject").strip()
    except anydoc.ConvertError:
        markdown = ""
    if _rows_broken(rows, markdown) > 1:  # One is a running head with its page number.
        return laid_out(rows)
    kept, whole = letters(markdown), letters(plain)
    missing = Counter(whole) - Counter(kept)
    if not markdown or missing.total() * 10 > len(whole):
        return plain
    dropped = []
    for line in plain.splitlines() if missing else ():
        own = Counter(letters(line))
        if own and (own <= missing or (own & missing and any(word not in kept for word in _words(line)))):
            dropped.append(line)
            missing -= own
    return "\n\n".join([markdown, *dropped])


def letters(text: str) -> str:
    """Only its letters and digits."""
    return _NO_LETTERS.sub("", unicodedata.normalize("NFKD", text))


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKD", text))


def _rows_broken(rows: list[list[Cell]], markdown: str) -> int:
    """How many printed rows have a number that the Markdown parts from the cell before it, or runs into another.

    A row counts twice if its number shares a table's cell with another, as a total can with the last item's amount.
    """
    lines: set[str] = set()
    rows_with: dict[str, list[str]] = {}
    for line in markdown.splitlines():
        lines.add(whole := letters(line))
        for cell in line.split("|") if line.startswith("|") else ():
            rows_with.setdefault(letters(cell), []).append(whole)
    broken, table_cells = 0, [cell for line in markdown.splitlines() if line[:1] == "|" for cell in line.split("|")]
    for row in rows:
        cells = [letters(cell.text) for cell in row] if len(row) > 1 else []
        if "".join(cells) not in lines:
            pairs = [(label, cell) for label, cell in pairwise(cells) if 0 < len(label) <= _LABEL and _is_number(cell)]
            if not all(any(label in line for line in rows_with.get(number, ())) for label, number in pairs):
                is_run_in = any(cell.endswith(f" {row[-1].text}") and _is_number(letters(cell)) for cell in table_cells)
                broken += 1 + is_run_in
    return broken


def _is_number(cell: str) -> bool:
    """An amount or a date."""
    return sum(map(str.isdecimal, cell)) * 2 > len(cell)
