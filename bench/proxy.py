"""What the proxy adds to a connection and to a command's start, how fast it is, and how it slows another chat."""

import asyncio
import contextlib
import json
import secrets
import shutil
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

import trustme

from bench.daemons import OWNERS, sayso, started
from bench.world import Json, World

DIRECT, TUNNELLED, ENDED = "Direct", "Tunnelled", "TLS ended"
_PROGRAMS = Path(__file__).parent / "programs"
_SMALL = 1000
_CROWD = 200
"""The connections of the command beside which another chat is timed."""


@dataclass(frozen=True, slots=True)
class Sizes:
    rounds: int
    connections: int
    """Made one after another, by one command in each round."""
    download: int
    """Bytes."""


@dataclass(frozen=True, slots=True)
class Costs:
    """Medians, for one way to the server."""

    connection_ms: float
    connection_p95_ms: float
    first_connection_ms: float
    turn_ms: float
    """Of a turn whose command connects to nothing. The direct way's has no network at all."""
    megabytes_a_second: float
    other_chat_ms: float


@dataclass(frozen=True, slots=True)
class _Trial:
    """A daemon that has been started, and the port of the server that its commands download from."""

    world: World
    workspace: Path
    port: int

    def options(self, way: str) -> Json:
        hosts = {"hosts": [f"localhost:{self.port}"]}
        options: dict[str, Json] = {DIRECT: {"network": True}, TUNNELLED: hosts, ENDED: {"secrets": ["TOKEN"], **hosts}}
        return options[way]

    async def turn(self, command: str, options: Json) -> float:
        self.world.calls.append(("shell", {"command": command, **options}))
        began, number = time.perf_counter(), self.world.say(OWNERS[0])
        shown = await self.world.next_shown(lambda shown: bool(shown.approve) or f"A{number}A" in shown.text)
        if shown.approve:
            raise RuntimeError(f"The command asked first: {shown.text}")
        return shown.at - began

    async def downloads(self, way: str, size: int, count: int, threads: int = 1) -> list[float]:
        times = self.workspace / "times.json"
        command = f"/usr/bin/python3 downloads.py {self.port} {size} {count} {threads} > {times.name} 2>&1"
        await self.turn(command, self.options(way))
        printed = times.read_text()
        times.unlink()
        if not printed.startswith("["):
            raise RuntimeError(f"The downloads failed: {printed}")
        return list(map(float, json.loads(printed)))

    async def other_chat(self, way: str, size: int) -> list[float]:
        """The seconds for each of another chat's turns, while one command downloads `size` over many connections."""
        downloading = asyncio.create_task(self.downloads(way, size // _CROWD, _CROWD, threads=_CROWD))
        while not (downloading.done() or (self.workspace / "times.json").exists()):
            await asyncio.sleep(0.01)
        times = [await self.world.turn(OWNERS[1])]
        while not downloading.done():
            times.append(await self.world.turn(OWNERS[1]))
        await downloading
        return times


async def costs(home: Path, sizes: Sizes) -> dict[str, Costs]:
    """The ways take turns, so that a drift reaches them all."""
    ways = (DIRECT, TUNNELLED, ENDED)
    samples: dict[str, dict[str, list[float]]] = {way: defaultdict(list) for way in ways}
    async with _trial(home) as trial:
        for way in ways:  # The first use imports the proxy.
            await trial.downloads(way, _SMALL, 1)
        for way in ways * sizes.rounds:
            options = {} if way == DIRECT else trial.options(way)
            samples[way]["turn"] += [await trial.turn("touch started", options) for _ in range(3)]
            first, *later = await trial.downloads(way, _SMALL, 1 + sizes.connections)
            samples[way]["first"].append(first)
            samples[way]["later"] += later
            samples[way]["download"] += await trial.downloads(way, sizes.download, 1)
        for way in ways:
            samples[way]["other"] = await trial.other_chat(way, 4 * sizes.download)
    return {
        way: Costs(
            1000 * statistics.median(seconds["later"]),
            1000 * statistics.quantiles(seconds["later"], n=20)[-1],
            1000 * statistics.median(seconds["first"]),
            1000 * statistics.median(seconds["turn"]),
            sizes.download / 1e6 / statistics.median(seconds["download"]),
            1000 * statistics.median(seconds["other"]),
        )
        for way, seconds in samples.items()
    }


@contextlib.asynccontextmanager
async def _trial(home: Path) -> AsyncIterator[_Trial]:
    workspace, authority = home / "project", trustme.CA()
    workspace.mkdir(parents=True)
    shutil.copy(_PROGRAMS / "downloads.py", workspace)
    roots, certificate = workspace / "roots.pem", home / "site.pem"
    authority.cert_pem.write_to_path(roots)
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(certificate)
    site = await asyncio.create_subprocess_exec(
        sys.executable, _PROGRAMS / "tls_site.py", certificate, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert site.stdout
        port = int(await site.stdout.readline())
        program = sayso(
            pacing=False,
            mode="off",
            workspace=workspace,
            rules=[{"action": "allow", "tool": "shell", "uses": ["network", "secret:TOKEN"]}],
            review={"enabled": False},
            web={"allow_networks": ["127.0.0.0/8", "::1/128"]},
            sandbox={"secret_hosts": {"TOKEN": [f"localhost:{port}"]}},
        )
        async with started(program, home, SSL_CERT_FILE=str(roots), TOKEN=f"tok_{secrets.token_hex(18)}") as daemon:
            yield _Trial(daemon.world, workspace, port)
    finally:
        site.kill()
        await site.wait()
