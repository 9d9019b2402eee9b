"""A network namespace with nothing but loopback, so that no daemon can reach or be reached by anything else."""

import os
import subprocess
import sys
from typing import NoReturn

import psutil

_ENTER = ("unshare", "--user", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def isolated() -> bool:
    return [name for name, link in psutil.net_if_stats().items() if link.isup] == ["lo"]


def can_isolate() -> bool:
    try:
        return subprocess.run([*_ENTER, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def start_again_isolated() -> NoReturn:
    if not can_isolate():
        sys.exit("The benchmark needs Linux with `unshare`, `ip` and unprivileged user namespaces.")
    os.execvp(_ENTER[0], [*_ENTER, sys.executable, *sys.orig_argv[1:]])
