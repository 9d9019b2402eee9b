"""`sayso logs`: the daemon's log."""

import contextlib
import json
import os
import re
import time
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import click

from ...config.load import find_home
from ..daemon.logs import LOG_FILE, as_text

_LEVELS = ("debug", "info", "warning", "error", "critical")
_LINE = re.compile(r"(?P<time>\d{4}-\S+) (?P<level>[A-Z]+) (?:\[(?P<session>[\w-]+)\] )?(?P<message>.*)")

Entry = dict[str, str]


@click.command("logs")
@click.option("-n", "--lines", type=click.IntRange(0), default=50, show_default=True, help="The newest this many.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new entries.")
@click.option("--session", default="", metavar="ID", help="Only this session. The start of its id is enough.")
@click.option("--level", type=click.Choice(_LEVELS[:4], case_sensitive=False), default="debug", help="Only from here.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
def command(lines: int, follow: bool, session: str, level: str, as_json: bool) -> None:
    """Print the daemon's log."""
    path = find_home() / LOG_FILE
    if not path.exists():
        raise click.ClickException(f"There is no {path} yet. `sayso run` writes it.")

    def wanted(file: TextIO) -> Iterator[Entry]:
        shown = _LEVELS[_LEVELS.index(level) :]
        return (entry for entry in _entries(file) if entry["level"] in shown and entry["session"].startswith(session))

    def show(entries: Iterable[Entry]) -> None:
        for entry in entries:
            click.echo(json.dumps(entry) if as_json else as_text(**entry))

    current = _open(path)
    newest, number = list(deque(wanted(current), lines)), 1
    while len(newest) < lines and (older := path.with_name(f"{path.name}.{number}")).exists():
        with _open(older) as file:
            newest, number = [*deque(wanted(file), lines - len(newest)), *newest], number + 1
    show(newest)
    while follow:
        time.sleep(0.2)
        with contextlib.suppress(FileNotFoundError):  # Between a rotation and the next entry.
            rotated = not os.path.samestat(os.fstat(current.fileno()), path.stat())
            show(wanted(current))
            if rotated:
                with current:
                    current = _open(path)
    current.close()


def _open(path: Path) -> TextIO:
    return path.open(encoding="utf-8", errors="replace")


def _entries(file: TextIO) -> Iterator[Entry]:
    """A file holds both formats if `logs.format` was changed."""
    entry: Entry | None = None
    for line in file:
        if entry and line.startswith("  "):
            entry["message"] += "\n" + line[2:].rstrip("\n")
            continue
        if entry:
            yield entry
        match = _LINE.match(line)
        try:
            entry = match.groupdict("") if match else dict(json.loads(line))
        except (ValueError, TypeError):  # A line that a crash or a full disk cut short.
            entry = None
        if entry:
            entry["level"] = entry["level"].lower()
    if entry:
        yield entry
