"""A running command: its capped output, and an end that takes all that it started along."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

MAX_OUTPUT = 50_000
"""Bytes that are kept: half from the start and half from the end."""
_MARGIN = 4_000
"""Dropped on each side of the cut, after masking, since half of a secret would not be recognised."""
_HALF = MAX_OUTPUT // 2 + _MARGIN

# Sayso holds the only writing end of a pipe, so the read returns when Sayso closes it or dies, even by SIGKILL.
# The watcher then kills its own session, where /proc shows it (`timeout` and `make` leave the group), and group.
_WATCHED = """
lifeline=$1; shift
( (
  read -r -u "$lifeline"
  for stat in /proc/[0-9]*/stat; do
    read -r line <"$stat" || continue
    set -- ${line##*) }
    [[ $4 == "$$" && $3 != "$$" ]] && kill -KILL -- "-$3"
  done
  kill -KILL 0
) </dev/null 2>/dev/null & )
eval "exec $lifeline<&-"
exec "$@"
"""
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


@dataclass(frozen=True, slots=True)
class Launcher:
    """What goes before a command to confine it. The empty one confines nothing."""

    argv: Sequence[str] = ()
    descriptors: Sequence[int] = ()
    env: Mapping[str, str] = field(default_factory=dict)


class Job(asyncio.SubprocessProtocol):
    transport: asyncio.SubprocessTransport

    def __init__(self, flood: int | None) -> None:
        self.over = asyncio.Event()
        """The command has exited, or has printed more than `flood` bytes."""
        self.drained = asyncio.Event()
        self.flooded = False
        self._flood, self._count = flood, 0
        self._head, self._tail = bytearray(), bytearray()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = _HALF - len(self._head)
        self._count += len(data)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-_HALF]
        if self._flood and self._count > self._flood:
            self.flooded = True
            self.over.set()

    def process_exited(self) -> None:
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    @property
    def code(self) -> int | None:
        """As a shell reports it."""
        code = self.transport.get_returncode()
        return 128 - code if code and code < 0 else code

    def take(self, mask: Callable[[str], str]) -> str:
        """The output since the last call."""

        def text(data: bytearray) -> str:
            return mask(_TERMINAL_CODES.sub("", data.decode(errors="replace")))

        count, head, tail = self._count, self._head, self._tail
        self._count, self._head, self._tail = 0, bytearray(), bytearray()
        if count <= 2 * _HALF:
            return text(head + tail)
        return f"{text(head)[:-_MARGIN]}\n[the middle of {count:,} bytes is left out]\n{text(tail)[_MARGIN:]}"

    def write(self, text: str) -> None:
        pipe = self.transport.get_pipe_transport(0)
        if not isinstance(pipe, asyncio.WriteTransport) or pipe.is_closing() or pipe.get_write_buffer_size():
            raise OSError("The process isn't reading its input.")
        pipe.write(text.encode())


@contextlib.asynccontextmanager
async def running(
    launcher: Launcher, bash: str, command: str, folder: Path, env: Mapping[str, str], *, flood: int | None, stdin: bool
) -> AsyncIterator[Job]:
    """Run the command for as long as the block lasts, at most."""
    job = Job(flood)
    watched, lifeline = os.pipe()
    with os.fdopen(lifeline, "wb") as held:
        try:
            job.transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: job,
                *(bash, "--norc", "-c", _WATCHED, "sayso", str(watched)),
                *(*launcher.argv, bash, "--norc", "-c", command, "bash"),
                cwd=folder,
                env={**env, **launcher.env},
                stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                pass_fds=(watched, *launcher.descriptors),
                start_new_session=True,
            )
        finally:
            os.close(watched)
        try:
            yield job
        finally:
            held.close()
            try:
                await asyncio.wait_for(job.drained.wait(), 2)
            except TimeoutError:  # The watcher was stopped, or something that left the session holds the output open.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(job.transport.get_pid(), signal.SIGKILL)
            finally:
                job.transport.close()
