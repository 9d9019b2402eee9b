"""What bubblewrap does differently for a look at the host."""

import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from ..socket_filter import socket_filter
from ..view import View, real
from .proc import OWN
from .programs import SYSTEM_PATH
from .relay import STAND_IN

_OLD_RUN = Path("/var/run")
"""A link to `/run`, by which programs look for the list of logins."""
_KERNEL_SETTINGS = ("/proc/sys/fs", "/proc/sys/kernel", "/proc/sys/vm")
"""Those of the network are left out, since they would be the sandbox's."""


def bubblewrap_options(view: View, sized: Sequence[str], readable: Callable[[bytes], str]) -> list[str]:
    """The options that take the place of those for `/proc`. `readable` gives bubblewrap a descriptor of some bytes."""
    options = [*sized, "--tmpfs", "/proc", "--proc", OWN, "--ro-bind", "/proc/sys", f"{OWN}/sys"]
    options += ["--symlink", f"{OWN}/self", "/proc/self"]
    for settings in _KERNEL_SETTINGS:
        options += ["--ro-bind", settings, settings]
    # A socket on a read-only mount can still be connected to. And without netlink, `ip` fails and tells no falsehood.
    options += ["--add-seccomp-fd", readable(socket_filter(network=False))]
    if os.path.islink(_OLD_RUN) and view.access(_OLD_RUN) == "hidden":
        options += ["--symlink", str(real(_OLD_RUN)), str(_OLD_RUN)]
    df = shutil.which("df", path=SYSTEM_PATH)
    if df and real(df).name == "df":  # For whatever runs it by its path. BusyBox's is a link to all its other programs.
        options += ["--perms", "0555", "--ro-bind-data", readable(STAND_IN.encode()), str(real(df))]
    return options
