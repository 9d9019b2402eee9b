"""A draft's one mount. A process in a namespace of its own holds it, and commands join that namespace."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...sandbox.view import View
from ..folders import make_private
from .programs import SYSTEM_PATH, find_program

# The folders are named by descriptors, because the options of a mount can't hold every name. `volatile` spares the
# unmount from syncing the whole disk, and leaves a mark in the work folder that must go before the next mount.
# Sayso holds the only writing end of the input, so the holder ends when Sayso closes it or dies.
_HOLDER = """
set -e
rm -rf work
mkdir -p work merged
mount -t overlay -o lowerdir=/proc/self/fd/8,upperdir=/proc/self/fd/9,workdir=work,userxattr,volatile \\
  overlay merged 8<"$1" 9<"$2"
echo mounted
while read -r _; do
  mount -n --options-mode ignore -o remount overlay merged
  echo refreshed
done
"""


class Mount:
    """The overlay of a layer on a workspace. It is mounted when it is first needed. Its methods block."""

    def __init__(self, workspace: Path, layer: Path, folder: Path, locks: Sequence[int] = ()) -> None:
        """The holder keeps the descriptors `locks` open, so that they outlast the mount even after a crash."""
        self._workspace, self._layer, self._folder, self._locks = workspace, layer, folder, locks
        self._holder: subprocess.Popen[bytes] | None = None

    @property
    def is_lost(self) -> bool:
        """Whether the holder has been killed. It is not reaped here, so its id can't pass to another process."""
        if self._holder is None:
            return False
        return os.waitid(os.P_PID, self._holder.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def over(self, view: View) -> View:
        """The view with the draft in the place of the workspace."""
        holder = self._holder or self._start()
        merged = Path(f"/proc/{holder.pid}/root{self._folder}/merged")
        enter = [_program("nsenter"), "--preserve-credentials", "--user", "--mount", "--target", str(holder.pid), "--"]
        return replace(view, sources={**view.sources, self._workspace: merged}, enter=enter)

    def refresh(self) -> None:
        """Have the overlay forget what it has looked up, since files may have been replaced behind its back."""
        if self._holder and self._holder.stdin:
            os.write(self._holder.stdin.fileno(), b"\n")
            self._expect(b"refreshed\n")

    def close(self) -> bytes:
        """Unmount it, and give what the holder printed last."""
        holder, self._holder = self._holder, None
        if holder is None:
            return b""
        last_words = holder.communicate()[0]
        self._open_work_folder()
        return last_words

    def _open_work_folder(self) -> None:
        """The kernel gives its folders the mode 0, which would keep a user from copying or deleting Sayso's home."""
        with contextlib.suppress(OSError):
            for name in ("work", "work/incompat", "work/incompat/volatile", "work/incompat/volatile/dirty"):
                (self._folder / "work" / name).chmod(0o700)

    def _start(self) -> subprocess.Popen[bytes]:
        make_private(self._folder)
        if not self._layer.exists():
            make_private(self._layer)
            shutil.copymode(self._workspace, self._layer)
        unshare = [_program("unshare"), "--user", "--map-root-user", "--mount", "--propagation", "slave"]
        self._holder = holder = subprocess.Popen(
            [*unshare, "sh", "-c", _HOLDER, "sayso-draft", self._workspace, self._layer],
            cwd=self._folder,
            env={"PATH": SYSTEM_PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=self._locks,
            start_new_session=True,
            bufsize=0,
        )
        self._expect(b"mounted\n")
        return holder

    def _expect(self, answer: bytes) -> None:
        assert self._holder is not None
        assert self._holder.stdout is not None
        line = self._holder.stdout.readline()
        if line != answer:
            cause = (line + self.close()).decode(errors="replace").strip().partition("\n")[0]
            raise OSError(f"The draft could not be mounted: {cause or 'its holder has ended'}")


def _program(name: str) -> str:
    found = find_program(name)
    if not found:
        raise OSError(f"{name} is not installed")
    return found
