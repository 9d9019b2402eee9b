"""How soon a model has the text of a PDF, through the real daemon and a parser that starts cold."""

import time
from dataclasses import dataclass, field
from pathlib import Path

from reportlab.lib.styles import getSampleStyleSheet
from reportlab.platypus import PageBreak, Paragraph, SimpleDocTemplate, Table

from bench.daemons import OWNERS, sayso, started
from bench.world import ANSWER, World

PAGES = 50
_ROWS = 20
_PARTS = ("1-17", "18-34", "35-50")
"""As much as one result holds."""


@dataclass(frozen=True, slots=True)
class Times:
    """Milliseconds from a person's message until the model's server has a request, for each try."""

    first: list[float] = field(default_factory=list)
    whole: list[float] = field(default_factory=list)
    again: list[float] = field(default_factory=list)
    cpu: list[float] = field(default_factory=list)
    """Of the daemon and the parser, for the first turn."""


async def times(home: Path, *, tries: int) -> Times:
    """Each try has a new daemon, whose first turn reads the file. The model takes no time."""
    result = Times()
    for number in range(tries):
        workspace = home / str(number) / "workspace"
        workspace.mkdir(parents=True)
        _write(workspace / "report.pdf")
        async with started(sayso(pacing=False, workspace=workspace), workspace.parent / "home") as daemon:
            before = daemon.cpu_seconds()
            arrivals = await _read(daemon.world, OWNERS[0])
            result.cpu.append((daemon.cpu_seconds() - before) * 1000)
            result.first.append(arrivals[1])
            result.whole.append(arrivals[-1])
            result.again.append((await _read(daemon.world, OWNERS[1]))[-1])
    return result


async def _read(world: World, chat: int) -> list[float]:
    """When each of the turn's requests arrived."""
    world.calls.extend(("read_file", {"path": "report.pdf", "part": part}) for part in _PARTS)
    before, began = len(world.requests), time.perf_counter()
    await world.turn(chat)
    rows = (f"|Part {page}-{row}|{row}|{row * 1.5:.2f}|" for page in range(PAGES) for row in range(_ROWS))
    if missing := [row for row in rows if row.encode() not in world.last_request]:
        raise RuntimeError(f"The model never got {len(missing)} of the tables' rows, such as {missing[0]}")
    return [(at - began) * 1000 for at in world.requests[before : before + len(_PARTS) + 1]]


def _write(path: Path) -> None:
    styles, flow = getSampleStyleSheet(), []
    for page in range(PAGES):
        rows = [["Item", "Count", "Price"], *([f"Part {page}-{row}", row, f"{row * 1.5:.2f}"] for row in range(_ROWS))]
        flow += [Paragraph(f"Section {page + 1}", styles["Heading1"]), Paragraph(f"{ANSWER} " * 6, styles["Normal"])]
        flow += [Table(rows, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")]), PageBreak()]
    SimpleDocTemplate(str(path)).build(flow)
