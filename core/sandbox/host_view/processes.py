"""Reads the host's processes, and tells those that Sayso runs for its chats from the rest."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...contracts.tools import ToolError

MAX_PROCESSES = 10_000
"""The most processes on a host that can be looked at."""

_WRAPPERS = ("sayso", "sayso-draft")
"""The names that Sayso gives to the shell round each command, and to a draft's holder."""


@dataclass(frozen=True, slots=True)
class Process:
    """One of the host's processes."""

    pid: int
    parent: int
    session: int
    ticks: int
    """The processor time that it has used."""
    argv: tuple[str, ...]

    @property
    def sayso_command(self) -> tuple[str, ...]:
        """If it is the `sayso` command, its words up to the subcommand. What follows may be someone's message."""
        for place, word in enumerate(self.argv[:4]):
            if os.path.basename(word) != "sayso":
                continue
            by_python = os.path.basename(self.argv[0]).lower().startswith("python")
            if place == 0 or by_python:
                return self.argv[: place + 2]
        return ()

    @property
    def is_wrapper(self) -> bool:
        """Whether it is one of Sayso's own shells, which are started as `sh -c SCRIPT NAME`."""
        options_and_names = zip(self.argv, self.argv[2:], strict=False)
        return any(option == "-c" and name in _WRAPPERS for option, name in options_and_names)


def read_proc(name: str) -> bytes:
    with open(f"/proc/{name}", "rb", buffering=0) as file:
        return file.readall()


def read_processes() -> dict[int, Process]:
    """All that the daemon's user can see, by id. It blocks."""
    pids = sorted(map(int, filter(str.isdecimal, os.listdir("/proc"))))
    if len(pids) > MAX_PROCESSES:
        raise ToolError(
            f"The host has {len(pids):,} processes, and host_view can show {MAX_PROCESSES:,}. Use host=true."
        )
    return {process.pid: process for process in _read(pids)}


def _read(pids: list[int]) -> Iterator[Process]:
    for pid in pids:
        with contextlib.suppress(OSError):  # It has ended.
            # The name comes second, and may hold spaces and brackets. proc_pid_stat(5) numbers the fields.
            fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
            argv = os.fsdecode(read_proc(f"{pid}/cmdline")).split("\0")
            yield Process(pid, int(fields[1]), int(fields[3]), int(fields[11]) + int(fields[12]), tuple(argv))


def hidden_processes(processes: Mapping[int, Process]) -> set[int]:
    """The ids of all that this or any other Sayso has started: commands, drafts' holders and MCP servers.

    Each of those leads a session, by which its processes are still known once their parents have ended.
    """
    children, members = defaultdict[int, list[int]](list), defaultdict[int, list[int]](list)
    for process in processes.values():
        children[process.parent].append(process.pid)
        members[process.session].append(process.pid)
    daemons = [process for process in processes.values() if process.pid == os.getpid() or process.sayso_command]
    for daemon in daemons:  # That session is the terminal's or the service's.
        members.pop(daemon.session, None)
    waiting = [child for daemon in daemons for child in children[daemon.pid]]
    waiting += [process.pid for process in processes.values() if process.is_wrapper]
    hidden: set[int] = set()
    while waiting:
        pid = waiting.pop()
        if pid not in hidden:
            hidden.add(pid)
            waiting += children[pid] + members.pop(processes[pid].session, [])
    return hidden
