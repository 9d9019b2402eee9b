"""Which of the host's files a look at it shows: the logs, without what belongs to Sayso or to people."""

import contextlib
import grp
import os
import pwd
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ...contracts.tools import ToolError
from ..view import View, real

LOGS = Path("/var/log")
MAX_LOG_FILES = 200_000
"""The most files and folders in all the folders of logs."""

_LOGINS = Path("/run/utmp")
"""From this, `uptime` and `who` know who is logged in."""
_OF_EVERY_PROCESS = ("journal", "audit", "atop", "account", "sudo-io")
"""The folders in `/var/log` that record command lines or environments."""
_SYSLOGS = ("syslog", "messages", "user.log", "daemon.log")
"""The files in `/var/log` to which syslog copies what services print."""
_FIRST_PERSON, _NOBODY = 1000, 65534


def peoples_homes() -> list[Path]:
    """The home of a system account, such as a database's, is no person's."""
    people = (user for user in pwd.getpwall() if user.pw_uid == 0 or _FIRST_PERSON <= user.pw_uid < _NOBODY)
    return [home for home in {Path("/home"), *(real(user.pw_dir) for user in people)} if home != Path("/")]


def hosts_part(view: View) -> View:
    """What a command sees of the host's own files. The session's `/tmp` only stands where the host's would."""
    own = view.sources.keys() - {view.workspace}
    return replace(view, layers={path: access for path, access in view.layers.items() if path not in own})


def with_logs(view: View, more_logs: Iterable[Path], private: Iterable[Path]) -> View:
    """The view with the host's logs added, but for what is `private` among them. It blocks."""
    seen_anyway = hosts_part(view)
    folders = [real(folder) for folder in (LOGS, _LOGINS, *more_logs) if os.path.exists(folder)]
    folders = [folder for folder in folders if not _closed_above(folder)]
    added = View(view.workspace, {path: "read" for path in folders if seen_anyway.access(path) == "hidden"})
    tops = list(added.layers)
    for path in sorted([*private, *(real(LOGS / name) for name in _OF_EVERY_PROCESS), *own_logs()]):
        if added.access(path) == "read" and seen_anyway.access(path) == "hidden" and os.path.exists(path):
            added.layers[_closed_above(path) or path] = "hidden"
    for path in list(_pipes(tops, added)):
        added.layers[_closed_above(path) or path] = "hidden"
    return replace(view, layers=added.layers | view.layers)


def roots_groups() -> set[int]:
    """The groups of a look by root, who there reads only what a file's mode allows. Debian gives most logs to `adm`."""
    groups = {os.getegid(), *os.getgroups()}
    with contextlib.suppress(KeyError):
        groups.add(grp.getgrnam("adm").gr_gid)
    return groups


def _closed_above(path: Path) -> Path | None:
    """The first folder on the way that a daemon which is root can enter and its sandbox can't, even to mount there."""
    if os.geteuid() != 0:
        return None
    groups = roots_groups()
    for folder in reversed(path.parents):
        status = folder.stat()
        needed = stat.S_IXGRP if status.st_gid in groups else stat.S_IXOTH
        if status.st_uid != 0 and not status.st_mode & needed:
            return folder
    return None


def own_logs() -> list[Path]:
    """The files that hold what the daemon prints, with their older parts. It blocks."""
    files = []
    for stream in (1, 2):
        with contextlib.suppress(OSError):
            if stat.S_ISREG(os.fstat(stream).st_mode):
                files.append(Path(os.readlink(f"/proc/self/fd/{stream}").removesuffix(" (deleted)")))
    parts = [part for file in files for part in _beginning_with(file.parent, file.name.partition(".")[0] or file.name)]
    return parts + syslogs_with_own_log()


def syslogs_with_own_log() -> list[Path]:
    """If the daemon prints to a socket, such as the journal's, the files to which syslog may copy that. It blocks."""
    with contextlib.suppress(OSError):
        if stat.S_ISSOCK(os.fstat(2).st_mode):
            return [part for name in _SYSLOGS for part in _beginning_with(real(LOGS), name)]
    return []


def _beginning_with(folder: Path, name: str) -> list[Path]:
    """A log and its older parts, which have the likes of `.1`, `.2.gz` or a date after the name."""
    try:
        names = os.listdir(folder)
    except OSError:
        return []
    return [real(folder / found) for found in names if found == name or found.startswith((f"{name}.", f"{name}-"))]


def _pipes(folders: Sequence[Path], view: View) -> Iterator[Path]:
    """The named pipes. Even on a read-only mount, they can be written to, and reading one takes what it holds."""
    waiting, count = list(folders), 0
    while waiting:
        folder = waiting.pop()
        if view.layers.get(folder) == "hidden":
            continue
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                count += 1
                if count > MAX_LOG_FILES:
                    raise ToolError(f"The folders of logs are over the limit of {MAX_LOG_FILES:,} files, in {folder}.")
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
                elif not (entry.is_file(follow_symlinks=False) or entry.is_symlink()) and Path(entry).is_fifo():
                    yield Path(entry.path)
