"""Makes the `/proc` that a look at the host has: copies of chosen files, in an archive that the sandbox unpacks.

The host's own `/proc` can't be lent, since it shows every command line, and an archive in memory leaves nothing behind
and needs no disk, which may be full.
"""

import contextlib
import io
import os
import tarfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack

from .processes import Process, hidden_processes, read_proc, read_processes

OWN = "/proc/.sandbox"
"""Where the sandbox's real procfs is mounted."""
HELD = f"{OWN}/2/fd"
"""The descriptors that the command was started with. bubblewrap's own process is the first, and the command is next."""

MAX_COMMAND_LINE = 32_000
"""The most characters of a command line that are shown."""
MAX_DESCRIPTORS = 50_000
"""The most open files that are listed, of all processes together."""
MOST_LIVE = 200
"""How many of the busiest processes have live figures, which `top` needs: it compares two readings."""
_SAMPLE = 0.1
"""Seconds between the two readings that tell which processes are busy."""

_OF_THE_MACHINE = (
    *("cpuinfo", "diskstats", "filesystems", "loadavg", "mdstat", "meminfo", "partitions", "pressure", "stat"),
    *("swaps", "uptime", "version", "vmstat", "sysrq-trigger", "thread-self"),
)
"""What the sandbox's procfs has too. These are links to it, and so stay live."""
_COPIED = ("mounts", "1/mountinfo", "net/dev", "net/netstat", "net/route", "net/snmp", "net/snmp6", "net/sockstat")
_OF_A_PROCESS = ("stat", "statm", "status", "comm", "cgroup", "limits")
_SOCKET_TABLES = {"tcp": 9, "tcp6": 9, "udp": 9, "udp6": 9, "raw": 9, "raw6": 9, "unix": 6}
"""The tables in `/proc/net`, each with the column that holds a socket's inode."""
_LISTENING = "0A"


class Archive:
    """A tar file of read-only files."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar, self._folders = tar, set[str]()

    def add(self, name: str, text: str, mode: int = 0o444) -> None:
        data, entry = os.fsencode(text), self._entry(name, tarfile.REGTYPE, mode)
        entry.size = len(data)
        self._tar.addfile(entry, io.BytesIO(data))

    def link(self, name: str, target: str) -> None:
        entry = self._entry(name, tarfile.SYMTYPE, 0o777)
        entry.linkname = target
        self._tar.addfile(entry)

    def _entry(self, name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
        folder = os.path.dirname(name)
        if folder and folder not in self._folders:
            self._folders.add(folder)
            self._tar.addfile(self._entry(folder, tarfile.DIRTYPE, 0o755))
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode = kind, mode
        return entry


def add_host(archive: Archive, mask: Callable[[str], str], stack: ExitStack) -> list[int]:
    """Add the host as it is now, and give the descriptors that the command must be started with. It blocks."""
    earlier = read_processes()
    time.sleep(_SAMPLE)
    processes = read_processes()
    hidden = hidden_processes(processes)
    shown = [process for process in processes.values() if process.pid not in hidden]
    live = _open_live_figures(_busiest(shown, earlier), stack)
    open_files = _open_files([process.pid for process in shown])
    for process in reversed(shown):  # A folder in memory lists the newest first.
        with contextlib.suppress(OSError):  # It has ended.
            _add_process(archive, process, live.get(process.pid), mask)
            for number, target in open_files.get(process.pid, {}).items():
                archive.link(f"{process.pid}/fd/{number}", target if target.startswith("socket:") else "(not shown)")
    for name in _OF_THE_MACHINE:
        archive.link(name, f"{OWN}/{name}")
    for name in _COPIED:
        with contextlib.suppress(OSError):
            archive.add(name, mask(_text(name)))
    _add_sockets(archive, hidden)
    return list(live.values())


def _busiest(processes: Iterable[Process], earlier: Mapping[int, Process]) -> list[Process]:
    def use(process: Process) -> tuple[int, int]:
        before = earlier[process.pid].ticks if process.pid in earlier else 0
        return process.ticks - before, process.ticks

    return sorted(processes, key=use, reverse=True)[:MOST_LIVE]


def _open_live_figures(processes: Iterable[Process], stack: ExitStack) -> dict[int, int]:
    """A descriptor of each one's `stat`, by its id. The command can open that file anew, but nothing beside it."""
    descriptors = {}
    for process in processes:
        with contextlib.suppress(OSError):
            descriptors[process.pid] = os.open(f"/proc/{process.pid}/stat", os.O_RDONLY)
            stack.callback(os.close, descriptors[process.pid])
    return descriptors


def _add_process(archive: Archive, process: Process, live: int | None, mask: Callable[[str], str]) -> None:
    files = {name: _text(f"{process.pid}/{name}") for name in _OF_A_PROCESS}
    argv = (*process.sayso_command, "") if process.sayso_command else process.argv
    files["cmdline"] = "\0".join(map(mask, argv))[:MAX_COMMAND_LINE]
    if live is not None:
        del files["stat"]
        archive.link(f"{process.pid}/stat", f"{HELD}/{live}")
    for name, text in files.items():
        archive.add(f"{process.pid}/{name}", text)


def _open_files(pids: Iterable[int]) -> dict[int, dict[str, str]]:
    """What each process has open. One that doesn't fit is left out whole, since a part would give a false count."""
    found, room = {}, MAX_DESCRIPTORS
    for pid in pids:
        numbers = _descriptors(pid)
        if len(numbers) <= room:
            found[pid] = _targets(pid, numbers)
            room -= len(numbers)
    return found


def _descriptors(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/fd")
    except OSError:  # It has ended, or is another user's.
        return []


def _targets(pid: int, numbers: Iterable[str]) -> dict[str, str]:
    targets = {}
    for number in numbers:
        with contextlib.suppress(OSError):
            targets[number] = os.readlink(f"/proc/{pid}/fd/{number}")
    return targets


def _add_sockets(archive: Archive, hidden: Iterable[int]) -> None:
    """Leave out the sockets of hidden processes, and the daemon's connections, some of which it makes for them."""
    tables = {}
    for name in _SOCKET_TABLES:
        with contextlib.suppress(OSError):
            tables[name] = _text(f"net/{name}").splitlines(keepends=True)
    of_hidden = {target for pid in hidden for target in _targets(pid, _descriptors(pid)).values()}
    of_daemon = set(_targets(os.getpid(), _descriptors(os.getpid())).values())

    def is_shown(row: str, inode_column: int) -> bool:
        columns = row.split()
        if len(columns) <= inode_column:  # The rest of a Unix socket's name, after a line break in it.
            return False
        socket = f"socket:[{columns[inode_column]}]"
        return socket not in of_hidden and (socket not in of_daemon or columns[3] == _LISTENING)

    for name, (heading, *rows) in tables.items():
        archive.add(f"net/{name}", heading + "".join(row for row in rows if is_shown(row, _SOCKET_TABLES[name])))


def _text(name: str) -> str:
    return os.fsdecode(read_proc(name))
