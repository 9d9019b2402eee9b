"""Runs the benchmark's parts, and prints a table for each."""

import asyncio
import platform
import resource
import sqlite3
import tempfile
from dataclasses import dataclass
from pathlib import Path

import click
import psutil

from bench import compare, documents, drafts, profiles, proxy, replies, report, scale
from bench.daemons import ROOT, nanobot, relay, sayso
from bench.isolation import isolated, start_again_isolated

PARTS = ("compare", "start", "turn", "midturn", "stored", "long", "search", "replies", "drafts", "proxy", "documents")
_OTHER_FILES = 200


@dataclass(frozen=True, slots=True)
class Bench:
    peer: Path | None
    cache: Path
    scratch: Path
    quick: bool

    def _home(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch)) / "home"

    def _sizes(self, *sizes: int) -> list[int]:
        return [sizes[0] // 100] if self.quick else list(sizes)

    async def compare(self) -> str:
        starts, turns, chats, seconds = (1, 3, 10, 0.5) if self.quick else (7, 100, 200, 20)
        others = {report.RELAY: relay} | ({report.PEER: nanobot(self.peer)} if self.peer else {})
        default, unpaced = sayso(member_count=chats), sayso(member_count=chats, pacing=False)
        setups = {name: (program, self._home()) for name, program in (others | {report.SAYSO: default}).items()}
        quiet = dict(zip(setups, await compare.quiet([*setups.values()], starts=starts, turns=turns), strict=True))
        crowds = {
            name: await compare.crowd(program, self._home(), chats=chats, seconds=seconds)
            for name, program in (others | {report.SAYSO: unpaced}).items()
        }
        paced = await compare.crowd(default, self._home(), chats=chats, seconds=seconds)
        return report.comparison(quiet, crowds, paced)

    async def start(self) -> str:
        return report.start(await profiles.start_ms(self._home()))

    async def turn(self) -> str:
        return report.turn(await profiles.turn_shares(self._home(), 30 if self.quick else 500))

    async def midturn(self) -> str:
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1] - _OTHER_FILES  # Each session holds a socket.
        sizes, watch = [min(size, most) for size in self._sizes(2000, 20_000)], 0.2 if self.quick else 5
        return report.mid_turn([await scale.mid_turn(self._home(), size, watch=watch) for size in sizes])

    async def stored(self) -> str:
        sizes, (starts, watch) = [0, *self._sizes(100_000, 1_000_000)], (1, 0.2) if self.quick else (7, 70)
        return report.stored(await scale.stored(self.cache, sizes, starts=starts, watch=watch), watch)

    async def long(self) -> str:
        sizes, turns = ([1000], 2) if self.quick else ([5000, 50_000, 500_000], 50)
        return report.long_sessions([await scale.long_session(self.cache, self._home(), n, turns=turns) for n in sizes])

    async def search(self) -> str:
        sizes, tries = self._sizes(1_000_000, 10_000_000), 2 if self.quick else 25
        return report.search([row for size in sizes for row in await scale.search(self.cache, size, tries=tries)])

    async def replies(self) -> str:
        sizes = [10_000] if self.quick else [10_000, 100_000, 1_000_000]
        return report.replies([*replies.rendering(sizes), *await replies.whole_turns(self._home(), sizes)])

    async def drafts(self) -> str:
        files, starts, later, tries = (2000, 1, 1, 1) if self.quick else (200_000, 10, 4, 5)
        taps = await drafts.taps(self._home)
        turns = {
            shape: await drafts.turns(self._home, files, width, starts=starts, later=later)
            for shape, width in drafts.SHAPES.items()
        }
        cards = [await drafts.card(self._home, rows, tries=tries) for rows in self._sizes(30_000, 300_000)]
        return "\n\n".join([report.taps(taps), report.turns_by_size(turns, files), report.cards(cards)])

    async def proxy(self) -> str:
        sizes = proxy.Sizes(1, 5, 1_000_000) if self.quick else proxy.Sizes(7, 100, 200_000_000)
        return report.proxy(await proxy.costs(self._home(), sizes))

    async def documents(self) -> str:
        return report.documents(await documents.times(self._home(), tries=1 if self.quick else 9))


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--peer", type=click.Path(exists=True, path_type=Path), help="The Python of a venv that has nanobot.")
@click.option("--cache", type=Path, default=ROOT / ".bench", help="Where filled databases are kept between runs.")
@click.option("--quick", is_flag=True, help="Tiny sizes, which show only that the benchmark works.")
def main(parts: tuple[str, ...], peer: Path | None, cache: Path, quick: bool) -> None:
    """Measure Sayso, beside a bare relay and nanobot. With no PARTS, run them all."""
    if not isolated():
        start_again_isolated()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    cache.mkdir(parents=True, exist_ok=True)
    # Beside the cache, because /tmp may be in memory, where a commit waits for no disk.
    with tempfile.TemporaryDirectory(dir=cache.absolute()) as scratch:
        click.echo(
            f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
            f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
            f"{profiles.flush_ms(Path(scratch)):.2f} ms for a flush to disk, load {psutil.getloadavg()[0]:.2f}"
        )
        bench = Bench(peer and peer.absolute(), cache.absolute(), Path(scratch), quick)
        for part in parts or PARTS:
            click.echo(f"\n{asyncio.run(getattr(bench, part)())}")


if __name__ == "__main__":
    main()
