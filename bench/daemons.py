"""How each daemon is configured and started, and what can be seen of it from outside."""

import asyncio
import contextlib
import json
import os
import sys
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import tomlkit

from bench.isolation import isolated
from bench.world import PATIENCE, TOKEN, World

ROOT = Path(__file__).parent.parent
OWNERS = range(1001, 1011)
FIRST_MEMBER = 2001

Program = Callable[[Path, str], list[str]]
"""Given a home folder and the world's URL, writes the config and returns the command."""


def members(count: int) -> range:
    return range(FIRST_MEMBER, FIRST_MEMBER + count)


def sayso(
    *, member_count: int = 0, pacing: bool = True, mode: str = "", workspace: Path | None = None, **tables: object
) -> Program:
    """Sayso with its default config, but for these settings and these further tables."""

    def program(home: Path, url: str) -> list[str]:
        people = {"owners": OWNERS, "members": members(member_count)}
        config: dict[str, Any] = {
            "model": {"provider": "openai-compatible", "name": "bench", "base_url": f"{url}/v1", "api_key_env": "KEY"},
            "access": {role: [f"telegram:{chat}" for chat in chats] for role, chats in people.items()},
            "telegram": {"api_url": url},
            "delivery": {"pacing": pacing},
            **tables,
        }
        if mode:
            config["approvals"] = {"mode": mode}
        if workspace:
            config["agents"] = {"main": {"workspace": str(workspace)}}
        _write(home / ".sayso/config.toml", tomlkit.dumps(config))
        _write(home / ".sayso/.env", f"TELEGRAM_BOT_TOKEN={TOKEN}\nKEY=sk-local-bench-key-0123456789\n")
        return [sys.executable, "-m", "sayso", "run"]

    return program


def nanobot(python: Path) -> Program:
    def program(home: Path, url: str) -> list[str]:
        if not isolated():
            raise RuntimeError("The peer runs only where there is no network but loopback.")
        config = {
            "agents": {"defaults": {"model": "bench", "provider": "custom", "dream": {"enabled": False}}},
            "providers": {"custom": {"apiKey": "sk-local-bench-key-0123456789", "apiBase": f"{url}/v1"}},
            "channels": {
                "telegram": {"enabled": True, "token": TOKEN, "allowFrom": ["*"]},
                "websocket": {"enabled": False},
            },
            "gateway": {"heartbeat": {"enabled": False}},
        }
        _write(home / ".nanobot/config.json", json.dumps(config))
        return [str(python), str(ROOT / "bench/programs/peer.py"), url]

    return program


def relay(home: Path, url: str) -> list[str]:
    return [sys.executable, str(ROOT / "bench/programs/relay.py"), url, TOKEN]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(text)


@dataclass(frozen=True, slots=True)
class Daemon:
    world: World
    process: psutil.Process
    start_seconds: float
    """From the launch to the first poll."""

    def cpu_seconds(self) -> float:
        """Of all its threads, and of the children that have ended."""
        # The id that clock_getcpuclockid(3) gives. /proc counts only in hundredths of a second.
        own, times = time.clock_gettime(~self.process.pid << 3 | 2), self.process.cpu_times()
        return own + times.children_user + times.children_system

    def mebibytes(self) -> float:
        return self.process.memory_info().rss / 2**20


@contextlib.asynccontextmanager
async def started(program: Program, home: Path, **variables: str) -> AsyncIterator[Daemon]:
    """The daemon in a world of its own, once it polls. It is killed afterwards."""
    home.mkdir(parents=True, exist_ok=True)
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT / "src")}
    env |= variables
    log = home / "output.log"
    async with World().serving() as world:
        command = program(home, world.url)
        with log.open("wb") as output:
            began = time.perf_counter()
            process = await asyncio.create_subprocess_exec(
                *command, env=env, cwd=home, stdin=asyncio.subprocess.DEVNULL, stdout=output, stderr=output
            )
        ended = asyncio.create_task(process.wait())
        try:
            either: list[asyncio.Future[Any]] = [world.first_poll, ended]
            await asyncio.wait(either, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
            yield Daemon(world, psutil.Process(process.pid), world.first_poll.result() - began)
        except Exception as error:
            error.add_note(
                f"The daemon's exit code is {process.returncode}. Its output ends:\n{log.read_text()[-4000:]}"
            )
            raise
        finally:
            if not ended.done():
                process.kill()
            await ended
