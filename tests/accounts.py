"""Runs the daemon, and a person's own commands, as the user of the tests or as one who has no privileges."""

import os
import pwd
import shlex
import stat
import subprocess
import sys
from pathlib import Path

from tests.daemon import ROOT


class Account:
    """The user of the tests. With `unprivileged`, `nobody` takes the place of root."""

    def __init__(self, daemon, *, unprivileged, programs=()):
        """`programs` are folders that the user must be able to read."""
        self._daemon, self.uid, self.gid, self.prefix = daemon, os.geteuid(), os.getegid(), ()
        if unprivileged and self.uid == 0:
            nobody = pwd.getpwnam("nobody")
            self.uid, self.gid = nobody.pw_uid, nobody.pw_gid
            script = _showing([daemon.folder, ROOT, sys.prefix, sys.base_prefix, *programs])
            become = ("setpriv", f"--reuid={self.uid}", f"--regid={self.gid}", "--clear-groups", "--")
            self.prefix = ("unshare", "--mount", "bash", "-ec", f'{script}cd "$PWD"; exec "$@"', "sh", *become)

    def take_files(self):
        """Give the user the daemon's folder, with all that the test has put there."""
        subprocess.run(["chown", "-Rh", f"{self.uid}:{self.gid}", self._daemon.folder], check=True)

    def run(self, command, folder):
        """Run a command outside Sayso, and give what it prints."""
        env = {name: self._daemon.env[name] for name in ("PATH", "HOME", "LANG")}
        argv = [*self.prefix, "bash", "-ec", command]
        ran = subprocess.run(argv, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert ran.returncode == 0, ran.stdout
        return ran.stdout.strip()


def _showing(folders):
    """A script for a private mount namespace, in which these folders can be reached though they lie in closed ones.

    Python and the tests' files are often in root's own folders. Each of those is covered by an empty one, which then
    gets only what the test needs.
    """
    closed = {folder: _closed_above(folder) for folder in {Path(folder).resolve() for folder in folders}}
    opening, covering, binding = "", "", ""
    for number, folder in enumerate(sorted(folder for folder in closed if closed[folder]), start=10):
        name = shlex.quote(str(folder))
        opening += f"exec {number}<{name}; "
        binding += f"mkdir -p {name}; mount --no-canonicalize --bind /proc/self/fd/{number} {name}; exec {number}<&-; "
    for above in set(filter(None, closed.values())):
        covering += f"mount -t tmpfs -o mode=755 empty {shlex.quote(str(above))}; "
    return opening + covering + binding


def _closed_above(folder):
    return next((above for above in reversed(folder.parents) if not above.stat().st_mode & stat.S_IXOTH), None)
