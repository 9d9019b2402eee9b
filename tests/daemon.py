"""Runs the real `sayso` command on a home of its own."""

import asyncio
import contextlib
import itertools
import os
import signal
import sqlite3
import sys
from dataclasses import dataclass
from pathlib import Path

import tomlkit

from sayso.core.agents.spec import folder_name
from tests.nursery import INTERPRETER_ENV, can_fork, fork
from tests.standins.server import until

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
SAYSO = _PLAIN_SAYSO = (sys.executable, "-m", "sayso")
"""The command. A test may replace `SAYSO`, to run it inside a wrapper or from an install."""

_MOVE_CLOCK = """
import os, time, time_machine
time_machine.travel(time.time() + float(os.environ["CLOCK_AHEAD"]), tick=True).start()
"""


def merged(base, extra):
    """`extra` over `base`, table by table. None removes a key."""
    both = {**base, **extra}
    tables = {k: merged(base[k], v) for k, v in extra.items() if isinstance(v, dict) and isinstance(base.get(k), dict)}
    return {key: value for key, value in (both | tables).items() if value is not None}


def _pipe():
    reading, writing = os.pipe()
    return open(reading, "rb", buffering=0), open(writing, "wb", buffering=0)


async def _feed(pipe, data):
    """Write in the background, and then close the pipe."""
    transport, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, pipe)
    transport.write(data)
    transport.close()


async def _read(pipe):
    reader = asyncio.StreamReader()
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    with contextlib.closing(transport):
        return await reader.read()


@dataclass
class Finished:
    code: int
    out: str
    err: str


class Daemon:
    """A home, and the `sayso` commands that run on it."""

    def __init__(self, folder, model, *platforms, nurseries=()):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir(parents=True)
        (folder / "user").mkdir()
        self.process = None
        self.fresh = not nurseries
        """Whether each command gets a new interpreter. Set it in a test of the start, of memory or of /proc."""
        self._nurseries = itertools.cycle(nurseries)
        self._platforms = platforms
        self._packages = []
        self._first = folder / "first/sitecustomize.py"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder / "user"), "SAYSO_HOME": str(self.home)}
        self.env |= INTERPRETER_ENV
        self.config = {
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
        for server in filter(None, (model, *platforms)):
            self.env |= server.env
            self.config = merged(self.config, server.config)
        self.configure()

    def configure(self, **tables):
        self.config = merged(self.config, tables)
        (self.home / "config.toml").write_text(tomlkit.dumps(self.config))

    def move_clock(self, seconds):
        """From the next start on, Sayso's clock is this far ahead of the real one, or behind it."""
        if "CLOCK_AHEAD" not in self.env:
            self.run_first(_MOVE_CLOCK)
        self.env["CLOCK_AHEAD"] = str(seconds)

    def add_packages(self, folder):
        """From the next start on, the packages in this folder are installed beside Sayso, with their entry points."""
        self._packages.append(str(folder))
        self.env["PYTHONPATH"] += f"{os.pathsep}{folder}"

    def run_first(self, code):
        """From the next start on, each command runs this code before it begins. Sayso may be imported by then."""
        if not self._first.exists():
            self._first.parent.mkdir()
            self.add_packages(self._first.parent)
        with self._first.open("a") as script:
            script.write(f"{code}\n")

    async def spawn(self, *arguments, stdin, stdout, stderr, cwd=None):
        """Start a command on these open files. It is forked from a nursery, unless that would make a difference."""
        cwd = cwd or self.folder
        if self.fresh or SAYSO != _PLAIN_SAYSO or not can_fork(self.env, self._packages):
            return await asyncio.create_subprocess_exec(
                *SAYSO, *arguments, env=self.env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr
            )
        first = self._first if self._first.exists() else None
        streams = (stdin, stdout, stderr)
        return await fork(next(self._nurseries), arguments, env=self.env, cwd=cwd, streams=streams, first=first)

    async def launch(self, *flags):
        """Start `sayso run`, and don't wait for it."""
        with open(os.devnull) as nothing, (self.folder / "daemon.log").open("ab") as log:
            self.process = await self.spawn("run", *flags, stdin=nothing, stdout=log, stderr=log)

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
        await self.launch(*flags)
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
    def has_heard_all(self):
        return all(platform.all_heard_by(self) for platform in self._platforms)

    @property
    def idle(self):
        work = """SELECT 1 FROM outbox WHERE error = '' UNION SELECT 1 FROM sessions WHERE busy
                  UNION SELECT 1 FROM inbox WHERE due <= strftime('%s') + 1 + ?"""
        return self.has_heard_all and not self.query(work, float(self.env.get("CLOCK_AHEAD", 0)))

    async def settled(self):
        """Wait until all that was said is handled and every send is noted, so that a kill cuts nothing off."""
        await until(lambda: self.idle, "the daemon to settle")

    async def cli(self, *arguments, stdin="", cwd=None):
        """Run a command to its end, with a pipe for each of its streams."""
        (its_in, our_in), (our_out, its_out), (our_err, its_err) = _pipe(), _pipe(), _pipe()
        with its_in, its_out, its_err:
            process = await self.spawn(*arguments, stdin=its_in, stdout=its_out, stderr=its_err, cwd=cwd)
        try:
            await _feed(our_in, stdin.encode())
            out, err, code = await asyncio.gather(_read(our_out), _read(our_err), process.wait())
        finally:
            if process.returncode is None:
                process.kill()
        return Finished(code, out.decode(), err.decode())

    def query(self, sql, *values):
        with contextlib.closing(sqlite3.connect(f"file:{self.home / 'sayso.db'}?mode=ro", uri=True)) as database:
            return database.execute(sql, values).fetchall()

    def workspace(self, instance_id="telegram:1001", agent="main"):
        path = self.home / "instances" / agent / folder_name(instance_id) / "workspace"
        path.mkdir(parents=True, exist_ok=True)
        return path
