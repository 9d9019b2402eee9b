"""Reads a workbook's values with calamine.

anydoc gives cells as they are displayed, which turns 1,234,567 into "1,235", and it leaves out whatever is hidden.
"""

import datetime
import io
from collections.abc import Sequence

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from ..document import Document, Part
from . import grid
from .package import Package
from .pasted import Pasted
from .raised import raise_in_office
from .xlsx_details import Details, NumberStyle, XlsxDetails

MAX_ROWS = 100_000
"""The most rows that are read of a sheet."""
MAX_CELLS = 1_500_000
"""The most cells that are read of a workbook. After those, a sheet has only its first rows."""
_FIRST_ROWS = 100


def read(data: bytes, package: Package | None, *, is_ods: bool) -> Document:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(_with_raised_digits(data, package) if package else data))
    pasted = package and Pasted(package)
    xlsx = XlsxDetails(package, pasted) if package and pasted and package.main.endswith(".xml") else None
    parts, room, is_cut, uncalculated = [], MAX_CELLS, False, False
    for index, about in enumerate(workbook.sheets_metadata):
        remarks = [] if about.visible == SheetVisibleEnum.Visible else ["hidden"]
        if about.typ != SheetTypeEnum.WorkSheet:
            parts.append(Part("", about.name, ", ".join(["a chart or a macro, which is not shown", *remarks])))
            continue
        sheet = workbook.get_sheet_by_index(index, load_merged_cells=not is_ods)
        (top, left), most = sheet.start or (0, 0), min(max(room // max(sheet.width, 1), _FIRST_ROWS), MAX_ROWS)
        details = xlsx.of(about.name, top + most) if xlsx else Details()
        rows: grid.Rows = {}
        table: Sequence[Sequence[object]] = sheet.to_python(nrows=most, preserve_errors=True)
        for row, values in enumerate(table, top):
            styles = details.styles.get(row, {})
            rows[row] = {at: _text(value, styles.get(at)) for at, value in enumerate(values, left) if value != ""}
        room -= len(rows) * sheet.width
        for (row, column), formula in details.uncalculated.items():
            rows.setdefault(row, {})[column] = f"{formula} (not calculated)"
            uncalculated = True
        for first, last in [] if is_ods else sheet.merged_cell_ranges:
            grid.mark_merged(rows, first, (min(last[0], top + most), last[1]))
        if sheet.height > most:
            is_cut = True
            remarks.append(f"cut after row {top + most:,} of {top + sheet.height:,}")
        parts.append(grid.sheet(about.name, rows, [*remarks, *details.remarks], details.below))
    notes = ["It is too large to read whole. For the rest, use code in the shell."] * is_cut
    notes += ["Some formulas were saved without their results."] * uncalculated
    notes += ["In this format a percentage is shown as a fraction, and money without its currency."] * (not xlsx)
    kind = "an OpenDocument spreadsheet" if is_ods else "an Excel workbook"
    document = Document(kind, "sheet", tuple(parts), tuple(notes), is_cut)
    return pasted.added_to(document) if pasted else document


def _with_raised_digits(data: bytes, package: Package) -> bytes:
    for path in package.related(package.main, "sharedStrings").values():
        if path in package.paths and b'"superscript"' in package.open(path).read():
            raise_in_office(package.xml(path))
            return package.saved()
    return data


def _text(value: object, style: NumberStyle | None) -> str:
    """Dates are in ISO 8601."""
    match value:
        case str():
            return value
        case bool():
            return str(value).upper()
        case int() | float():
            return style.applied(value) if style else grid.digits_of(value)
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case CellError():
            return value.value
    return str(value).removesuffix("000") if getattr(value, "microsecond", 0) else str(value)
