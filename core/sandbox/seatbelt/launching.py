"""Confines a command with `sandbox-exec`, which can refuse paths and ports but gives a command nothing of its own."""

import os
import secrets
import shutil
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psutil

from ..bridge import Bridge
from ..home_folder import fill_home
from ..resources.scratch import Folder
from ..running import Launcher
from ..view import TMP, View, real
from . import profile


def find_program(path: str) -> str | None:
    """`sandbox-exec`. A Mac's own comes before any on `path`."""
    return shutil.which("sandbox-exec", path=f"{os.defpath}:{path}")


def launcher(program: str, view: View, stack: ExitStack) -> Launcher:
    # The user's own temporary folder has so long a path that a socket's name would not fit below it.
    scratch = real(
        stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-", dir=TMP, ignore_cleanup_errors=True))
    )
    port = _open_port(view.bridge, stack) if view.bridge else None
    env = fill_home(scratch, view, port)
    # Apple's git, python3 and compilers start through xcrun, which has to be told where it may keep its cache.
    env["xcrun_db"] = str(scratch / "xcrun_db")
    libraries = Path(psutil.__file__).parent.parent
    keeper = [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py")), str(libraries), str(scratch)]
    argv = [*keeper, program, *profile.arguments(view, scratch, port), "--"]
    return Launcher(argv, env=env, measure_scratch=Folder(scratch), writable=[scratch])


def _open_port(bridge: Bridge, stack: ExitStack) -> int:
    """Have the proxy serve a port of the machine's own loopback. Any program can reach that, so it has a password."""
    bridge.password = secrets.token_hex(16)
    # It stays open here too, so that no other program can take the port while the command may connect to it.
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    socket.send_fds(bridge.channel, [b"\0"], [listener.fileno()])
    return int(listener.getsockname()[1])
