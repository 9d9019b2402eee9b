"""Where the time goes: the disk's share of a commit, and the packages' shares of a start and of a turn."""

import asyncio
import os
import re
import signal
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from bench.daemons import OWNERS, sayso, started

_GROUPS = {
    "Sayso's own modules": ("sayso",),
    "aiohttp": ("aiohttp", "aiohappyeyeballs", "aiosignal", "attr", "frozenlist", "multidict", "propcache", "yarl"),
    "python-telegram-bot and httpx": ("telegram", "httpx", "idna", "certifi"),
    "pydantic": ("pydantic", "pydantic_core", "annotated_types", "typing_extensions", "typing_inspection"),
}
_OTHERS = "The standard library and the rest"
_TURN = {
    "Commits": r"/aiosqlite/|(_commit_group|_transaction|_apply\w*) .*/store/sqlite\.py",
    "HTTP: aiohttp, httpx and python-telegram-bot": r"/(aiohttp|httpx\w*|telegram|yarl)/(?!adapter|render|updates)",
    "Parsing, splitting and rendering": "/markdown_it/|/channels/(document|markdown|split|telegram/render)",
    "Reading the store, and preparing commits": "/core/store/",
    "Masking secrets": "/core/secrets",
    "Building the request, and reading the reply": "/core/(providers|context)",
    "The rest of Sayso": "/(core|gateway|channels)/(?!cli/)",
}
"""A sample goes to the innermost frame that matches, or else to the event loop."""


def flush_ms(folder: Path) -> float:
    """The median wait for the disk after writing about as much as a commit does."""
    taken = []
    with (folder / "flushed").open("wb") as file:
        for _ in range(50):
            os.pwrite(file.fileno(), bytes(50_000), 0)
            began = time.perf_counter()
            os.fdatasync(file.fileno())
            taken.append((time.perf_counter() - began) * 1000)
            time.sleep(0.01)
    return statistics.median(taken)


async def start_ms(home: Path) -> dict[str, float]:
    """One start under `python -X importtime`, which slows it a little."""

    def timed(home: Path, url: str) -> list[str]:
        python, *arguments = sayso()(home, url)
        return [python, "-X", "importtime", *arguments]

    async with started(sayso(), home):
        pass
    async with started(timed, home) as daemon:
        log = (home / "output.log").read_text()
    spent = Counter[str]()
    for microseconds, package in re.findall(r"import time: +(\d+) \| +\d+ \| +(\w+)", log):
        spent[next((group for group, names in _GROUPS.items() if package in names), _OTHERS)] += int(microseconds)
    imports = {f"Imports: {group}": microseconds / 1000 for group, microseconds in spent.most_common()}
    return imports | {"Config, database, wiring, connecting": daemon.start_seconds * 1000 - sum(imports.values())}


async def turn_shares(home: Path, turns: int) -> dict[str, float]:
    """Samples the threads that are running, with py-spy."""
    samples, spy = home / "samples", Path(sys.executable).with_name("py-spy")
    async with started(sayso(pacing=False), home) as daemon:
        await daemon.world.turn(OWNERS[0])
        flags = ("--format=raw", "--rate=500", "--nonblocking", "--full-filenames", f"--pid={daemon.process.pid}")
        sampler = await asyncio.create_subprocess_exec(
            spy, "record", *flags, f"--output={samples}", stdout=asyncio.subprocess.PIPE
        )
        assert sampler.stdout
        await sampler.stdout.readline()
        for number in range(turns):
            if number % 100 == 99:  # Histories stay as short as in the comparison.
                await asyncio.gather(*(daemon.world.turn(chat, "/new", until=" ") for chat in OWNERS))
            await daemon.world.turn(OWNERS[number % len(OWNERS)])
            await asyncio.sleep(0.05)
        sampler.send_signal(signal.SIGINT)
        await sampler.communicate()
    spent = Counter[str]()
    for stack, _, count in (line.rpartition(" ") for line in samples.read_text().splitlines()):
        parts = (part for frame in stack.split(";")[::-1] for part, files in _TURN.items() if re.search(files, frame))
        spent[next(parts, "The event loop")] += int(count)
    return {part: 100 * count / spent.total() for part, count in spent.most_common()}
