"""Sayso alone, with much going on or much stored."""

import asyncio
import itertools
import shutil
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import seeds
from bench.compare import start_seconds
from bench.daemons import OWNERS, members, sayso, started
from bench.world import PATIENCE
from sayso.core.store.sqlite import open_sqlite


@dataclass(frozen=True, slots=True)
class MidTurn:
    sessions: int
    seconds_to_enter: float
    mebibytes: float
    cpu_percent: float


async def mid_turn(home: Path, sessions: int, *, watch: float) -> MidTurn:
    """Every session has a request open to a model that never answers."""
    async with started(sayso(member_count=sessions), home) as daemon:
        world, began = daemon.world, time.perf_counter()
        world.delay = 3600
        for chat in members(sessions):
            world.say(chat)
        async with asyncio.timeout(PATIENCE + sessions / 50):
            while world.thinking < sessions:
                await asyncio.sleep(0.05)
        entered = time.perf_counter() - began
        await asyncio.sleep(1)
        before = daemon.cpu_seconds()
        await asyncio.sleep(watch)
        return MidTurn(world.thinking, entered, daemon.mebibytes(), (daemon.cpu_seconds() - before) / watch * 100)


@dataclass(frozen=True, slots=True)
class Stored:
    sessions: int
    cards: int
    start_seconds: float
    mebibytes: float
    idle_cpu_ms: float
    """In the first half of the watch."""
    sweep_cpu_ms: float
    """In the second half, in which the hourly search for things past their retention first runs."""


async def stored(cache: Path, sizes: Sequence[int], *, starts: int, watch: float) -> list[Stored]:
    """A tenth of the sessions wait on a card. The daemons start in turn, and then idle side by side."""
    homes = [cache / f"stored-{size}" for size in sizes]
    for home, size in zip(homes, sizes, strict=True):
        if size:
            await seeds.kept(home, partial(seeds.sessions_and_cards, sessions=size, cards=size // 10))
    taken = await start_seconds([(sayso(), home) for home in homes], starts)
    return await asyncio.gather(*(_idle(home, start, watch) for home, start in zip(homes, taken, strict=True)))


async def _idle(home: Path, start: float, watch: float) -> Stored:
    async with started(sayso(), home) as daemon:
        cpu = [daemon.cpu_seconds() * 1000]
        for _ in range(2):
            await asyncio.sleep(watch / 2)
            cpu.append(daemon.cpu_seconds() * 1000)
        memory = daemon.mebibytes()
    with seeds.connect(home) as database:
        ((sessions,),) = database.execute("SELECT COUNT(*) FROM sessions")
        ((cards,),) = database.execute("SELECT COUNT(*) FROM records WHERE kind = 'card' AND tag = 'waiting'")
    return Stored(sessions, cards, start, memory, cpu[1] - cpu[0], cpu[2] - cpu[1])


@dataclass(frozen=True, slots=True)
class LongSession:
    entries: int
    p50_ms: float
    cpu_ms: float


async def long_session(cache: Path, home: Path, entries: int, *, turns: int) -> LongSession:
    shutil.copytree(await seeds.kept(cache / f"long-{entries}", partial(seeds.long_session, entries=entries)), home)
    with seeds.connect(home) as database:
        ((entries,),) = database.execute("SELECT COUNT(*) FROM journal")
    async with started(sayso(pacing=False), home) as daemon:
        await daemon.world.turn(OWNERS[0])
        before, taken = daemon.cpu_seconds(), []
        for _ in range(turns):
            taken.append(await daemon.world.turn(OWNERS[0]) * 1000)
            await asyncio.sleep(0.05)
        return LongSession(entries, statistics.median(taken), (daemon.cpu_seconds() - before) * 1000 / turns)


@dataclass(frozen=True, slots=True)
class Search:
    messages: int
    query: str
    hits: int
    """The fewest that any try found."""
    first_ms: float
    """The median when a query is new, and may have to wait for the disk."""
    p50_ms: float
    slowest_ms: float


async def search(cache: Path, messages: int, *, tries: int) -> list[Search]:
    """The store's search by words, as `session_search` calls it."""
    home = await seeds.kept(cache / f"search-{messages}", partial(seeds.messages, count=messages))
    with seeds.connect(home) as database:
        ((messages,),) = database.execute("SELECT MAX(id) FROM passages")
    language, store, results = seeds.Language(2), await open_sqlite(home / seeds.DATABASE), []
    commonest = itertools.islice(itertools.combinations(language.words[:8], 5), tries)
    kinds = {"5 of the 8 commonest words": [" ".join(words) for words in commonest]}
    kinds |= {f"{words} words": [language.sentence(words) for _ in range(tries)] for words in (3, 8, 40)}

    async def timed(queries: Sequence[str]) -> tuple[list[float], int]:
        taken, hits = [], []
        for query in queries:
            began = time.perf_counter()
            hits.append(len(await store.search(seeds.INSTANCE, query)))
            taken.append((time.perf_counter() - began) * 1000)
        return taken, min(hits)

    try:
        for kind, queries in kinds.items():
            (first, _), (again, hits) = await timed(queries), await timed(queries)
            results.append(Search(messages, kind, hits, statistics.median(first), statistics.median(again), max(again)))
    finally:
        await store.close()
    return results
