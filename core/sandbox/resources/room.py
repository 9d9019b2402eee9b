"""What commands share with the daemon and the machine: memory, processes and disks, and how much of each is free."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import psutil

from .limits import MEGABYTE

Kind = Literal["memory", "processes", "disk space", "inodes"]

_MOST_RESERVED: dict[Kind, int] = {
    "memory": 512 * MEGABYTE,
    "processes": 1024,
    "disk space": 512 * MEGABYTE,
    "inodes": 10_000,
}
_CGROUPS = Path("/sys/fs/cgroup")
_UNRECLAIMABLE = (
    *("active_anon", "inactive_anon", "unevictable"),
    *("kernel_stack", "pagetables", "slab_unreclaimable", "sock"),
)
"""The lines of a cgroup's `memory.stat` that count as used. Its own total includes the file cache, which gives way."""


@dataclass(frozen=True, slots=True)
class Supply:
    """One thing that can run out."""

    kind: Kind
    source: str
    """Tells it from the other supplies of its kind."""
    total: int = field(compare=False)
    free: Callable[[], int] = field(compare=False)

    @property
    def reserve(self) -> int:
        """The part that commands must leave free."""
        return min(self.total // 8, _MOST_RESERVED[self.kind])


def supplies(folders: Iterable[Path]) -> set[Supply]:
    """All that a command draws on, if it can write to these folders."""
    memory = Supply("memory", "machine", psutil.virtual_memory().total, _free_on_machine)
    return {memory, *_process_table(), *_of_cgroups(), *_of_disks(folders)}


def machine_threads() -> int:
    """How many threads Linux is running, for all users."""
    return int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])


def kernel_kills() -> int:
    """How many processes Linux has killed for lack of memory."""
    with contextlib.suppress(OSError):
        return _figures(Path("/proc/vmstat")).get("oom_kill", 0)
    return 0


def _free_on_machine() -> int:
    """Swap counts, because a small server is given swap just so that a build can finish."""
    return psutil.virtual_memory().available + psutil.swap_memory().free


def _process_table() -> Iterator[Supply]:
    if all(sizes := [_number(Path("/proc/sys/kernel", name)) for name in ("pid_max", "threads-max")]):
        yield Supply("processes", "machine", min(sizes), lambda: min(sizes) - machine_threads())


def _of_cgroups() -> Iterator[Supply]:
    """Commands run in the daemon's cgroup, so they share its limits, and those of every cgroup above it."""
    machine = psutil.virtual_memory().total
    for folder in _cgroup_folders():
        sizes = (_number(folder / name) for name in ("memory.max", "memory.high", "memory.limit_in_bytes"))
        if memory := min((size for size in sizes if 0 < size < machine), default=0):
            yield Supply("memory", str(folder), memory, partial(_free_memory, folder, memory))
        if processes := _number(folder / "pids.max"):
            yield Supply("processes", str(folder), processes, partial(_free_processes, folder, processes))


def _cgroup_folders() -> Iterator[Path]:
    """Version 1 has a tree for each controller, and version 2 has one tree, which names none."""
    with contextlib.suppress(FileNotFoundError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if controller in ("", "memory", "pids"):
                own = Path(path.lstrip("/"))
                yield from (_CGROUPS / controller / group for group in (own, *own.parents))


def _free_memory(cgroup: Path, limit: int) -> int:
    figures = _figures(cgroup / "memory.stat")
    # In version 1, only the lines that start with `total_` include the cgroups below.
    return limit - sum(figures.get(f"total_{name}", figures.get(name, 0)) for name in _UNRECLAIMABLE)


def _free_processes(cgroup: Path, limit: int) -> int:
    return limit - _number(cgroup / "pids.current")


def _of_disks(folders: Iterable[Path]) -> Iterator[Supply]:
    for folder in folders:
        with contextlib.suppress(OSError):
            device, disk = str(folder.stat().st_dev), os.statvfs(folder)
            yield Supply("disk space", device, disk.f_blocks * disk.f_frsize, partial(_free_space, folder))
            if disk.f_files:
                yield Supply("inodes", device, disk.f_files, partial(_free_inodes, folder))


def _free_space(folder: Path) -> int:
    return psutil.disk_usage(str(folder)).free


def _free_inodes(folder: Path) -> int:
    return os.statvfs(folder).f_favail


def _number(file: Path) -> int:
    """The number in a kernel file. It is 0 if the file is missing or says "max"."""
    try:
        return int(file.read_text())
    except (OSError, ValueError):
        return 0


def _figures(file: Path) -> dict[str, int]:
    return {name: int(value) for name, value in map(str.split, file.read_text().splitlines())}
