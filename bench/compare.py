"""The measurements that are taken of every daemon, in the same way."""

import asyncio
import contextlib
import json
import statistics
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.daemons import OWNERS, Daemon, Program, members, started
from bench.world import Json, World

Setup = tuple[Program, Path]
"""A daemon and its home."""
CHATS = members(10)
"""Members, whose messages also count against a rate limit."""
_GAP = 0.11
"""Seconds between turns, which keeps each of the ten chats under Telegram's one message a second."""


@dataclass(frozen=True, slots=True)
class Quiet:
    """One turn at a time, with a model that answers at once."""

    p50_ms: float
    p95_ms: float
    to_model_ms: float
    """The median from the message to the request that it causes."""
    cpu_ms: float
    start_seconds: float
    mebibytes: float
    prompt_bytes: int


@dataclass(frozen=True, slots=True)
class Crowd:
    """Many chats, each writing again as soon as it is answered, with a model that takes a second."""

    per_second: float
    most_sends: int
    """In any one second."""


async def start_seconds(setups: Sequence[Setup], starts: int) -> list[float]:
    """The median of each, after one start that fills the home and the caches."""

    async def once(setup: Setup) -> float:
        async with started(*setup) as daemon:
            return daemon.start_seconds

    rounds = [[await once(setup) for setup in setups] for _ in range(starts + 1)]
    return [statistics.median(taken) for taken in zip(*rounds[1:], strict=True)]


async def quiet(setups: Sequence[Setup], *, starts: int, turns: int) -> list[Quiet]:
    """The daemons take turns, so that a drift in the machine's speed reaches them all alike."""
    taken = await start_seconds(setups, starts)
    async with contextlib.AsyncExitStack() as stack:
        daemons = [await stack.enter_async_context(started(*setup)) for setup in setups]
        memory = [await _warm_up(daemon) for daemon in daemons]
        before = [daemon.cpu_seconds() for daemon in daemons]
        rounds = [[await _spaced(d.world, CHATS[n % len(CHATS)]) for d in daemons] for n in range(turns)]
        cpu = [(daemon.cpu_seconds() - was) * 1000 / turns for daemon, was in zip(daemons, before, strict=True)]
    results = []
    for n, daemon in enumerate(daemons):
        asked, shown = zip(*(times[n] for times in rounds), strict=True)
        p50, p95 = statistics.median(shown), statistics.quantiles(shown, n=20, method="inclusive")[-1]
        prompt = _prompt_bytes(daemon.world.first_request)
        results.append(Quiet(p50, p95, statistics.median(asked), cpu[n], taken[n], memory[n], prompt))
    return results


async def _warm_up(daemon: Daemon) -> float:
    """Gives each chat its first turn. Returns the memory after the first of them."""
    await daemon.world.turn(CHATS[0])
    await asyncio.sleep(1)
    memory = daemon.mebibytes()
    for chat in CHATS[1:]:
        await _spaced(daemon.world, chat)
    return memory


async def _spaced(world: World, chat: int) -> tuple[float, float]:
    """Milliseconds until the model is asked, and until the answer is shown."""
    earlier, began = len(world.requests), time.perf_counter()
    seconds = await world.turn(chat)
    await asyncio.sleep(_GAP)
    return (world.requests[earlier] - began) * 1000, seconds * 1000


def _prompt_bytes(request: Json) -> int:
    system = "".join(message["content"] for message in request["messages"] if message["role"] == "system")
    tools = json.dumps(request["tools"], separators=(",", ":"), ensure_ascii=False) if "tools" in request else ""
    return len((system + tools).encode())


async def crowd(program: Program, home: Path, *, chats: int, seconds: float) -> Crowd:
    async with started(program, home) as daemon:
        world = daemon.world
        await world.turn(OWNERS[0])
        world.delay, began = 1.0, time.perf_counter()

        async def talk(chat: int) -> int:
            turns = 0
            while time.perf_counter() - began < seconds:
                await world.turn(chat)
                turns += 1
            return turns

        turns = sum(await asyncio.gather(*map(talk, members(chats))))
        per_second = turns / (time.perf_counter() - began)
    most = max(bisect_left(world.sends, at + 1) - index for index, at in enumerate(world.sends))
    return Crowd(per_second, most)
