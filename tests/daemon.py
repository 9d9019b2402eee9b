"""Runs the real `sayso` command on a home of its own."""

import asyncio
import contextlib
import os
import signal
import sqlite3
import sys
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from sayso.core.agents.spec import folder_name
from tests.standins.server import until

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
SAYSO = (sys.executable, "-m", "sayso")


def merged(base, extra):
    """`extra` over `base`, table by table. None removes a key."""
    both = {**base, **extra}
    tables = {k: merged(base[k], v) for k, v in extra.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return {key: value for key, value in (both | tables).items() if value is not None}


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Daemon:
    def __init__(self, folder, model, *platforms):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir(parents=True)
        (folder / "user").mkdir()
        self.process = None
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "user"), "LANG": "C.UTF-8"}
        self.env |= {"SAYSO_HOME": str(self.home), "PYTHONPATH": str(SOURCE)}
        self.config = {
            "access": {
                "owners": [platform.id_of(platform.owner) for platform in platforms],
                "members": [platform.id_of(platform.member) for platform in platforms],
            },
            "delivery": {"pacing": False},
            "review": {"enabled": False},
            "recall": {"enabled": False},
            "http": {"listen": "127.0.0.1:0"},
        }
        for server in filter(None, (model, *platforms)):
            self.env |= server.env
            self.config = merged(self.config, server.config)
        self.configure()

    def configure(self, **tables):
        self.config = merged(self.config, tables)
        (self.home / "config.toml").write_text(tomlkit.dumps(self.config))

    def move_clock(self, seconds):
        """From the next start on, Sayso's clock is this far ahead of the real one, or behind it."""
        self.env["CLOCK_AHEAD"] = str(seconds)
        self.env["PYTHONPATH"] = os.pathsep.join([str(SOURCE), str(ROOT / "tests/standins/clock")])

    @property
    def log(self):
        path = self.folder / "daemon.log"
        return path.read_text() if path.exists() else ""

    async def logged(self, text):
        await until(lambda: text in self.log, lambda: f"{text!r} in the log:\n{self.log}")

    async def start(self, *flags, **tables):
        """Start `sayso run`, with these tables added to the config, and wait until it is up."""
        if tables:
            self.configure(**tables)
        starts = self.log.count("Sayso is running")
        with (self.folder / "daemon.log").open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *SAYSO,
                "run",
                *flags,
                env=self.env,
                cwd=self.folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        await until(lambda: self.log.count("Sayso is running") > starts or self.process.returncode is not None)
        assert self.log.count("Sayso is running") > starts, self.log
        return self

    async def kill(self, number=signal.SIGKILL):
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.process.send_signal(number)
            await self.process.wait()

    async def restart(self, *flags, **tables):
        await self.kill()
        await self.start(*flags, **tables)

    @property
    def idle(self):
        work = """SELECT 1 FROM outbox WHERE error = '' UNION SELECT 1 FROM sessions WHERE busy
                  UNION SELECT 1 FROM inbox WHERE due <= strftime('%s') + 1 + ?"""
        return not self.query(work, float(self.env.get("CLOCK_AHEAD", 0)))

    async def settled(self):
        """Wait until every input is handled and every send is noted, so that a kill cuts nothing off."""
        await until(lambda: self.idle, "the daemon to settle")

    async def cli(self, *arguments, stdin="", cwd=None):
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *SAYSO, *arguments, env=self.env, cwd=cwd or self.folder, stdin=pipe, stdout=pipe, stderr=pipe
        )
        try:
            out, err = await process.communicate(stdin.encode())
        finally:
            if process.returncode is None:
                process.kill()
        return Finished(process.returncode, out.decode(), err.decode())

    def query(self, sql, *values):
        with contextlib.closing(sqlite3.connect(f"file:{self.home / 'sayso.db'}?mode=ro", uri=True)) as database:
            return database.execute(sql, values).fetchall()

    def workspace(self, instance_id="telegram:1001", agent="main"):
        path = self.home / "instances" / agent / folder_name(instance_id) / "workspace"
        path.mkdir(parents=True, exist_ok=True)
        return path
