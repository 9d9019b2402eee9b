"""A disk that can be filled: a small tmpfs where this process has a mount namespace of its own, else a size limit."""

import contextlib
import errno
import os
import resource
import shutil
import sqlite3
import subprocess
import sys

_INSIDE = "SAYSO_CHAOS_NAMESPACE"
UNSHARE = ("unshare", "--map-root-user", "--mount")


def in_namespace():
    return _INSIDE in os.environ


def namespace_env():
    """The environment for a program that is started with `UNSHARE`."""
    return os.environ | {_INSIDE: "1"}


def enter_namespace():
    """Start this program again in a mount namespace of its own, where the system allows one."""
    if in_namespace() or not shutil.which("unshare"):
        return
    if not subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        os.execvpe("unshare", [*UNSHARE, *sys.orig_argv], namespace_env())


class Disk:
    def __init__(self, home):
        self._home, self._mounted = home, in_namespace()
        if self._mounted:
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "chaos", home], check=True)

    @contextlib.contextmanager
    def full(self, pid=None):
        """Outside a namespace, it is full only for that process."""
        with self._ballast() if self._mounted else _size_limit(pid):
            yield

    @contextlib.contextmanager
    def _ballast(self):
        # SQLite reuses the room in its log, and would not notice a full disk until that ran out.
        if (self._home / "sayso.db").exists():
            database = sqlite3.connect(self._home / "sayso.db", timeout=0.2)
            with contextlib.closing(database), contextlib.suppress(sqlite3.OperationalError):
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        ballast = self._home / "ballast"
        try:
            with ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        try:
            yield
        finally:
            ballast.unlink()

    def close(self):
        """Keeps the home's files for a look afterwards."""
        if self._mounted:
            kept = self._home.with_name(f"{self._home.name}.copy")
            subprocess.run(["cp", "-a", self._home, kept], check=True)
            subprocess.run(["umount", "--lazy", self._home], check=True)
            shutil.rmtree(self._home)
            kept.rename(self._home)


@contextlib.contextmanager
def _size_limit(pid):
    def limit(size):
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit(20_000)
    try:
        yield
    finally:
        limit(resource.RLIM_INFINITY)
