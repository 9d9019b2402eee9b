"""Finds out whether a workspace can have drafts on this machine, and if not, why."""

import errno
import os
import re
import subprocess
import tempfile
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

import psutil

from ...contracts.tools import ToolError
from ...sandbox.sandbox import Sandbox
from ..folders import drafts_in, remove_tree
from .mount import Mount
from .programs import find_program

_ENTRIES_CHECKED = 200
"""How many of a workspace's shallowest files are checked for their owner. To check all would cost by its size."""
_NETWORK_VOLUMES = ("nfs", "cifs", "smb", "ceph", "9p", "virtiofs", "fuse", "afs", "lustre", "gfs2", "ocfs2")
_HOLD_NO_LAYER = (*_NETWORK_VOLUMES, "overlay", "ecryptfs")
"""The kinds of disk on which the kernel puts no overlay's upper folder."""
_OLDEST_KERNEL = (5, 11)
"""The first Linux in which a user may mount an overlay."""
TRIAL = ".sayso-trial-"
"""How the name of a trial's folder starts."""

Cause = Literal[
    "sandbox", "mount_inside", "network_volume", "others_file", "home_disk", "old_kernel", "no_program", "refused"
]


@dataclass(frozen=True, slots=True)
class Obstacle:
    """What keeps a workspace from having drafts."""

    cause: Cause
    """What `sayso doctor` chooses its advice by. "refused" is a failed trial for which nothing else accounts."""
    phrase: str


def why_no_drafts(sandbox: Sandbox, workspace: Path) -> str:
    """A phrase for people. Empty if drafts work in this workspace. It blocks."""
    obstacle = find_obstacle(sandbox, workspace)
    return obstacle.phrase if obstacle else ""


def find_obstacle(sandbox: Sandbox, workspace: Path) -> Obstacle | None:
    """None if drafts work in this workspace, which need not exist yet. It blocks, and leaves nothing behind."""
    if sandbox.backend.kind != "bubblewrap":
        return Obstacle("sandbox", "they need bubblewrap as the sandbox")
    try:
        return obstacle_in(workspace) or _failed_trial(sandbox, workspace)
    except (OSError, ToolError) as error:
        return _explained(sandbox, str(error).removesuffix("."))


def obstacle_in(workspace: Path) -> Obstacle | None:
    """What stands in the way in this one folder, on a machine that has drafts."""
    inside = [path for path in _mounts() if workspace in path.parents]
    if inside:
        return Obstacle("mount_inside", f"{inside[0]} is a mount inside the workspace")
    disk = _disk_of(workspace)
    if disk.startswith(_NETWORK_VOLUMES):
        return Obstacle("network_volume", f"the workspace is on a network or FUSE volume ({disk})")
    return _others_file(workspace)


def _mounts() -> dict[Path, str]:
    return {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}


def _disk_of(path: Path) -> str:
    """The type of the file system that holds the path."""
    mounts = _mounts()
    return next((mounts[above] for above in (path, *path.parents) if above in mounts), "")


def _others_file(workspace: Path) -> Obstacle | None:
    """An overlay without root can't copy a file that has another owner, or any group but the user's main one."""
    own, waiting, room = (os.geteuid(), os.getegid()), deque([workspace]), _ENTRIES_CHECKED
    while waiting:
        path = waiting.popleft()
        try:
            status = path.lstat()
            if (status.st_uid, status.st_gid) != own:
                return Obstacle("others_file", f"{path} belongs to another user or group")
            if room and path.is_dir() and not path.is_symlink():
                with os.scandir(path) as entries:
                    found = [Path(entry.path) for entry in islice(entries, room)]
                waiting += found
                room -= len(found)
        except OSError:  # It has just gone, or is closed to commands too.
            continue
    return None


def _failed_trial(sandbox: Sandbox, workspace: Path) -> Obstacle | None:
    """Mount a draft and run a command in it, because a system that has all the programs often forbids their use."""
    drafts = drafts_in(sandbox.config.home)
    on_their_disk = next(above for above in (drafts, *drafts.parents) if above.is_dir())
    folder = Path(tempfile.mkdtemp(prefix=TRIAL, dir=on_their_disk))
    if not workspace.is_dir():  # Sayso makes it at the first call, and it will be as empty as this one.
        workspace = folder / "workspace"
        workspace.mkdir()
    mount = Mount(workspace, folder / "layer", folder / "mount")
    try:
        if not _takes_attributes(folder):
            return Obstacle("home_disk", "the disk of Sayso's home has no extended attributes")
        with ExitStack() as stack:
            launcher = sandbox.launcher(mount.over(sandbox.own_commands(workspace, write=False)), stack)
            argv = [*launcher.argv, sandbox.bash, "--norc", "-c", ":"]
            tried = subprocess.run(argv, pass_fds=launcher.descriptors, env={}, input=b"", capture_output=True)
        if tried.returncode:
            raise OSError(tried.stderr.decode(errors="replace").strip() or "a command could not join a draft")
        return None
    finally:
        mount.close()
        remove_tree(folder)


def _takes_attributes(folder: Path) -> bool:
    try:
        os.setxattr(folder, "user.sayso-trial", b"y")
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return False
    return True


def _explained(sandbox: Sandbox, failure: str) -> Obstacle:
    """The cause of a failed trial. The kernel's own error is much the same for all of them."""
    missing = [name for name in ("unshare", "nsenter", "mount") if not find_program(name)]
    if missing:
        return Obstacle("no_program", f"{missing[0]} is not installed")
    release = os.uname().release
    if tuple(map(int, re.findall(r"\d+", release)[:2])) < _OLDEST_KERNEL:
        return Obstacle("old_kernel", f"they need Linux 5.11, and this is {release}")
    disk = _disk_of(drafts_in(sandbox.config.home))
    if disk.startswith(_HOLD_NO_LAYER):
        return Obstacle("home_disk", f"Sayso's home is on a kind of disk that can't hold them ({disk})")
    return Obstacle("refused", failure)
