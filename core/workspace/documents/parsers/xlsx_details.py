"""What calamine doesn't tell of an .xlsx sheet: formulas, the units of numbers, comments, and what is hidden."""

import re
from dataclasses import dataclass, field
from functools import cache
from string import digits

from lxml import etree

from .grid import cell_name, digits_of, letters
from .package import Element, Package, attribute
from .pasted import Pasted

_LISTED = 40
"""The most formulas, or ranges of hidden rows, that are named for one sheet."""
_BUILT_IN = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*)[^\]]*\]|\[[^\]]*\]|[_*].|([$€£¥₹₩₽])')
_TRUE = ("1", "true")


@dataclass(frozen=True, slots=True)
class NumberStyle:
    """The part of a number's format that bears on its meaning. Its rounding does not."""

    is_percentage: bool
    unit: str
    """Such as a currency."""
    width: int
    """The digits of a code that is padded with zeros."""

    def applied(self, value: float) -> str:
        number = f"{value * 100:.15g}%" if self.is_percentage else digits_of(value).zfill(self.width)
        return f"{number} {self.unit}" if self.unit else number


@dataclass(slots=True)
class Details:
    """Of one sheet. Rows and columns count from 0."""

    styles: dict[int, dict[int, NumberStyle]] = field(default_factory=dict)
    uncalculated: dict[tuple[int, int], str] = field(default_factory=dict)
    """The formulas that were saved without a result."""
    remarks: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    """Lines that follow the table."""


class XlsxDetails:
    """Reads the details of a workbook's sheets."""

    def __init__(self, package: Package, pasted: Pasted) -> None:
        self._package, self._pasted, workbook = package, pasted, package.xml(package.main)
        paths = package.related(package.main, "worksheet")
        self._paths = {sheet.get("name"): paths.get(attribute(sheet, "id"), "") for sheet in workbook.iter("{*}sheet")}
        # A library that can't calculate saves 0 as each result, and asks the next program to work them out.
        self._zero_is_no_result = any(each.get("fullCalcOnLoad") in _TRUE for each in workbook.iter("{*}calcPr"))
        styles = package.xml(next(iter(package.related(package.main, "styles").values()), ""))
        formats = styles.iterfind("{*}numFmts/{*}numFmt")
        codes = _BUILT_IN | {each.get("numFmtId"): each.get("formatCode", "") for each in formats}
        used = styles.iterfind("{*}cellXfs/{*}xf")
        self._styles = {str(index): _style(codes.get(each.get("numFmtId"), "")) for index, each in enumerate(used)}

    def of(self, sheet: str, most_rows: int) -> Details:
        details, path = Details(), self._paths.get(sheet, "")
        if path not in self._package.paths:
            return details
        formulas: list[str] = []
        hidden: dict[str, list[int]] = {"rows": [], "columns": []}
        row = -1
        for _, element in etree.iterparse(self._package.open(path), tag=("{*}row", "{*}col"), resolve_entities=False):
            is_hidden = element.get("hidden") in _TRUE
            if element.tag.endswith("col"):
                hidden["columns"] += range(int(element.get("min")) - 1, int(element.get("max"))) if is_hidden else []
                continue
            if (row := int(element.get("r", row + 2)) - 1) >= most_rows:
                break
            hidden["rows"] += [row] if is_hidden and len(element) else []
            self._read_row(element, row, details, formulas)
            element.clear()
        details.remarks = [f"hidden {what} {_ranges(found, what)}" for what, found in hidden.items() if found]
        if formulas:
            more = f"; and {len(formulas) - _LISTED:,} more" if len(formulas) > _LISTED else ""
            details.below.append(f"{{formulas: {'; '.join(formulas[:_LISTED])}{more}}}")
        for comments in self._package.related(path, "comments").values():
            for comment in self._package.xml(comments).iter("{*}comment"):
                text = "".join(piece.text or "" for piece in comment.iter("{*}t"))
                details.below.append(f"{{comment on {comment.get('ref')}: {' '.join(text.split())}}}")
        details.below += self._pasted.on_sheet(path)
        return details

    def _read_row(self, cells: Element, row: int, details: Details, formulas: list[str]) -> None:
        column = -1
        for cell in cells:
            column = _column(name.rstrip(digits)) if (name := cell.get("r")) else column + 1
            if style := self._styles.get(cell.get("s", "0")):
                details.styles.setdefault(row, {})[column] = style
            if not len(cell) or not cell[0].tag.endswith("}f"):
                continue
            formula, result = cell[0].text, cell.findtext("{*}v")
            is_empty_text = result == "" and cell.get("t") == "str"
            if (not result and not is_empty_text) or (result == "0" and self._zero_is_no_result):
                details.uncalculated[row, column] = f"={formula}" if formula else "a formula"
            elif formula:  # One that was filled down has its text only in its first cell.
                formulas.append(f"{cell[0].get('ref') or cell_name(row, column)} ={formula}")


def _style(code: str) -> NumberStyle | None:
    sections = code.split(";")[:2]  # For positive and for negative numbers.
    literals = ["".join(map("".join, _LITERAL.findall(section))).strip(" ()+-") for section in sections]
    bare, literal = _LITERAL.sub("", sections[0]), literals[0]
    is_scaled = re.search(r"[0#?],+(?![0#?])", bare)  # By thousands, so its "k" is no unit of the whole value.
    is_unit = not is_scaled and literal == literals[-1] and re.search(r"[^\s\d()+\-./:]", literal)
    style = NumberStyle("%" in bare, literal if is_unit else "", len(bare) * (set(bare) == {"0"}))
    return style if style.is_percentage or style.unit or style.width > 1 else None


@cache
def _column(name: str) -> int:
    return (_column(name[:-1]) + 1) * 26 + ord(name[-1]) - ord("A") if name else -1


def _ranges(indexes: list[int], what: str) -> str:
    def named(index: int) -> str:
        return letters(index) if what == "columns" else str(index + 1)

    present = set(indexes)
    firsts, lasts = ([index for index in indexes if index + step not in present] for step in (-1, 1))
    spans = [named(a) if a == b else f"{named(a)}-{named(b)}" for a, b in zip(firsts, lasts, strict=True)]
    return " ".join(spans[:_LISTED]) + " and more" * (len(spans) > _LISTED)
