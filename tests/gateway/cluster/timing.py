"""Measures a turn, and how long each kind of loss holds a chat up: `python -m tests.gateway.cluster.timing [TIMES]`.

Exits with 1 if a process that was killed or frozen took more than `TAKEOVER` seconds to replace.
"""

import asyncio
import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.daemon import Daemon
from tests.gateway.cluster.chaos import NAMES, own_servers
from tests.gateway.cluster.fleet import Cluster
from tests.standins.model import Answer, Model
from tests.standins.server import until
from tests.standins.telegram import Telegram

TAKEOVER = 10


async def measure(cluster, telegram, model, times):
    """Seconds from the fault, or for a server from its return, to the reply."""
    took, numbers = defaultdict(list), iter(range(10**6))

    async def answered(name, since, text=None):
        if text is None:
            await telegram.say(text := f"ping {next(numbers)}.")
        await telegram.reply(f"Echo: {text}")
        took[name].append(time.monotonic() - since)

    async def ready():
        await cluster.start(*NAMES)
        await cluster.settled()
        await asyncio.sleep(4)

    async def in_a_turn():
        await ready()
        model.play(Answer("…", hold=asyncio.Event()))
        asked = len(model.requests)
        await telegram.say(text := f"ping {next(numbers)}.")
        await until(lambda: len(model.requests) > asked)
        return await cluster.busy_worker(), text

    await ready()
    for _ in range(10 * times):
        await answered("no fault", time.monotonic())
        await asyncio.sleep(0.2)
    for _ in range(times):
        worker, text = await in_a_turn()
        since = time.monotonic()
        await worker.kill()
        await answered("worker killed in a turn", since, text)
        worker, text = await in_a_turn()
        with worker.frozen():
            await answered("worker frozen in a turn", time.monotonic(), text)
        await ready()
        gateway, since = await cluster.holder("bot telegram"), time.monotonic()
        await gateway.kill()
        await answered("active gateway killed", since)
        await ready()
        with (await cluster.holder("bot telegram")).frozen():
            await answered("active gateway frozen", time.monotonic())
        for name, server in (("Temporal", cluster.temporal), ("PostgreSQL", cluster.postgres)):
            await ready()
            await cluster.restart(server)
            await answered(f"{name} back from a crash", time.monotonic())
    return took


async def main(times=3):
    with tempfile.TemporaryDirectory() as folder:
        async with own_servers() as (postgres, temporal), Model() as model, Telegram() as telegram:
            cluster = Cluster(Daemon(Path(folder), model, telegram), postgres, postgres.url(), temporal)
            try:
                took = await measure(cluster, telegram, model, times)
            finally:
                await cluster.close()
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[1]:.1f}")
    for name, seconds in took.items():
        print(
            f"{name}: best {min(seconds):.2f} s, median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s"
        )
    slow = [name for name, seconds in took.items() if re.search("killed|frozen", name) and max(seconds) > TAKEOVER]
    for name in slow:
        print(f"Too slow: {name}, where a takeover may take {TAKEOVER} s", file=sys.stderr)
    return bool(slow)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
