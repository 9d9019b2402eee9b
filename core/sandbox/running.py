"""A running command: its output, the watch on it, and an end that takes all that it started along."""

import asyncio
import contextlib
import os
import resource
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ..workspace.overflow import Overflow
from .printed import CommandOutput
from .resources import room
from .resources.family import Family
from .resources.limits import CommandLimits
from .resources.scratch import Folder
from .resources.watch import Watch, WatchedCommand

_NICENESS = 10
"""The `nice` value of commands.

Commands give way to the daemon, which has to answer and to watch them however busy they are.
"""
_DAEMONS_THREADS = 64
"""The part of the user's own limit on processes that commands may not use."""
_LEAST_CAP = 8192
"""The threads that the user's other programs may start during a command before the kernel's cap stands in its way."""
_BREATH = 0.02
"""Seconds between reads from a background process whose output is no longer kept."""

# Sayso holds the only writing end of a pipe, so the read returns when Sayso closes it or dies, even by SIGKILL.
# The watcher then kills its own session, where /proc shows it (`timeout` and `make` leave the group), and group.
# The command gets the highest score, so that a kernel which is out of memory kills it before the daemon.
_WATCHED = """
lifeline=$1 threads=$2; shift 2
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
{ echo 1000 >/proc/self/oom_score_adj; [[ $threads ]] && ulimit -u "$threads"; } 2>/dev/null
exec "$@"
"""


@dataclass(frozen=True, slots=True)
class Launcher:
    """What goes before a command to confine it, and the terms on which it is watched."""

    argv: Sequence[str] = ()
    descriptors: Sequence[int] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    measure_scratch: Callable[[Sequence[int]], int] | None = None
    """Gives the bytes in the command's scratch space, from the ids of its processes."""
    writable: Sequence[Path] = ()
    """The folders whose disks the command could fill."""
    limits: CommandLimits | None = None
    watch: Watch = field(default_factory=Watch)
    lasting_scratch: Folder | None = None
    """The session's `/tmp`, if the command has that."""


class RunningCommand(asyncio.SubprocessProtocol):
    """A command that has been started: its output so far, its exit code, and a way to have it ended."""

    transport: asyncio.SubprocessTransport

    def __init__(self, flood: int | None) -> None:
        self.over = asyncio.Event()
        """The command has exited, or must be ended."""
        self.drained = asyncio.Event()
        self.stopped = ""
        """Why it was ended early, if it was. The words follow "stopped"."""
        self.is_called_off = False
        """It was ended because of what someone did, and not at a limit."""
        self.remarks: list[str] = []
        """What its proxy has to tell the model. It is taken with the output."""
        self._flood, self._printed = flood, CommandOutput()
        self._loop, self._kernel_kills = asyncio.get_running_loop(), room.kernel_kills()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """Output and the exit may be reported before `subprocess_exec` returns, but never before this."""
        assert isinstance(transport, asyncio.SubprocessTransport)
        self.transport = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._printed.add(data)
        if self._flood and self._printed.count > self._flood:
            self.stop(f"after {self._flood:,} bytes of output")
        elif not self._flood and self._printed.full:  # Or else a process such as `yes` would keep the daemon busy.
            pipe = self.transport.get_pipe_transport(fd)
            assert isinstance(pipe, asyncio.ReadTransport)
            pipe.pause_reading()
            self._loop.call_later(_BREATH, pipe.resume_reading)

    def process_exited(self) -> None:
        killed_unasked = self.code == 128 + signal.SIGKILL and not self.over.is_set()
        if killed_unasked and room.kernel_kills() > self._kernel_kills:
            self.stop("by the kernel, because the machine ran out of memory")
        self.over.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def stop(self, why: str) -> None:
        """Have the command ended. Any thread may call this."""
        self.stopped = self.stopped or why
        self._loop.call_soon_threadsafe(self.over.set)

    def call_off(self, why: str) -> None:
        """Like `stop`, for a command that has done nothing wrong."""
        self.is_called_off = True
        self.stop(why)

    @property
    def code(self) -> int | None:
        """The exit code as a shell reports it. None while the command runs."""
        code = self.transport.get_returncode()
        return 128 - code if code and code < 0 else code

    async def take(self, mask: Callable[[str], str], overflow: Overflow) -> str:
        """The output since the last call."""
        printed, self._printed = self._printed, CommandOutput()
        output = await asyncio.to_thread(printed.text, mask, overflow)
        if self.remarks:
            output = "\n".join(filter(None, [output.removesuffix("\n"), *self.remarks]))
            self.remarks.clear()
        return output

    def write(self, text: str) -> None:
        pipe = self.transport.get_pipe_transport(0)
        if not isinstance(pipe, asyncio.WriteTransport) or pipe.is_closing() or pipe.get_write_buffer_size():
            raise OSError("The process isn't reading its input.")
        pipe.write(text.encode())


@contextlib.asynccontextmanager
async def running(
    launcher: Launcher, bash: str, command: str, folder: Path, env: Mapping[str, str], *, flood: int | None, stdin: bool
) -> AsyncIterator[RunningCommand]:
    """Run the command for as long as the block lasts, at most."""
    process = RunningCommand(flood)
    strangers = psutil.pids()
    threads = _most_threads(launcher.limits)
    watched, lifeline = os.pipe()
    watcher_argv = [bash, "--norc", "-c", _WATCHED, "sayso", str(watched), str(threads or "")]
    command_argv = [*launcher.argv, bash, "--norc", "-c", command, "bash"]
    with os.fdopen(lifeline, "wb") as held, contextlib.ExitStack() as watching:
        try:
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process,
                *watcher_argv,
                *command_argv,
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
            leader = process.transport.get_pid()
            with contextlib.suppress(OSError):
                os.setpriority(os.PRIO_PGRP, leader, max(_NICENESS, os.nice(0)))
            family = Family(leader, strangers)
            command_watched = WatchedCommand(
                family,
                launcher.limits,
                launcher.writable,
                launcher.measure_scratch,
                process.stop,
                launcher.lasting_scratch,
            )
            watching.enter_context(launcher.watch.over(command_watched))
            yield process
        finally:
            process.over.set()
            held.close()
            try:
                await asyncio.wait_for(process.drained.wait(), 2)
            except TimeoutError:  # The watcher was stopped, or something that left the session holds the output open.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.transport.get_pid(), signal.SIGKILL)
            finally:
                process.transport.close()


def _most_threads(limits: CommandLimits | None) -> int | None:
    """A cap that the kernel holds, on all but root, should the watch fall behind. It counts all the user's threads."""
    users, _ = resource.getrlimit(resource.RLIMIT_NPROC)
    caps = [] if users == resource.RLIM_INFINITY else [max(users - _DAEMONS_THREADS, users // 2)]
    if limits and psutil.LINUX:  # macOS counts only processes, and always has a limit for the user.
        caps.append(room.machine_threads() + max(2 * limits.threads, _LEAST_CAP))
    return min(caps, default=None)
