"""Reads a table's cells, and lays them out as aligned text, which every platform can show in a code block."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from wcwidth import wcswidth

from ...core.contracts.outgoing import LITERAL
from ..document import Alignment, Cell, Grid, spell_links
from .inline import CodeSpans, spans

_WIDEST = 60  # A wider cell pushes the rest of its own row along, and not the whole column.
_PIPE_OR_TICKS = re.compile(r"\\\||\||`+")
_ESCAPED_PIPE = re.compile(rf"(?<![{LITERAL}\\])\\\|")


def read_grid(header: str, divider: str, body: Sequence[str]) -> Grid:
    alignments = tuple(_alignment(dashes.strip()) for dashes in divider.strip("|").split("|"))
    rows = (_cells(line, len(alignments)) for line in (header, *body))
    return Grid(alignments, tuple(tuple(spans(_ESCAPED_PIPE.sub("|", cell)) for cell in row) for row in rows))


def _alignment(dashes: str) -> Alignment:
    if dashes.endswith(":"):
        return "center" if dashes.startswith(":") else "right"
    return "left" if dashes.startswith(":") else ""


def aligned(grid: Grid) -> str:
    def width(text: str) -> int:
        return max(wcswidth(text), 0)

    rows = [[_shown(cell) for cell in row] for row in grid.rows]
    widths = [0] * max(map(len, rows))
    for row in rows:
        for column, cell in enumerate(row):
            widths[column] = max(widths[column], min(width(cell), _WIDEST))
    lines = [" │ ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=False)).rstrip() for row in rows]
    return "\n".join([lines[0], "─┼─".join("─" * w for w in widths), *lines[1:]])


def _cells(line: str, columns: int) -> list[str]:
    """A row with too many pipes has some that are text: those in code, and then those with no space beside them."""
    row = line.removeprefix("|")
    if row.endswith("|") and not row.endswith("\\|"):
        row = row[:-1]
    pipes = [pipe.start() for pipe in re.finditer(r"(?<!\\)\|", row)]
    if len(pipes) >= columns:
        pipes = list(_pipes_outside_code(row))
    spaced = [at for at in pipes if row[at - 1 : at + 2] == " | "]
    if len(spaced) == columns - 1:
        pipes = spaced
    return [row[start + 1 : end].strip() for start, end in zip([-1, *pipes], [*pipes, len(row)], strict=True)]


def _pipes_outside_code(row: str) -> Iterator[int]:
    code, at = CodeSpans(row), 0
    while found := _PIPE_OR_TICKS.search(row, at):
        at = found.end()
        if found[0] == "|":
            yield found.start()
        elif found[0].startswith("`"):
            at = code.end(*found.span()) or at


def _shown(cell: Cell) -> str:
    """A code block has no styles. Text that is struck out keeps its marks, since it means the opposite without."""
    marked = [replace(span, text=f"~~{span.text}~~") if "strike" in span.styles else span for span in cell]
    return "".join(span.text for span in spell_links(marked))
