"""Confines a command with bubblewrap: its own mounts, processes and network."""

import os
from contextlib import ExitStack
from pathlib import Path

from core.sandbox import nofollow
from core.sandbox.job import Launcher
from core.sandbox.view import SYSTEM, Access, View, real

_HOME = "/tmp/sayso-home"


def launcher(program: str, view: View, stack: ExitStack) -> Launcher:
    argv = [program, "--unshare-all", *(["--share-net"] if view.network else []), "--die-with-parent"]
    argv += ["--cap-drop", "ALL", "--tmpfs", "/tmp", "--dir", _HOME]
    for name, target in view.home.items():
        argv += ["--symlink", str(target), f"{_HOME}/{name}"]
    descriptors, sealed = [], []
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
    argv += ["--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]
    # Otherwise a write to these would seem to work, and vanish with the command.
    for path in sealed if Path("/") in view.layers else (*sealed, Path("/")):
        argv += ["--remount-ro", str(path)]
    return Launcher([*argv, "--chdir", str(view.workspace), "--"], descriptors, {"HOME": _HOME, "TMPDIR": "/tmp"})


def _pinned(view: View) -> dict[Path, Access]:
    """Makes a mount of each writable folder above a layer. Renaming one would carry a masked path out of its mask."""
    above = (folder for path in view.layers for folder in path.parents)
    pins: dict[Path, Access] = {folder: "write" for folder in above if view.access(folder) == "write"}
    return pins | view.layers
