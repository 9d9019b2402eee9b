"""Reads a web page that was saved under the name of a workbook. Like Excel, it lays the page out on one sheet."""

from lxml import html

from ..document import Document
from . import grid
from .package import Element

_WIDEST = 1000


def read(data: bytes) -> Document:
    """`data` is UTF-8, whatever the page itself says."""
    page = html.document_fromstring(data, html.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True))
    for unseen in list(page.iter("head", "script", "style")):
        unseen.drop_tree()
    for element in page.iter("br", "p", "div", "td", "th"):
        element.tail = f" {element.tail or ''}"
    rows: grid.Rows = {}
    _lay_out(page, rows)
    return Document("a web page saved as a workbook", "sheet", (grid.sheet("Sheet1", rows),))


def _lay_out(element: Element, rows: grid.Rows) -> None:
    """Each line of text outside a table gets a row, and so does each row of a table that holds no other table."""
    has_tables = element.find(".//table") is not None
    if element.tag == "table" and not has_tables:
        for caption in element.iter("caption"):
            _add_line(caption.text_content(), rows)
        _add_table(element, rows)
    elif has_tables:
        _add_line(element.text, rows)
        for child in element:
            _lay_out(child, rows)
            _add_line(child.tail, rows)
    else:
        _add_line(element.text_content(), rows)


def _add_line(text: str | None, rows: grid.Rows) -> None:
    if text and text.strip():
        rows[len(rows)] = {0: " ".join(text.split())}


def _add_table(table: Element, rows: grid.Rows) -> None:
    lines, top = list(table.iter("tr")), len(rows)
    rows.update({top + number: {} for number in range(len(lines))})
    for row, line in enumerate(lines, top):
        column = 0
        for cell in line.iterchildren("td", "th"):
            while column in rows[row]:
                column += 1
            text = " ".join(cell.text_content().split())
            for down in range(row, min(row + _span(cell, "rowspan"), len(rows))):
                for across in range(column, column + _span(cell, "colspan")):
                    rows[down][across] = text and f"(merged with {grid.cell_name(row, column)})"
            rows[row][column] = text


def _span(cell: Element, name: str) -> int:
    given = cell.get(name, "").strip()
    return min(max(int(given), 1), _WIDEST) if given.isdecimal() else 1
