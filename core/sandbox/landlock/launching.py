"""Confines a command with Landlock, which needs no system package but can only add rights to a folder."""

import os
import socket
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import py_landlock as ll
from py_landlock.abi import get_supported_fs, get_supported_net, get_supported_scope

from .. import nofollow
from ..bridge import Bridge
from ..home_folder import fill_home
from ..resources import preallocation
from ..resources.scratch import Folder
from ..running import Launcher
from ..socket_filter import socket_filter
from ..view import View, real

_OLDEST_ABI = 3  # Before it, any file could be truncated.
_FS = ll.AccessFs
_READ = _FS.READ_FILE | _FS.READ_DIR | _FS.EXECUTE
_WRITE = ~(_FS.MAKE_CHAR | _FS.MAKE_BLOCK | _FS.IOCTL_DEV)
_OF_FILES = _FS.READ_FILE | _FS.WRITE_FILE | _FS.EXECUTE | _FS.TRUNCATE
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


def launcher(view: View, stack: ExitStack) -> Launcher:
    try:
        if (abi := ll.get_abi_version()) < _OLDEST_ABI:
            raise OSError("it needs Linux 6.2 or later")
        # With no rule for any port, this is a second wall behind the socket filter, from Linux 6.7 on.
        tcp = 0 if view.network else get_supported_net(abi)
        attributes = ll.RulesetAttr(
            handled_access_fs=get_supported_fs(abi), handled_access_net=tcp, scoped=get_supported_scope(abi)
        )
        ruleset = ll.create_ruleset(attributes)
    except ll.LandlockError as error:
        raise OSError(str(error)) from error
    stack.callback(os.close, ruleset)
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-", ignore_cleanup_errors=True))
    rules = [(real(scratch), _WRITE), (Path("/proc"), _READ), *((Path(device), _WRITE) for device in _DEVICES)]
    for path, access in view.layers.items():
        if access != "hidden":
            rules += _around(path, _WRITE if access == "write" else _READ, view)
    for path, rights in rules:
        # A symlink gets no rule of its own: its target's rights apply.
        with suppress(OSError), nofollow.handle(path) as descriptor:
            allowed = rights if stat.S_ISDIR(os.fstat(descriptor).st_mode) else rights & _OF_FILES
            ll.add_rule(ruleset, ll.PathBeneathAttr(allowed_access=allowed, parent_fd=descriptor))
    to_proxy, port = _open_port(view.bridge, stack) if view.bridge else ([], None)
    env = fill_home(Path(scratch), view, port)
    sockets = socket_filter(network=view.network, proxy=bool(view.bridge))
    enter = [sys.executable, "-I", "-S", str(Path(__file__).with_name("enter.py"))]
    argv = [*enter, str(ruleset), ",".join(map(str, to_proxy)), sockets.hex(), preallocation.program().hex(), scratch]
    return Launcher(argv, [ruleset, *to_proxy], env, Folder(real(scratch)), [real(scratch)])


def _open_port(bridge: Bridge, stack: ExitStack) -> tuple[list[int], int]:
    """The descriptors with which the keeper connects the command to its proxy, and the proxy's port.

    The port needs no password, since the keeper passes on only the connections that it has made itself.
    """
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN))
    return [bridge.channel.fileno(), listener.fileno()], listener.getsockname()[1]


def _around(path: Path, rights: ll.AccessFs, view: View) -> Iterator[tuple[Path, ll.AccessFs]]:
    """Rights reach everything below a folder, so one that holds a hidden path is granted entry by entry."""
    below = [hidden for hidden in view.hidden if hidden.is_relative_to(path)]
    if not below:
        yield path, rights
    elif path not in below:
        if path == view.workspace:
            yield path, _FS.READ_DIR
        holders = {hidden.relative_to(path).parts[0] for hidden in below}
        for entry in path.iterdir():
            yield from _around(entry, rights, view) if entry.name in holders else [(entry, rights)]
