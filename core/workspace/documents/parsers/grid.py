"""Writes a sheet's cells as a Markdown table, with the row numbers and column letters that its author sees."""

from collections.abc import Iterable, Sequence
from string import ascii_uppercase

from ..document import Part

Rows = dict[int, dict[int, str]]
"""The text of each cell that has any, by row and then by column. Both count from 0."""

_HEADER_WITHIN = 20
"""How many rows of titles may stand above the names of the columns."""


def letters(column: int) -> str:
    return (letters(column // 26 - 1) if column >= 26 else "") + ascii_uppercase[column % 26]


def cell_name(row: int, column: int) -> str:
    return f"{letters(column)}{row + 1}"


def digits_of(number: float) -> str:
    """A whole number, which may be an id, in full. Any other to the 15 digits that a spreadsheet keeps."""
    return str(int(number)) if number % 1 == 0 and abs(number) <= 2**53 else f"{number:.15g}"


def sheet(name: str, rows: Rows, remarks: Iterable[str] = (), below: Sequence[str] = ()) -> Part:
    """Empty rows and columns are left out."""
    numbers = sorted(number for number, cells in rows.items() if cells)
    columns = sorted({column for cells in rows.values() for column in cells})
    remark = ", ".join([f"{len(numbers):,} row{'s' * (len(numbers) > 1)}" if numbers else "empty", *remarks])
    if not numbers:
        return Part("\n".join(below), name, remark)
    lines = [f"| Row | {' | '.join(map(letters, columns))} |", "|---" * (len(columns) + 1) + "|"]
    for number in numbers:
        cells = rows[number]
        lines.append(f"| {number + 1} | {' | '.join([_escaped(cells.get(column, '')) for column in columns])} |")
    filled = [sum(not text.startswith("(merged") for text in rows[n].values()) for n in numbers[:_HEADER_WITHIN]]
    names_at = next(at for at, count in enumerate(filled) if count * 3 >= max(filled) * 2)
    return Part("\n".join([*lines, *(["", *below] if below else [])]), name, remark, header=(0, 1, names_at + 2))


def mark_merged(rows: Rows, first: tuple[int, int], last: tuple[int, int]) -> None:
    """The value is not repeated, or a sum of the column would count it twice. Rows that are empty stay so."""
    if first[1] not in rows.get(first[0], ()):
        return
    for row in range(first[0], last[0] + 1):
        if cells := rows.get(row):
            for column in range(first[1], min(last[1], first[1] + 100) + 1):
                if (row, column) != first:
                    cells[column] = f"(merged with {cell_name(*first)})"


def _escaped(text: str) -> str:
    return text.replace("|", "\\|").replace("\r", "").replace("\n", "<br>")
