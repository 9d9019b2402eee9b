"""The processes under test. `Solo` is one daemon; anything with the methods of `Fleet` can take its place."""

import asyncio
import contextlib
from pathlib import Path
from typing import Protocol

from tests.chaos.disk import Disk
from tests.daemon import Daemon
from tests.nursery import nursery

_SABOTAGE = Path(__file__).with_name("sabotage.py")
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
    drafts: bool
    """Whether it runs in the default mode, and not in `ask`. Only then does it need `is_applying`."""
    is_applying: bool
    faults: dict
    """By name, `async (rng)`: a trouble of this fleet's own, which is over when it returns."""

    async def start(self):
        """Start every process that is not running. Called again after each kill."""

    async def kill(self, rng):
        """Send SIGKILL to one process, before the first `await`, and wait for it to end."""

    async def close(self): ...


def configured(folder, model, platforms, nurseries=()):
    """A `Daemon` with the settings that the driver relies on, and its workspace."""
    daemon, workspace = Daemon(folder, model, *platforms, nurseries=nurseries), folder / "workspace"
    workspace.mkdir()
    daemon.configure(**CONFIG, agents={"main": {"workspace": str(workspace)}})
    return daemon, workspace


class Solo:
    """One daemon. It is forked from a nursery, or a thousand kills would be mostly a thousand imports."""

    def __init__(self, folder, model, platforms, sabotage="", drafts=False):
        self.drafts = drafts
        self._stack = contextlib.ExitStack()
        nurseries = [self._stack.enter_context(nursery())]
        self.daemon, self.workspace = configured(folder, model, platforms, nurseries)
        self._disk = Disk(self.daemon.home)
        self._stack.callback(self._disk.close)
        self.daemon.configure(approvals={"mode": None if drafts else "ask"})
        if sabotage:
            self.daemon.run_first(f"{_SABOTAGE.read_text()}\nSABOTAGE[{sabotage!r}]()")
        self.faults = {"full disks": self._fill_disk}

    @property
    def log(self):
        return self.daemon.log

    @property
    def is_applying(self):
        return any(self.daemon.home.glob("drafts/applying/*"))

    async def start(self):
        process = self.daemon.process
        if process is None or process.returncode is not None:
            await self.daemon.launch()

    async def kill(self, rng=None):
        await self.daemon.kill()

    async def _fill_disk(self, rng):
        with self._disk.full(self.daemon.process.pid):
            await asyncio.sleep(rng.uniform(0.5, 3))

    async def close(self):
        await self.kill()
        self._stack.close()
