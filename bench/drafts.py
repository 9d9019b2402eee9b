"""What drafts save and what they cost: taps, a turn in a large workspace, and the card for a large change."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from bench.daemons import OWNERS, Daemon, sayso, started
from bench.world import Call, Json, World
from tests.standins.sites import LOOPBACK, Sites

MODES = ("ask", "draft")
SHAPES = {"A tree": 50, "One flat folder": None}
"""How many files, and how many folders, a folder holds at most, by the shape's name."""
SMALL = 100
"""The number of files in the workspace that a large one is compared with."""

NewHome = Callable[[], Path]
_CHAT = OWNERS[0]
_MODULES = [f"part{number}.py" for number in range(5)]
_CHECK = "import sys\nsys.exit(not all(sys.argv[1] in open(f'part{number}.py').read() for number in range(5)))\n"
_CHART = """\
bars = "".join(f'<rect x="{12 * x}" width="10" height="{x * x}"/>' for x in range(8))
print(f'<svg xmlns="http://www.w3.org/2000/svg">{bars}</svg>')
"""
_COMMIT = "git -c user.name=Bench -c user.email=bench@example.org commit -qam"


@dataclass(frozen=True, slots=True)
class Taps:
    job: str
    by_mode: dict[str, int]


@dataclass(frozen=True, slots=True)
class TurnTimes:
    """Medians, in one workspace. A turn lasts from the message until its card is shown."""

    start_seconds: float
    first_ms: float
    later_ms: float
    approval_ms: float
    """From a tap until the chat says that the draft is applied."""


@dataclass(frozen=True, slots=True)
class CardTime:
    rows: int
    seconds: float


async def taps(new_home: NewHome) -> list[Taps]:
    jobs = {"A check, five patches, a check and a commit": _taps_for_fix, "Making and sending a chart": _taps_for_chart}
    rows = [Taps(name, {mode: await job(new_home(), mode) for mode in MODES}) for name, job in jobs.items()]
    whole = {mode: await _taps_for_whole_job(new_home(), mode) for mode in MODES}
    for turn, name in enumerate(("An install, the first job, and a push with a token", "The same, a second time")):
        rows.append(Taps(name, {mode: whole[mode][turn] for mode in MODES}))
    return rows


async def turns(new_home: NewHome, files: int, width: int | None, *, starts: int, later: int) -> list[TurnTimes]:
    """The times in a small workspace and in one of `files`. Their daemons take turns, so that a drift reaches both."""
    workspaces = [_filled(new_home() / "project", count, width) for count in (SMALL, files)]
    os.sync()  # Otherwise the first commits would wait for the new files to reach the disk.
    launches: list[list[float]] = [[], []]
    rounds: list[list[list[tuple[float, float]]]] = [[], []]
    for start in range(starts):
        async with AsyncExitStack() as stack:
            order = (0, 1) if start % 2 else (1, 0)
            daemons = {side: await stack.enter_async_context(_daemon(new_home(), workspaces[side])) for side in order}
            for side in order:
                launches[side].append(daemons[side].start_seconds)
                rounds[side].append([])
            for number in range(1 + later):
                for side in order:
                    rounds[side][-1].append(await _change(daemons[side].world, workspaces[side], f"{start}.{number}"))
    return [
        TurnTimes(
            statistics.median(launches[side]),
            1000 * statistics.median(times[0][0] for times in rounds[side]),
            1000 * statistics.median(turn for times in rounds[side] for turn, _ in times[1:]),
            1000 * statistics.median(approval for times in rounds[side] for _, approval in times),
        )
        for side in (0, 1)
    ]


async def card(new_home: NewHome, rows: int, *, tries: int) -> CardTime:
    """From a message until the card for a change to every second row is shown, each time in a new daemon."""
    times = []
    for _ in range(tries):
        home = new_home()
        workspace = home / "project"
        workspace.mkdir(parents=True)
        (workspace / "orders.csv").write_text("".join(f"{row},customer {row % 977},open\n" for row in range(rows)))
        async with _daemon(home, workspace) as daemon:
            seconds, text = await _until_card(daemon.world, "sed -i '0~2s/open$/paid/' orders.csv")
        _expect(f"+{rows // 2} -{rows // 2}" in text.replace(",", ""), f"The card has other counts: {text}")
        times.append(seconds)
    return CardTime(rows, statistics.median(times))


async def _taps_for_fix(home: Path, mode: str) -> int:
    workspace = _project(home)
    async with _daemon(home, workspace, mode) as daemon:
        count = await _approve_all(daemon.world, _fix("/usr/bin/python3", 2))
    _expect_fixed(workspace, 2)
    return count


async def _taps_for_whole_job(home: Path, mode: str) -> list[int]:
    """The taps for the first and the second time. The install gets Always allow.

    In a draft the calls name their hosts, and the token is bound to its own. In `ask` they have the whole network and
    the real token.
    """
    workspace, roots, counts = _project(home), home / "roots/roots.pem", []
    _shell(workspace, f"{sys.executable} -m venv .venv")
    async with Sites(home / "sites") as sites:
        index, forge = await sites.start(), await sites.start("127.0.0.2", private=True)
        _shell(workspace, f"git remote add origin {forge.add_repository()}")
        roots.parent.mkdir()
        sites.authority.cert_pem.write_to_path(roots)
        variables = {"FORGE_TOKEN": sites.token, "SSL_CERT_FILE": str(roots)}
        sandbox: Json = {"secrets": ["FORGE_TOKEN"], "read_only": [sys.base_prefix]}
        install: Json = {"command": f".venv/bin/pip install --force-reinstall -i {index.url}/simple/ doubling"}
        push: Json = {"command": "git push -u origin main", "secrets": ["FORGE_TOKEN"]}
        if mode == "draft":
            sandbox["secret_hosts"] = {"FORGE_TOKEN": [forge.host]}
            install["hosts"] = [index.host]
        else:
            sandbox["read_only"].append(str(roots.parent))
            sandbox["env"] = ["PIP_CERT", "GIT_SSL_CAINFO"]
            variables |= dict.fromkeys(sandbox["env"], str(roots))
            install["network"] = push["network"] = True
            push["command"] = 'git -c http.extraHeader="Authorization: Bearer $FORGE_TOKEN" push -u origin main'
        program = sayso(pacing=False, mode=mode, workspace=workspace, sandbox=sandbox, web={"allow_networks": LOOPBACK})
        async with started(program, home, **variables) as daemon:
            for value in (2, 3):
                calls = [("shell", install), *_fix(".venv/bin/python", value), ("shell", push)]
                counts.append(await _approve_all(daemon.world, calls, always="pip install"))
                _expect_fixed(workspace, value)
                pushed = _shell(forge.repository(), "git log --all -1 --format=%H")
                _expect(pushed == _shell(workspace, "git rev-parse HEAD"), "The commit was not pushed.")
                downloads = sum(request.path.endswith(".whl") for request in index.requests)
                _expect(downloads == len(counts), "The package was not downloaded.")
    _shell(workspace, ".venv/bin/python -c 'import doubling'")
    return counts


def _project(home: Path) -> Path:
    """A repository with five modules, in each of which the value is 1, and a check of those values."""
    workspace = home / "project"
    workspace.mkdir(parents=True)
    for name, text in {"check.py": _CHECK, ".gitignore": ".venv\n", **dict.fromkeys(_MODULES, "value = 1\n")}.items():
        (workspace / name).write_text(text)
    _shell(workspace, f"git init -q -b main && git add -A && {_COMMIT} Begin")
    return workspace


def _fix(python: str, value: int) -> list[Call]:
    """The calls that raise each module's value by one, to `value`, and commit that."""
    check: Call = ("shell", {"command": f"{python} check.py {value}"})
    change = {"old_text": str(value - 1), "new_text": str(value)}
    patches: list[Call] = [("patch_file", {"path": name, **change}) for name in _MODULES]
    return [check, *patches, check, ("shell", {"command": f"{_COMMIT} Fix"})]


def _expect_fixed(workspace: Path, value: int) -> None:
    outcome = _shell(workspace, f"/usr/bin/python3 check.py {value} && git status --short && git log -1 --format=%s")
    _expect(outcome == "Fix\n", f"The fix is not committed: {outcome}")


async def _taps_for_chart(home: Path, mode: str) -> int:
    """In a draft the model is told to use `/tmp`. In `ask` that doesn't outlast a command, so it uses the workspace."""
    folder = "/tmp" if mode == "draft" else "."
    calls: list[Call] = [
        ("write_file", {"path": f"{folder}/chart.py", "content": _CHART}),
        ("shell", {"command": f"/usr/bin/python3 {folder}/chart.py > {folder}/chart.svg"}),
        ("send_file", {"path": f"{folder}/chart.svg"}),
    ]
    async with started(sayso(pacing=False, mode=mode), home) as daemon:
        count = await _approve_all(daemon.world, calls)
        _expect(any(shown.text.startswith("<svg") for shown in daemon.world.shown), "The chart was not sent.")
    return count


async def _approve_all(world: World, calls: Sequence[Call], *, always: str = "") -> int:
    """Have the model make these calls, and approve every card. Gives the number of taps.

    A call's card that has the words in `always` gets Always allow. A draft's card, which lists commands too, does not.
    """
    world.calls.extend(calls)
    count = 0
    for _ in range(3):  # The second message is answered after the draft's card, and the third after its approval.
        answer = f"A{world.say(_CHAT)}A"
        shown = await world.next_shown()
        while answer not in shown.text:
            if shown.approve:
                is_named = bool(always) and always in shown.text and "apply the draft" not in shown.text
                world.tap(shown, always=is_named)
                count += 1
            shown = await world.next_shown()
        await world.quiet()
    return count


async def _change(world: World, workspace: Path, text: str) -> tuple[float, float]:
    """The seconds for a turn with one changing command, and for its approval."""
    seconds, _ = await _until_card(world, f"echo {text} > note.txt")
    await world.quiet()
    began = time.perf_counter()
    world.tap(next(shown for shown in reversed(world.shown) if shown.approve))
    applied = await world.next_shown(lambda shown: shown.text.startswith("Applied"))
    _expect((workspace / "note.txt").read_text() == f"{text}\n", "The draft was not applied.")
    await world.quiet()
    return seconds, applied.at - began


async def _until_card(world: World, command: str) -> tuple[float, str]:
    """The seconds from a message until the card for its draft, and that card's text."""
    world.calls.append(("shell", {"command": command}))
    began, number = time.perf_counter(), world.say(_CHAT)
    first = await world.next_shown(lambda shown: bool(shown.approve) or f"A{number}A" in shown.text)
    _expect(not first.approve, "The command asked first, so this machine has no drafts. See `sayso doctor`.")
    shown = await world.next_shown(lambda shown: bool(shown.approve))
    return shown.at - began, "\n".join(one.text for one in world.shown if first.at < one.at <= shown.at)


def _daemon(home: Path, workspace: Path, mode: str = "") -> AbstractAsyncContextManager[Daemon]:
    return started(sayso(pacing=False, mode=mode, workspace=workspace), home)


def _filled(top: Path, files: int, width: int | None) -> Path:
    """A workspace of empty files. Each folder has at most `width` of them, and as many folders."""
    for number in range(files):
        folder, above = top, number // width if width else 0
        while width and above:
            above, place = divmod(above, width)
            folder /= f"folder{place}"
        if not number or (width and number % width == 0):
            folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.txt").touch()
    return top


def _shell(folder: Path, command: str) -> str:
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, check=True).stdout


def _expect(holds: bool, otherwise: str) -> None:
    if not holds:
        raise RuntimeError(otherwise)
