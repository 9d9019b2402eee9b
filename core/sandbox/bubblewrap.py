"""Confines a command with bubblewrap: its own mounts, processes and network."""

import functools
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from . import nofollow, preallocation, scratch
from .limits import CommandLimits
from .running import Launcher
from .view import SYSTEM, Access, View, real

_HOME = "/tmp/sayso-home"


def launcher(program: str, view: View, limits: CommandLimits, stack: ExitStack) -> Launcher:
    sized = ["--size", str(limits.bytes)] if _takes_size(program) else []
    argv = [program, "--unshare-all", *(["--share-net"] if view.network else []), "--die-with-parent"]
    argv += ["--cap-drop", "ALL", *sized, "--tmpfs", "/tmp", "--dir", _HOME]
    for name, target in view.home.items():
        argv += ["--symlink", str(target), f"{_HOME}/{name}"]
    descriptors, sealed = [], [Path("/dev")]
    for path, access in sorted(_pinned(view).items()):
        if access != "hidden":
            descriptors.append(stack.enter_context(nofollow.handle(path)))
            argv += ["--bind-fd" if access == "write" else "--ro-bind-fd", str(descriptors[-1]), str(path)]
        elif path.is_dir():
            argv += ["--tmpfs", str(path)]
            sealed.append(path)
        else:
            argv += ["--ro-bind", os.devnull, str(path)]
    for link in map(Path, SYSTEM):
        if link.is_symlink() and view.access(link) == "hidden":
            argv += ["--symlink", str(real(link)), str(link)]
    argv += ["--dev", "/dev", *sized, "--tmpfs", "/dev/shm", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]
    # Otherwise a write to these would seem to work, take up memory, and vanish with the command.
    for path in sealed if Path("/") in view.layers else (*sealed, Path("/")):
        argv += ["--remount-ro", str(path)]
    if seccomp := preallocation.program():
        descriptors.append(_readable(seccomp, stack))
        argv += ["--seccomp", str(descriptors[-1])]
    argv += ["--chdir", str(view.workspace), "--"]
    return Launcher(argv, descriptors, {"HOME": _HOME, "TMPDIR": "/tmp"}, scratch.in_mounts)


@functools.cache
def _takes_size(program: str) -> bool:
    """Ubuntu 22.04's bubblewrap can't size a mount. The watch alone then holds the limit."""
    return b"--size" in subprocess.run([program, "--help"], capture_output=True).stdout


def _readable(data: bytes, stack: ExitStack) -> int:
    read, write = os.pipe()
    stack.callback(os.close, read)
    with os.fdopen(write, "wb") as pipe:
        pipe.write(data)
    return read


def _pinned(view: View) -> dict[Path, Access]:
    """Makes a mount of each writable folder above a layer. Renaming one would carry a masked path out of its mask."""
    above = (folder for path in view.layers for folder in path.parents)
    pins: dict[Path, Access] = {folder: "write" for folder in above if view.access(folder) == "write"}
    return pins | view.layers
