"""The console's listing and search of 100,000 sessions, the upgrade that indexes them, and a chat beside both."""

import asyncio
import contextlib
import itertools
import os
import random
import sqlite3
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import aiohttp
import click
import psutil

from bench import seeds
from bench.daemons import OWNERS, ROOT, Daemon, sayso, started
from sayso.core.contracts.journal import Began, Ended, Entry, Reply, Said
from sayso.core.contracts.people import Address, Person
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.turns import Turn
from sayso.core.store.codec import ENTRY, SESSION
from sayso.core.store.sqlite import migrations
from sayso.gateway.http.endpoint import find_daemon

_FORMAT = 8
"""The last one that had no search of all sessions."""
_PEOPLE, _TURNS, _DAY = 1000, 3, 86400
_LONG = "long"
_TABS = 4


@dataclass(frozen=True, slots=True)
class Console:
    """A browser that is signed in."""

    http: aiohttp.ClientSession
    api: str

    async def get(self, path: str, **query: str) -> Any:
        async with self.http.get(f"{self.api}{path}", params=query, raise_for_status=True) as response:
            return await response.json()

    async def timed(self, path: str, **query: str) -> tuple[float, Any]:
        began = time.perf_counter()
        answer = await self.get(path, **query)
        return (time.perf_counter() - began) * 1000, answer


@contextlib.asynccontextmanager
async def _signed_in(home: Path) -> AsyncIterator[Console]:
    while not (endpoint := find_daemon(home / ".sayso")):
        await asyncio.sleep(0.05)
    cookies = aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(cookie_jar=cookies, headers={"Origin": endpoint.url}) as http:
        api = f"{endpoint.url}/console/api/"
        async with aiohttp.request("POST", f"{endpoint.url}/console/links", headers=endpoint.headers) as response:
            token = (await response.json())["link"].partition("#signin=")[2]
        async with http.post(f"{api}signin", json={"token": token}) as response:
            http.headers["X-Console-Key"] = (await response.json())["key"]
        yield Console(http, api)


def _history(count: int) -> Iterator[tuple[Session, list[Entry]]]:
    """Sessions of three turns, over 1,000 people and a year. The last has a turn for every twenty sessions."""
    language, chance, now = seeds.Language(1), random.Random(1), time.time()
    for number in range(count):
        is_long, chat = number == count - 1, str(10_000 + chance.randrange(_PEOPLE))
        person, at = Person(f"telegram:{chat}", f"Person {chat}", "member"), now - (366 - 365 * number / count) * _DAY
        entries: list[Entry] = []
        for turn in range(count // 20 if is_long else _TURNS):
            entries += [Began(Turn(person, chat=True), at=at + turn), Said(person, language.sentence(12), at=at + turn)]
            entries += [Reply(language.sentence(24), at=at + turn), Ended("done", at=at + turn)]
        agent = "ops" if number % 100 == 0 else "main"
        session_id = _LONG if is_long else f"{chance.getrandbits(80):020x}"
        yield Session(session_id, agent, person.id, Address("telegram", chat, private=True)), entries


def _fill(path: Path, count: int) -> None:
    path.parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript(";".join([*migrations()[:_FORMAT], f"PRAGMA user_version = {_FORMAT}"]))
        for session, entries in _history(count):
            row = (session.id, session.instance, session.instance_id, SESSION.dump(session), len(entries))
            database.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, 0, 0, ?)", (*row, entries[-1].at))
            rows = ((session.id, seq, ENTRY.dump(entry)) for seq, entry in enumerate(entries))
            database.executemany("INSERT INTO journal VALUES (?, ?, ?)", rows)


def _searches() -> dict[str, dict[str, str]]:
    words = [word for word in seeds.Language(1).words if len(word) > 3]
    day = datetime.fromtimestamp(time.time() - 200 * _DAY, UTC).date().isoformat()
    return {
        "The latest": {},
        "A rare word": {"q": words[20_000]},
        "The commonest word": {"q": words[0]},
        "Three common words": {"q": " ".join(words[1:4])},
        "A word's first three letters": {"q": words[100][:3]},
        "A word that is nowhere": {"q": "absentword"},
        "A person": {"person": "son 10500"},
        "A tenth of all people": {"person": "telegram:105"},
        "An agent with 1% of the sessions": {"agent": "ops"},
        "One day, 200 days ago": {"from": day, "to": day},
        "A common word, a person and an agent": {"q": words[0], "person": "10500", "agent": "main"},
        "A common word in a kind that nothing has": {"q": words[0], "kind": "job"},
        "Three common words and a tenth of all people": {"q": " ".join(words[1:4]), "person": "telegram:105"},
        "The eight commonest words": {"q": " ".join(words[:8])},
    }


async def _greetings(daemon: Daemon, beside: Awaitable[object]) -> list[float]:
    """The milliseconds that each "hi" took while the other work went on."""
    work, taken = asyncio.ensure_future(beside), list[float]()
    for chat in itertools.cycle(OWNERS):
        if work.done():
            break
        taken.append(await daemon.world.turn(chat, "hi") * 1000)
        await asyncio.sleep(0.1)
    await work
    return taken


async def _repeating(work: Callable[[], Awaitable[object]], seconds: float) -> None:
    """Several tabs, each of which asks again as soon as it is answered."""

    async def tab() -> None:
        while True:
            await work()

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await asyncio.gather(*(tab() for _ in range(_TABS)))


async def _indexed(console: Console) -> None:
    while (await console.get("sessions"))["unindexed"]:
        await asyncio.sleep(3)


async def _every_page(console: Console, count: int, taken: list[float]) -> None:
    seen, after = list[str](), ""
    while after or not seen:
        milliseconds, page = await console.timed("sessions", after=after)
        taken.append(milliseconds)
        seen += [session["id"] for session in page["sessions"]]
        after = page["following"]
    if not count <= len(seen) == len(set(seen)):
        raise RuntimeError(f"The pages held {len(seen)} sessions, {len(set(seen))} of them different, of {count}.")


def _row(name: str, taken: Sequence[float], last: object) -> str:
    return f"| {name} | {statistics.median(taken):,.1f} | {max(taken):,.1f} | {last} |"


async def _measure(home: Path, count: int, seconds: float, tables: dict[str, Any], env: dict[str, str]) -> None:
    tables = {"agents": {"ops": {}}, "review": {"enabled": False}, "http": {"listen": "127.0.0.1:0"}, **tables}
    program = sayso(pacing=False, **tables)
    async with started(program, home, **env) as daemon, _signed_in(home) as console:
        began = time.perf_counter()
        await daemon.world.turn(OWNERS[0], "hi")
        chats = {"The indexing after the upgrade": await _greetings(daemon, _indexed(console))}
        click.echo(
            f"The first start took {daemon.start_seconds:.1f} s, the indexing {time.perf_counter() - began:.0f} s."
        )
    async with started(program, home, **env) as daemon, _signed_in(home) as console:
        click.echo(f"The next start took {daemon.start_seconds:.1f} s.\n")
        await daemon.world.turn(OWNERS[0], "hi")
        chats["Nothing"] = await _greetings(daemon, asyncio.sleep(seconds))
        click.echo("| Request | p50 (ms) | Slowest (ms) | Rows |\n|---|---|---|---|")
        slowest = await _time_searches(console)
        middle = str(count // 10)
        first, _ = await console.timed(f"sessions/{_LONG}", at=middle)
        again = [await console.timed(f"sessions/{_LONG}", at=middle) for _ in range(7)]
        click.echo(
            _row(f"A session of {count // 20:,} turns, when it is first opened", [first], len(again[0][1]["turns"]))
        )
        click.echo(_row("The same, on a refresh", [taken for taken, _ in again], len(again[0][1]["turns"])))
        pages: list[float] = []
        chats["Paging through every session"] = await _greetings(daemon, _every_page(console, count, pages))
        click.echo(_row(f"Each of the {len(pages):,} pages, in turn", pages, 50))
        searching = _repeating(lambda: console.get("sessions", **slowest), seconds)
        chats[f"{_TABS} tabs that repeat the slowest search"] = await _greetings(daemon, searching)
    click.echo('\n| A chat\'s "hi", beside | p50 (ms) | Slowest (ms) | Turns |\n|---|---|---|---|')
    for name, taken in chats.items():
        click.echo(_row(name, taken, f"{len(taken):,}"))


async def _time_searches(console: Console) -> dict[str, str]:
    """Prints a row for each kind of search, and gives the slowest."""
    searches, medians = _searches(), {}
    for name, query in searches.items():
        tries = [await console.timed("sessions", **query) for _ in range(7)]
        medians[name] = statistics.median(taken for taken, _ in tries)
        click.echo(_row(name, [taken for taken, _ in tries], len(tries[0][1]["sessions"])))
    return searches[max(medians, key=lambda name: medians[name])]


async def _measure_on_postgres(home: Path, count: int, seconds: float, url: str) -> None:
    from sayso.core.store.postgres_copy import copy_database  # It needs the cluster extra.
    from sayso.core.store.postgres_server import PostgresServer

    env = {"PGPASSWORD": os.environ.get("PGPASSWORD", "")}
    await copy_database(home / seeds.DATABASE, PostgresServer.at(url, env))
    (home / seeds.DATABASE).unlink()
    await _measure(home, count, seconds, {"store": {"url": url}}, env)


@click.command()
@click.option("--sessions", "count", type=click.IntRange(100), default=100_000, help="How many are stored.")
@click.option("--seconds", type=float, default=10.0, help="How long a chat is timed alone, and beside searches.")
@click.option("--postgres", "url", metavar="URL", help="An empty database, which is filled. PGPASSWORD is read.")
def main(count: int, seconds: float, url: str | None) -> None:
    """Measure the console's pages of sessions."""
    (ROOT / ".bench").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".bench") as scratch:  # /tmp may be in memory.
        home = Path(scratch, "home")
        _fill(home / seeds.DATABASE, count)
        click.echo(f"{count:,} sessions, {psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.2f}")
        asyncio.run(_measure_on_postgres(home, count, seconds, url) if url else _measure(home, count, seconds, {}, {}))


if __name__ == "__main__":
    main()
