"""Runs the real `sayso` command on a home of its own."""

import asyncio
import contextlib
import os
import signal
import site
import sqlite3
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Self

import tomlkit

from .model import ModelServer
from .platform import Platform
from .server import until

_STARTED = "Sayso is running"


def merged(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """`extra` over `base`, table by table. None removes a key."""
    both = {**base, **extra}
    tables = {k: merged(base[k], v) for k, v in extra.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return {key: value for key, value in (both | tables).items() if value is not None}


class Daemon:
    """A home in a new folder, and the `sayso run` on it, with these servers as its model and its platforms.

    Of the test's environment it gets only what finds programs and packages, so no real home, token or proxy.
    """

    def __init__(self, folder: Path, model: ModelServer | None, *platforms: Platform) -> None:
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir(parents=True)
        (folder / "user").mkdir()
        self.process: asyncio.subprocess.Process | None = None
        self.may_trace = False
        """Set it in a test that expects a traceback in the log."""
        self._platforms = platforms
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "user"), "SAYSO_HOME": str(self.home)}
        self.env |= self._interpreter_env()
        self.config: dict[str, Any] = {
            "access": {
                "owners": [platform.id_of(platform.owner) for platform in platforms],
                "members": [platform.id_of(platform.member) for platform in platforms],
            },
            "approvals": {"mode": "ask"},
            "delivery": {"pacing": False},
            "review": {"enabled": False},
            "recall": {"enabled": False},
            "http": {"listen": "127.0.0.1:0"},
        }
        for server in (model, *platforms):
            if server:
                self.env |= server.env
                self.config = merged(self.config, server.config)
        self.configure()

    def _interpreter_env(self) -> dict[str, str]:
        """What lets the daemon's Python find the packages that the test's does, from another folder and `HOME`."""
        env = {"LANG": "C.UTF-8"}
        for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):
            if folders := os.environ.get(name):
                env[name] = os.pathsep.join(os.path.abspath(folder) for folder in folders.split(os.pathsep))
        if site.ENABLE_USER_SITE:
            env["PYTHONUSERBASE"] = site.getuserbase()
        return env

    def configure(self, **tables: Any) -> None:
        """Add these tables to `config.toml`."""
        self.config = merged(self.config, tables)
        (self.home / "config.toml").write_text(tomlkit.dumps(self.config), "utf-8")

    async def spawn(
        self, *arguments: str, stdin: IO[bytes], stdout: IO[bytes], stderr: IO[bytes]
    ) -> asyncio.subprocess.Process:
        """Start a `sayso` command on these open files."""
        command = (sys.executable, "-m", "sayso", *arguments)
        return await asyncio.create_subprocess_exec(
            *command, env=self.env, cwd=self.folder, stdin=stdin, stdout=stdout, stderr=stderr
        )

    async def launch(self, *flags: str) -> asyncio.subprocess.Process:
        """Start `sayso run`, and don't wait for it."""
        with open(os.devnull, "rb") as nothing, (self.folder / "daemon.log").open("ab") as log:
            self.process = await self.spawn("run", *flags, stdin=nothing, stdout=log, stderr=log)
        return self.process

    @property
    def log(self) -> str:
        path = self.folder / "daemon.log"
        return path.read_text("utf-8", "replace") if path.exists() else ""

    async def logged(self, text: str) -> None:
        await until(lambda: text in self.log, lambda: f"{text!r} in the log:\n{self.log}")

    async def start(self, *flags: str, **tables: Any) -> Self:
        """Start `sayso run`, with these tables added to the config, and wait until it is up."""
        if tables:
            self.configure(**tables)
        starts = self.log.count(_STARTED)
        process = await self.launch(*flags)
        await until(lambda: self.log.count(_STARTED) > starts or process.returncode is not None, "the daemon to start")
        if self.log.count(_STARTED) == starts:
            raise AssertionError(f"The daemon did not start:\n{self.log}")
        return self

    async def kill(self, number: int = signal.SIGKILL) -> None:
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.process.send_signal(number)
            await self.process.wait()

    async def restart(self, *flags: str, **tables: Any) -> None:
        """Kill the daemon with no warning, and start it again."""
        await self.kill()
        await self.start(*flags, **tables)

    async def finish(self) -> None:
        """End a test: kill the daemon, print its log for the report of a failure, and fail if that has a traceback."""
        await self.kill()
        print(self.log)
        if "Traceback" in self.log and not self.may_trace:
            raise AssertionError(f"The daemon logged a traceback:\n{self.log[self.log.index('Traceback') :]}")

    @property
    def has_heard_all(self) -> bool:
        return all(platform.all_heard_by(self) for platform in self._platforms)

    @property
    def clock_ahead(self) -> float:
        """Seconds by which the daemon's clock is ahead of the test's."""
        return 0.0

    @property
    def idle(self) -> bool:
        work = """SELECT 1 FROM outbox WHERE error = '' UNION SELECT 1 FROM sessions WHERE busy
                  UNION SELECT 1 FROM inbox WHERE due <= strftime('%s') + 1 + ?"""
        return self.has_heard_all and not self.query(work, self.clock_ahead)

    async def settled(self) -> None:
        """Wait until all that was said is handled and every send is noted, so that a kill cuts nothing off."""
        await until(lambda: self.idle, "the daemon to settle")

    def query(self, sql: str, *values: object) -> list[Any]:
        """Read the daemon's database, whose tables may change in any release."""
        address = f"{(self.home / 'sayso.db').absolute().as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(sql, values).fetchall()
