"""The processes under test. `Solo` is one daemon; anything with the methods of `Fleet` can take its place."""

import asyncio
import contextlib
import os
import signal
import sys
from pathlib import Path
from typing import Protocol

from tests.chaos.disk import Disk
from tests.daemon import Daemon

CONFIG = {
    "model": {"context_window": 32_000},
    "budgets": {"messages_per_minute": 100_000},
    "schedules": {"max_jobs": 100_000},
    "tasks": {"max_running": 50},
}


class Fleet(Protocol):
    """Made from a folder, the model server and the platform servers."""

    workspace: Path
    """The one folder that every chat's tools work in."""
    log: str
    faults: dict
    """By name, `async (rng)`: a trouble of this fleet's own, which is over when it returns."""

    async def start(self):
        """Start every process that is not running. Called again after each kill."""

    async def kill(self, rng):
        """Send SIGKILL to one process, before the first `await`, and wait for it to end."""

    async def close(self): ...


def configured(folder, model, platforms):
    """A `Daemon` with the settings that the driver relies on, and its workspace."""
    daemon, workspace = Daemon(folder, model, *platforms), folder / "workspace"
    workspace.mkdir()
    daemon.configure(**CONFIG, agents={"main": {"workspace": str(workspace)}})
    return daemon, workspace


class Solo:
    def __init__(self, folder, model, platforms, sabotage=""):
        self._daemon, self.workspace = configured(folder, model, platforms)
        self._disk = Disk(self._daemon.home)
        self._daemon.configure()
        self._sabotage, self._nursery, self._exit, self.pid = sabotage, None, None, 0
        self.faults = {"full disks": self._fill_disk}

    @property
    def log(self):
        return self._daemon.log

    async def start(self):
        daemon, pipe = self._daemon, asyncio.subprocess.PIPE
        if self._nursery is None:
            with (daemon.folder / "daemon.log").open("ab") as log:
                command = sys.executable, "-m", "tests.chaos.nursery", self._sabotage
                self._nursery = await asyncio.create_subprocess_exec(
                    *command, env=daemon.env, cwd=daemon.folder, stdin=pipe, stdout=pipe, stderr=log
                )
        if self._exit is None or self._exit.done():
            self._nursery.stdin.write(b"\n")
            self.pid = int(await self._nursery.stdout.readline())
            self._exit = asyncio.create_task(self._nursery.stdout.readline())

    async def kill(self, rng=None):
        if exit := self._exit:
            if not exit.done():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGKILL)
            await asyncio.shield(exit)

    async def _fill_disk(self, rng):
        with self._disk.full(self.pid):
            await asyncio.sleep(rng.uniform(0.5, 3))

    async def close(self):
        await self.kill()
        if self._nursery:
            self._nursery.stdin.close()
            await self._nursery.wait()
        self._disk.close()
