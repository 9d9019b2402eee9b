"""The daemon of `sayso.testing`, with what only Sayso's own tests need: a nursery, other commands and a moved clock."""

import asyncio
import contextlib
import itertools
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from sayso.core.agents.spec import folder_name
from sayso.gateway.testing import daemon
from tests.nursery import INTERPRETER_ENV, can_fork, fork

ROOT = Path(__file__).parent.parent
SOURCE = ROOT / "src"
SAYSO = _PLAIN_SAYSO = (sys.executable, "-m", "sayso")
"""The command. A test may replace `SAYSO`, to run it inside a wrapper or from an install."""

_MOVE_CLOCK = """
import os, time, time_machine
time_machine.travel(time.time() + float(os.environ["CLOCK_AHEAD"]), tick=True).start()
"""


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


class Daemon(daemon.Daemon):
    """A home, and the `sayso` commands that run on it."""

    def __init__(self, folder, model, *platforms, nurseries=()):
        super().__init__(folder, model, *platforms)
        self.fresh = not nurseries
        """Whether each command gets a new interpreter. Set it in a test of the start, of memory or of /proc."""
        self._nurseries = itertools.cycle(nurseries)
        self._packages = []
        self._first = folder / "first/sitecustomize.py"

    def _interpreter_env(self):
        return INTERPRETER_ENV

    @property
    def clock_ahead(self):
        return float(self.env.get("CLOCK_AHEAD", 0))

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

    def workspace(self, instance_id="telegram:1001", agent="main"):
        path = self.home / "instances" / agent / folder_name(instance_id) / "workspace"
        path.mkdir(parents=True, exist_ok=True)
        return path
