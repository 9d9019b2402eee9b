"""`python -m tests.chaos.soak`: one `sayso run` under load and faults but no kills. Fails if anything grows."""

import argparse
import asyncio
import re
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import aiohttp
import psutil

from tests.chaos.driver import final_verdict, staged
from tests.chaos.fleet import configured

_SPELL = 45.0
_TOKEN = "local-soak-token-0123456789"
_ALLOWED = {"MiB": 2, "tasks": 2, "descriptors": 10}
"""Growth from the second third of the run to the last. Connections that are kept alive come and go."""


class Steady:
    """A fleet of one daemon that is never killed."""

    faults = {}
    drafts = False

    def __init__(self, folder, model, platforms):
        self._daemon, self.workspace = configured(folder, model, platforms)
        self._daemon.env["SAYSO_HTTP_TOKEN"] = _TOKEN

    @property
    def log(self):
        return self._daemon.log

    async def start(self):
        if self._daemon.process is None:
            await self._daemon.start()

    async def close(self):
        await self._daemon.kill()

    async def sample(self):
        url, process = re.search(r"HTTP is on (\S+)", self.log)[1], psutil.Process(self._daemon.process.pid)
        async with aiohttp.request("GET", f"{url}/metrics", headers={"Authorization": f"Bearer {_TOKEN}"}) as response:
            tasks = float(re.search(r"^sayso_asyncio_tasks (\S+)", await response.text(), re.M)[1])
        memory = process.memory_info()  # Without the pages of files, which the system evicts as it likes.
        return {"MiB": (memory.rss - memory.shared) / 2**20, "tasks": tasks, "descriptors": process.num_fds()}


def _shown(sample):
    return ", ".join(f"{value:.4g} {name}" for name, value in sample.items())


async def soak(folder, minutes, seed):
    """Storms with a calm after each, in which the story is judged and the daemon is measured."""
    samples, counts, broken, began = [], Counter(), [], time.monotonic()
    async with staged(folder, Steady, seed) as stage:
        while not broken and (time.monotonic() - began < minutes * 60 or len(samples) < 3):
            await stage.storm(asyncio.sleep(_SPELL))
            verdict = await final_verdict(stage, folder)
            counts, broken = counts + verdict.counts, verdict.violations
            stage.story.turn_page()
            samples.append(await stage.fleet.sample())
            print(f"{time.monotonic() - began:5.0f} s, {len(stage.story.requests):5} requests: {_shown(samples[-1])}")
    for name, count in sorted(counts.items()):
        print(f"{count:8,} {name}")
    if not broken:
        thirds = [samples[len(samples) * n // 3 : len(samples) * (n + 1) // 3] for n in range(3)]
        medians = [{name: statistics.median(s[name] for s in third) for name in _ALLOWED} for third in thirds]
        print("Medians of each third:", *map(_shown, medians), sep="\n  ")
        broken = [("grew", name) for name, most in _ALLOWED.items() if medians[2][name] - medians[1][name] > most]
    return broken


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=1)
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="sayso-soak-"))
    sys.stdout.reconfigure(line_buffering=True)
    if problems := asyncio.run(soak(folder, options.minutes, options.seed)):
        sys.exit("\n".join([*(f"{rule}: {details}" for rule, details in problems), f"The log is in {folder}"]))
    shutil.rmtree(folder)
