"""Confines a command with bubblewrap: its own mounts, processes and network."""

import functools
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from .. import nofollow
from ..bridge import Bridge
from ..host_view.confinement import bubblewrap_options
from ..resources import preallocation, scratch
from ..resources.limits import CommandLimits
from ..running import Launcher
from ..view import SYSTEM, TMP, Access, View, real

_HOME = "/dev/shm/sayso-home"
"""It is made afresh for each command. In a `/tmp` that lasts, an earlier command could have made it a link."""
_PROXY_PORT = 61080
"""It lies above the ports that the kernel hands out, where a command's own server is unlikely to be."""


def launcher(program: str, view: View, limits: CommandLimits, stack: ExitStack) -> Launcher:
    sized = ["--size", str(limits.bytes)] if _takes_size(program) else []
    argv = [*view.enter, program, "--unshare-all", *(["--share-net"] if view.network else []), "--die-with-parent"]
    if view.enter:  # A draft's holder is root in a namespace of its own, and a command must not seem to be.
        argv += ["--unshare-user", "--uid", str(os.geteuid()), "--gid", str(os.getegid())]
    argv += ["--cap-drop", "ALL"]
    in_memory = ["/dev/shm"]
    if TMP not in view.sources:
        argv += [*sized, "--tmpfs", "/tmp"]
        in_memory.append("/tmp")
    descriptors, sealed = list[int](), [Path("/dev")]

    def readable(data: bytes) -> str:
        descriptors.append(_readable(data, stack))
        return str(descriptors[-1])

    for path, access in sorted(_pinned(view).items()):
        if access != "hidden":
            descriptors.append(stack.enter_context(nofollow.handle(view.reach(path))))
            argv += ["--bind-fd" if access == "write" else "--ro-bind-fd", str(descriptors[-1]), str(path)]
        elif view.reach(path).is_dir():
            argv += ["--tmpfs", str(path)]
            sealed.append(path)
        else:
            argv += ["--ro-bind", os.devnull, str(path)]
    for link in map(Path, SYSTEM):
        if link.is_symlink() and view.access(link) == "hidden":
            argv += ["--symlink", str(real(link)), str(link)]
    argv += ["--dev", "/dev", *sized, "--tmpfs", "/dev/shm"]
    if view.shows_host:
        argv += bubblewrap_options(view, sized, readable)
    else:
        argv += ["--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys"]
    argv += ["--dir", _HOME]
    for name, target in view.home.items():
        argv += ["--symlink", str(target), f"{_HOME}/{name}"]
    env = {"HOME": _HOME, "TMPDIR": "/tmp"}
    if view.bridge:
        files, variables = view.bridge.furnish(_HOME, _PROXY_PORT)
        env |= variables
        for file_name, data in files.items():
            argv += ["--file", readable(data), f"{_HOME}/{file_name}"]
        info, block = _listen_inside(view.bridge, stack)
        descriptors += [info, block]
        argv += ["--info-fd", str(info), "--block-fd", str(block)]
    # Otherwise a write to these would seem to work, take up memory, and vanish with the command.
    for path in sealed if Path("/") in view.layers else (*sealed, Path("/")):
        argv += ["--remount-ro", str(path)]
    if seccomp := preallocation.program():
        argv += ["--add-seccomp-fd" if view.shows_host else "--seccomp", readable(seccomp)]
    argv += ["--chdir", str(view.workspace), "--"]
    lasting = scratch.Folder(view.sources[TMP]) if TMP in view.sources else None
    return Launcher(argv, descriptors, env, scratch.InMemory(in_memory), lasting_scratch=lasting)


@functools.cache
def _takes_size(program: str) -> bool:
    """Ubuntu 22.04's bubblewrap can't size a mount. The watch alone then holds the limit."""
    return b"--size" in subprocess.run([program, "--help"], capture_output=True).stdout


def _readable(data: bytes, stack: ExitStack) -> int:
    file = stack.enter_context(os.fdopen(os.memfd_create("sayso"), "w+b"))
    file.write(data)
    file.seek(0)
    return file.fileno()


def _listen_inside(bridge: Bridge, stack: ExitStack) -> tuple[int, int]:
    """Start the script that opens the proxy's port in the sandbox. Gives the descriptors that bubblewrap needs."""
    script, channel = Path(__file__).with_name("listen_inside.py"), bridge.channel.fileno()
    argv = [sys.executable, "-I", "-S", str(script), str(channel), str(_PROXY_PORT)]
    pipe = subprocess.PIPE
    listener = stack.enter_context(subprocess.Popen(argv, stdin=pipe, stdout=pipe, pass_fds=[channel], env={}))
    stack.callback(listener.kill)
    assert listener.stdin
    assert listener.stdout
    return listener.stdin.fileno(), listener.stdout.fileno()


def _pinned(view: View) -> dict[Path, Access]:
    """Makes a mount of each writable folder above a layer. Renaming one would carry a masked path out of its mask."""
    above = (folder for path in view.layers for folder in path.parents)
    pins: dict[Path, Access] = {folder: "write" for folder in above if view.access(folder) == "write"}
    if TMP in view.sources:  # Other commands of the draft share that folder, and could swap what is mounted on.
        for path in view.layers:
            if path != TMP and view.reach(path.parent).is_relative_to(view.sources[TMP]):
                _make_mount_point(view.reach(path.parent) / path.name, folder=view.reach(path).is_dir())
    return pins | view.layers


def _make_mount_point(path: Path, *, folder: bool) -> None:
    """Make the path and the folders above it. A link in their place, which bubblewrap would follow, is an error."""
    with nofollow.parent(path / "any" if folder else path, create=True) as above:
        if not folder:
            os.close(os.open(path.name, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600, dir_fd=above))
