"""The review of a large draft in real Chromium, the page of 10,000 waiting cards, and a chat beside each."""

import asyncio
import contextlib
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path

import aiohttp
import click
import psutil
from playwright.async_api import Page, async_playwright

from bench.daemons import OWNERS, ROOT, Daemon, sayso, started
from bench.report import table
from sayso.gateway.http.endpoint import find_daemon

_LINES = 60
_CHANGE = "sed -i '0~10s/return/yield/' */*.py"
_COPY = (
    "INSERT INTO records (kind, key, data, scope, tag, at, version) "
    "SELECT kind, ?1, replace(data, key, ?1), ?1, tag, at - ?2, version FROM records WHERE kind = 'card' AND key = ?3"
)
_UNTIL_PAINTED = """async ([selector, text]) => {
  const frame = () => new Promise(requestAnimationFrame);
  while (![...document.querySelectorAll(selector)].some((element) => element.textContent.includes(text))) await frame();
  await frame();
  await frame();
}"""

Times = dict[str, list[float]]
"""Milliseconds, by what was timed."""


def _name(number: int) -> str:
    return f"package{number // 50:03}/module{number:05}.py"


def _fill(workspace: Path, files: int) -> None:
    for number in range(files):
        path = workspace / _name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"    return compute(orders[{line}], limit={number})\n" for line in range(_LINES)))


@contextlib.asynccontextmanager
async def _signed_in(home: Path) -> AsyncIterator[Page]:
    while not (endpoint := find_daemon(home / ".sayso")):
        await asyncio.sleep(0.05)
    async with aiohttp.request("POST", f"{endpoint.url}/console/links", headers=endpoint.headers) as response:
        link = (await response.json())["link"]
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        await page.goto(link)
        await page.get_by_role("button", name="Sign in").click()
        await page.get_by_role("navigation").wait_for()
        yield page
        await browser.close()


async def _timed(page: Page, action: Awaitable[object], selector: str, text: str = "") -> float:
    """The milliseconds from an action until the page has painted such an element."""
    began = time.perf_counter()
    await action
    await asyncio.wait_for(page.evaluate(_UNTIL_PAINTED, [selector, text]), 60)
    return (time.perf_counter() - began) * 1000


def _go(page: Page, address: str) -> Awaitable[object]:
    return page.evaluate("(address) => (location.hash = address)", address)


async def _leave(page: Page) -> None:
    await _timed(page, page.evaluate("location.hash = '#/health'"), "h1", "Health")
    await page.evaluate("sessionStorage.clear()")


async def _review(page: Page, card: str, files: int, times: Times) -> None:
    diff, last = ".file-diffs h2", _name(files - 1)
    await _leave(page)
    times["Opening the review, until its first diffs"].append(await _timed(page, _go(page, f"#/review/{card}"), diff))
    jump = page.evaluate("document.querySelector('.file-index').lastChild.click()")
    times["Going to the last file"].append(await _timed(page, jump, diff, last))
    typing = page.evaluate(
        "(value) => Object.assign(document.querySelector('[name=q]'), {value}).dispatchEvent(new Event('input'))",
        _name(files // 2),
    )
    times["Filtering, with its pause of 200 ms"].append(await _timed(page, typing, diff, _name(files // 2)))


async def _approvals(page: Page, title: str, times: Times) -> None:
    await _leave(page)
    times[title].append(await _timed(page, _go(page, "#/approvals"), "article.approval"))


async def _beside_a_chat(daemon: Daemon, work: Callable[[], Awaitable[None]], tries: int) -> list[float]:
    """Repeats the work, and gives the milliseconds that each "hi" took meanwhile."""

    async def repeat() -> None:
        for _ in range(tries):
            await work()

    await daemon.world.turn(OWNERS[1], "hi")
    working, taken = asyncio.create_task(repeat()), list[float]()
    while not working.done():
        taken.append(await daemon.world.turn(OWNERS[1], "hi") * 1000)
        await asyncio.sleep(0.1)
    await working
    return taken


async def _card_for(daemon: Daemon, chat: int, arguments: dict[str, object]) -> str:
    daemon.world.calls.append(("shell", arguments))
    daemon.world.say(chat)
    card = await daemon.world.next_shown(lambda shown: bool(shown.approve))
    await daemon.world.quiet()
    return card.approve.removeprefix("approve:")


async def _measure(home: Path, files: int, cards: int, tries: int) -> Times:
    times: Times = defaultdict(list)
    _fill(home / "project", files)
    program = sayso(pacing=False, workspace=home / "project", review={"enabled": False})
    async with started(program, home) as daemon, _signed_in(home) as page:
        times['A chat\'s "hi", beside nothing'] = await _beside_a_chat(daemon, lambda: asyncio.sleep(0.3), tries)
        began = time.perf_counter()
        draft = await _card_for(daemon, OWNERS[0], {"command": _CHANGE})
        times[f"From a message until the card of {files:,} files"].append((time.perf_counter() - began) * 1000)
        for _ in range(tries):
            await _review(page, draft, files, times)
            await _approvals(page, "Opening Approvals, with that card", times)
        times['A chat\'s "hi", beside reviewing'] = await _beside_a_chat(
            daemon, lambda: _review(page, draft, files, defaultdict(list)), tries
        )

        small = await _card_for(daemon, OWNERS[2], {"command": "touch done", "host": True})
        with contextlib.closing(sqlite3.connect(home / ".sayso/sayso.db")) as database, database:
            database.executemany(_COPY, ((f"{number:020x}", number, small) for number in range(1, cards)))
        for _ in range(tries):
            await _approvals(page, f"Opening Approvals, with {cards:,} cards", times)
        times['A chat\'s "hi", beside that'] = await _beside_a_chat(
            daemon, lambda: _approvals(page, "", defaultdict(list)), tries
        )
    return times


@click.command(help=__doc__)
@click.option("--files", type=click.IntRange(60, 10_000), default=2000, show_default=True)
@click.option("--cards", type=click.IntRange(1), default=10_000, show_default=True)
@click.option("--tries", type=click.IntRange(1), default=7, show_default=True)
def main(files: int, cards: int, tries: int) -> None:
    (ROOT / ".bench").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".bench") as folder:  # /tmp may be in memory.
        times = asyncio.run(_measure(Path(folder), files, cards, tries))
    rows = ((name, statistics.median(taken), max(taken)) for name, taken in times.items())
    click.echo(f"{psutil.cpu_count()} cores, load {psutil.getloadavg()[0]:.2f}\n")
    click.echo(table(("", "p50 (ms)", "Slowest (ms)"), rows))


if __name__ == "__main__":
    main()
