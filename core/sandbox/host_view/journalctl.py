"""The host's `journalctl`, without what belongs to Sayso or to people.

The journal's files can't be lent. They hold Sayso's own log, the command line of whatever logs, and the environment of
whatever crashes. So the real program gives chosen fields as JSON, and the entries that may be shown are laid out here.
"""

import argparse
import asyncio
import json
import os
import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path
from typing import NoReturn

from ..resources.limits import MEGABYTE
from .programs import MAX_LINE, Printed, Refused, run, started

MAX_OUTPUT = 32 * MEGABYTE
"""The most characters in one answer."""

_FIELDS = (
    *("MESSAGE", "MESSAGE_ID", "PRIORITY", "SYSLOG_FACILITY", "SYSLOG_IDENTIFIER", "UNIT", "_BOOT_ID", "_COMM"),
    *("_HOSTNAME", "_PID", "_SYSTEMD_UNIT", "_TRANSPORT", "_UID"),
)
"""The fields that are shown, and that a match may name."""
_OF_A_PERSON = ("_SYSTEMD_USER_UNIT", "USER_UNIT")
_TIME = "__REALTIME_TIMESTAMP"
_TIMES = {
    "short": "%b %d %H:%M:%S",
    "short-precise": "%b %d %H:%M:%S.%f",
    "short-iso": "%Y-%m-%dT%H:%M:%S%z",
    "short-iso-precise": "%Y-%m-%dT%H:%M:%S.%f%z",
    "short-full": "%a %Y-%m-%d %H:%M:%S %Z",
}
_FILTERS = {"unit": "u", "identifier": "t", "priority": "p", "grep": "g", "since": "S", "until": "U"}
"""The options that are passed on with their values, and their letters."""
_SAYSOS = re.compile(r"sayso([-@.].*)?")

Entry = dict[str, str]


class _Parser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        for name, letter in _FILTERS.items():
            self.add_argument(f"-{letter}", f"--{name}", action="append", default=[])
        self.add_argument("-b", "--boot", nargs="?", const="0")
        self.add_argument("-n", "--lines", nargs="?", const="10")
        self.add_argument("-e", "--pager-end", action="store_true")
        self.add_argument("-o", "--output", default="short", choices=[*_TIMES, "cat", "json"])
        for flags in ("-k --dmesg", "-r --reverse", "--utc", "--list-boots", "--disk-usage"):
            self.add_argument(*flags.split(), action="store_true")
        without_effect = "-a --all -l --full -q --quiet -x --catalog --no-pager --no-hostname --system"
        self.add_argument(*without_effect.split(), action="store_true")
        self.add_argument("matches", nargs="*")

    def error(self, message: str) -> NoReturn:
        raise Refused(f"{message}. It takes -u, -t, -p, -g, -k, -b, -n, -r, -o, --since, --until and FIELD=VALUE")


async def journalctl(arguments: list[str], folder: Path) -> Printed:
    """Answer as `journalctl` would, from the system's journal."""
    options = _Parser().parse_intermixed_args(_with_times_joined(arguments))
    if options.list_boots or options.disk_usage:
        return await run("journalctl", ["--system", "--list-boots" if options.list_boots else "--disk-usage"])
    most, from_end = _extent(options)
    lines, size, own_unit = list[str](), 0, _own_unit()
    async with started("journalctl", [*["--reverse"] * from_end, *_query(options)]) as process:
        assert process.stdout and process.stderr
        async for entry in _entries(process.stdout):
            if most is not None and len(lines) >= most:
                code, errors = 0, b""
                break
            if _is_shown(entry, own_unit):
                lines.append(_laid_out(entry, options.output, utc=options.utc))
                size += len(lines[-1])
            if size > MAX_OUTPUT:
                raise Refused(f"the answer is over the limit of {MAX_OUTPUT // MEGABYTE} MB. Use --since, -u or -n")
        else:
            errors, code = await process.stderr.read(), await process.wait()
    if from_end and not options.reverse:
        lines.reverse()
    if not errors and code >= 0:  # With -g, the real program's own code would tell whether a hidden entry matches.
        code = 1 if options.grep and not lines else 0
    nothing = "-- No entries --\n" if options.output in _TIMES and not errors else ""
    return Printed(code, "".join(lines) or nothing, errors.decode(errors="replace"))


def _with_times_joined(arguments: list[str]) -> list[str]:
    """argparse would take the time in `--since -1h` for an option."""
    joined = list[str]()
    for word in arguments:
        if joined and joined[-1] in ("-S", "--since", "-U", "--until"):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _extent(options: argparse.Namespace) -> tuple[int | None, bool]:
    """The most entries to show, and whether to read from the end.

    Hidden entries must not count towards `-n`, so the journal is read until there are enough of the others.
    """
    lines = options.lines or ("1000" if options.pager_end else "all")
    if lines == "all":
        return None, options.reverse
    if not lines.removeprefix("+").isdecimal():
        raise Refused(f"-n takes a number or `all`, not {lines}")
    return int(lines), options.reverse or not lines.startswith("+")


def _query(options: argparse.Namespace) -> list[str]:
    for match in options.matches:
        if match != "+" and match.partition("=")[0] not in _FIELDS:
            raise Refused(f"{match} can't be matched. The fields are {', '.join(_FIELDS)}")
    if any(_SAYSOS.fullmatch(name) for name in (*options.unit, *options.identifier)):
        raise Refused("Sayso's own log is hidden")
    query = ["--system", "--all", "--output=json", f"--output-fields={','.join((*_FIELDS, *_OF_A_PERSON))}"]
    query += [f"--{name}={value}" for name in _FILTERS for value in getattr(options, name)]
    if options.boot is not None:
        query.append(f"--boot={options.boot}")
    if options.dmesg:
        query.append("--dmesg")
    return [*query, "--", *options.matches]


async def _entries(output: asyncio.StreamReader) -> AsyncIterator[Entry]:
    while True:
        try:
            line = await output.readline()
        except ValueError:
            raise Refused(f"an entry is over the limit of {MAX_LINE // MEGABYTE} MB. Ask for others") from None
        if not line:
            return
        if line.startswith(b"{"):  # Some versions print notes such as "-- No entries --" among the JSON.
            yield {name: _as_text(value) for name, value in json.loads(line).items()}


def _as_text(value: object) -> str:
    """A field that isn't text comes as a list of bytes, and one that has several values as a list of those."""
    if not isinstance(value, list):
        return str(value or "")
    if all(isinstance(item, int) for item in value):
        return bytes(value).decode(errors="replace")
    return _as_text(value[-1])


def _own_unit() -> str:
    """The service that Sayso runs as. Empty if it runs in another way, as from a terminal."""
    services = re.findall(r"/([^/\n]+\.service)$", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return services[0] if services else ""


def _is_shown(entry: Entry, own_unit: str) -> bool:
    """A user's own services are like their home. `sayso service install` makes Sayso one of them."""
    unit = entry.get("_SYSTEMD_UNIT", "")
    if entry.get("_PID") == str(os.getpid()) or (own_unit and unit == own_unit):
        return False
    if _SAYSOS.fullmatch(unit) or _SAYSOS.fullmatch(entry.get("SYSLOG_IDENTIFIER", "")):
        return False
    if entry.get("_TRANSPORT") == "audit":  # As in /var/log/audit, these can record every command's arguments.
        return False
    return entry.keys().isdisjoint(_OF_A_PERSON)


def _laid_out(entry: Entry, form: str, *, utc: bool) -> str:
    message = entry.get("MESSAGE", "").rstrip("\n")
    if form == "json":
        return json.dumps({name: entry[name] for name in (_TIME, *_FIELDS) if name in entry}) + "\n"
    if form == "cat":
        return f"{message}\n"
    when = datetime.fromtimestamp(int(entry[_TIME]) / 1e6, UTC).astimezone(UTC if utc else None)
    program = entry.get("SYSLOG_IDENTIFIER") or entry.get("_COMM", "unknown")
    pid = f"[{entry['_PID']}]" if "_PID" in entry else ""
    start = f"{when:{_TIMES[form]}} {entry.get('_HOSTNAME', '')} {program}{pid}: "
    return start + message.replace("\n", "\n" + " " * len(start)) + "\n"
