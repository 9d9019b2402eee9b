"""The host's own `df`, `findmnt` and `mount`, with only those options that list mounts."""

import getopt
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..view import MAX_PATH, View
from .programs import Printed, Refused, run
from .threads import read_host

_DF_SHORT = "aB:hHiklmPTt:x:"
_DF_LONG = "all block-size= human-readable si inodes local output= portability print-type total type= exclude-type="
_FINDMNT_SHORT = "AabDfiJlM:mnO:o:PRrS:T:t:Uuv"
_FINDMNT_LONG = (
    "all ascii bytes df first-only invert json list mountpoint= mtab noheadings options= output= pairs pseudo raw real "
    "source= submounts target= types= uniq notruncate nofsroot"
)


@dataclass(frozen=True)
class Mounts:
    """Lists the host's mounts for one command."""

    view: View
    private: Sequence[Path]
    """Folders in which not even the existence of a file is told, unless the command can see it."""

    async def df(self, arguments: list[str], folder: Path) -> Printed:
        every_column = [word for word in arguments if word == "--output"]  # getopt knows no optional values.
        options, paths = _parse([word for word in arguments if word != "--output"], _DF_SHORT, _DF_LONG)
        places = [await self._place(folder / path) for path in paths]
        return await run("df", [*every_column, *_words(options), "--", *places])

    async def findmnt(self, arguments: list[str], folder: Path) -> Printed:
        options, names = _parse(arguments, _FINDMNT_SHORT, _FINDMNT_LONG)
        for place, (option, value) in enumerate(options):
            if option in ("-T", "--target"):
                options[place] = (option, await self._place(folder / value))
        return await run("findmnt", ["--nocanonicalize", *_words(options), "--", *names])

    async def mount(self, arguments: list[str], folder: Path) -> Printed:
        options, names = _parse(arguments, "lt:", "show-labels types=")
        if names:
            raise Refused("it only lists mounts. host=true asks to change them")
        return await run("mount", _words(options))

    async def _place(self, path: Path) -> str:
        """What to ask the host about, for a path that the command names."""
        return await read_host(str(path), lambda: _safe_to_open(self._checked(path)))

    def _checked(self, path: Path) -> Path:
        """The host's path for the command's, unless that is private. It blocks."""
        target = _resolved(path)
        if self.view.access(target) == "hidden":
            is_private = any(folder in target.parents for folder in (*self.private, Path("/proc")))
            if is_private and not _is_mount_point(target):
                raise Refused(f"{path} is hidden. Name no path, to list every mount")
        elif os.path.lexists(self.view.reach(target)):  # It may exist only in the draft.
            target = next(above for above in (target, *target.parents) if os.path.lexists(above))
        return target


def _safe_to_open(path: Path) -> str:
    """A name for the same file system. `df` opens what it is given, which wakes a pipe's writer or arms a watchdog.

    So it gets a folder, with a slash at its end in case a link takes that one's place. Only a disk and a file that is
    mounted by itself have to be named. It blocks.
    """
    is_disk = Path("/dev") in path.parents and path.is_block_device()
    if is_disk or (path.is_file() and _is_mount_point(path)):
        return str(path)
    folder = path.parent if path.exists() and not path.is_dir() else path
    return os.path.join(folder, "")


def _is_mount_point(path: Path) -> bool:
    return any(mount.mountpoint == str(path) for mount in psutil.disk_partitions(all=True))


def _resolved(path: Path) -> Path:
    """The real path. A link in `/proc` is not followed, since it would tell what a process has open."""
    resolved, names = Path("/"), list(reversed(path.parts))
    for _ in range(MAX_PATH):
        if not names:
            return resolved
        name = names.pop()
        resolved = resolved.parent if name == ".." else resolved / name
        if Path("/proc") not in resolved.parents and os.path.islink(resolved):
            names += reversed(Path(os.readlink(resolved)).parts)
            resolved = resolved.parent
    raise Refused(f"{path} leads through too many links")


def _parse(arguments: list[str], short: str, long: str) -> tuple[list[tuple[str, str]], list[str]]:
    # An option with an empty value would take the next word for it.
    if any(not word or word.endswith("=") for word in arguments):
        raise Refused("an argument can't be empty")
    try:
        return getopt.gnu_getopt(arguments, short, long.split())
    except getopt.GetoptError as error:
        raise Refused(f"{error}. It takes -{short.replace(':', '')} and their long forms") from None


def _words(options: Sequence[tuple[str, str]]) -> list[str]:
    """Each option as one word with its value, so that no value can be taken for an option."""
    return [f"{option}={value}" if value and option.startswith("--") else option + value for option, value in options]
