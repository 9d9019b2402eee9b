"""The processes of one command, and what they use."""

import contextlib
import os
import re
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import psutil

_SAYSOS_OWN = 3
"""How many of a sandboxed command's processes are there to confine it and to end it."""
_HELD = re.compile(r"^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+) kB", re.MULTILINE)
_STATUS = re.compile(rb"^(RssFile|VmSwap):\s+(\d+) kB", re.MULTILINE)
_GONE = (OSError, psutil.Error)


@dataclass(slots=True)
class ResourceUse:
    """What the processes of one command use together."""

    threads: int = 0
    memory: int = 0
    """Bytes, with swap and without mapped files. It is quick to read but too high, as shared pages count often."""
    written: int = 0
    """Bytes written to disks so far, where the system counts them."""
    activity: float = 0
    """A figure that changes whenever the command wakes, writes anything, or has the kernel work for it."""


class Family:
    """A command's session, and the descendants that have left it."""

    def __init__(self, leader: int, strangers: Iterable[int]) -> None:
        """`strangers` are the processes that were there before the command."""
        self._leader, self._seen = leader, set(strangers)
        self._members: dict[int, psutil.Process | None] = {}

    @property
    def pids(self) -> list[int]:
        """The oldest first."""
        return list(self._members)

    @property
    def size(self) -> int:
        return len(self._members) - _SAYSOS_OWN

    def update(self, alive: set[int], enough: float) -> None:
        """Place the new processes, and stop at `enough`. This has to be faster than a command that forks in a loop."""
        new, self._seen = sorted(alive - self._seen), alive
        self._members = {pid: process for pid, process in self._members.items() if pid in alive}
        self._members |= dict.fromkeys(filter(self._in_session, new))
        parents: dict[int, int] = {}
        for pid in new:
            if self.size > enough:
                return
            if pid not in self._members:
                with contextlib.suppress(*_GONE):
                    parents[pid] = psutil.Process(pid).ppid()
                if parents.get(pid) in self._members:
                    self._members[pid] = None
        # Process ids wrap round, so a child may have come before its parent.
        while late := [pid for pid, parent in parents.items() if parent in self._members and pid not in self._members]:
            self._members |= dict.fromkeys(late)

    def usage(self) -> ResourceUse:
        usage = ResourceUse()
        for pid in self._members:
            with contextlib.suppress(*_GONE):
                process = self._process(pid)
                with process.oneshot():
                    times = process.cpu_times()
                    usage.activity += times.system + times.children_system + process.num_ctx_switches().voluntary
                    usage.threads += process.num_threads()
                    usage.memory += process.memory_info().rss
                if psutil.LINUX:
                    kilobytes = dict(_STATUS.findall(Path(f"/proc/{pid}/status").read_bytes()))
                    usage.memory += 1024 * (int(kilobytes.get(b"VmSwap", 0)) - int(kilobytes.get(b"RssFile", 0)))
                    counters = process.io_counters()
                    usage.written += counters.write_bytes
                    usage.activity += counters.write_chars
        return usage

    def memory(self) -> int:
        """Bytes that the processes hold. A shared page counts once, and a mapped file, which gives way, not at all."""
        return sum(map(self._memory_of, self._members))

    def kill(self) -> None:
        """Kill the session. A sandbox then kills whatever has left it."""
        with contextlib.suppress(*_GONE):
            os.killpg(self._leader, signal.SIGKILL)
        for pid in filter(self._in_session, self._members):
            with contextlib.suppress(*_GONE):
                os.killpg(os.getpgid(pid), signal.SIGKILL)

    def _in_session(self, pid: int) -> bool:
        try:
            return os.getsid(pid) == self._leader
        except OSError:
            return False

    def _process(self, pid: int) -> psutil.Process:
        process = self._members[pid] = self._members[pid] or psutil.Process(pid)
        return process

    def _memory_of(self, pid: int) -> int:
        with contextlib.suppress(*_GONE):
            # Between `vfork` and `exec`, a child has its parent's very memory, and both report all of it.
            parent = self._process(pid).ppid()
            if parent in self._members and self._process(parent).memory_info() == self._process(pid).memory_info():
                return 0
        with contextlib.suppress(OSError):
            if held := _HELD.findall(Path(f"/proc/{pid}/smaps_rollup").read_text()):
                return sum(map(int, held)) * 1024
        with contextlib.suppress(*_GONE):  # A process can make its details private.
            return self._process(pid).memory_info().rss
        return 0
