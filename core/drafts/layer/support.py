"""Finds out whether a workspace can have drafts on this machine, and if not, why."""

import os
import subprocess
import tempfile
from collections import deque
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import psutil

from ...contracts.tools import ToolError
from ...sandbox.sandbox import Sandbox
from ..folders import drafts_in, remove_tree
from .mount import Mount

_ENTRIES_CHECKED = 200
"""How many of a workspace's shallowest files are checked for their owner. To check all would cost by its size."""
_NETWORK_VOLUMES = ("nfs", "cifs", "smb", "ceph", "9p", "virtiofs", "fuse", "afs", "lustre", "gfs2", "ocfs2")
_TRIAL = "sayso-trial"


def why_no_drafts(sandbox: Sandbox, workspace: Path) -> str:
    """A phrase for people. Empty if drafts work in this workspace. It blocks, and leaves nothing behind."""
    if sandbox.backend.kind != "bubblewrap":
        return "they need bubblewrap as the sandbox"
    try:
        return _unsuitable_volume(workspace) or _others_file(workspace) or _failed_trial(sandbox, workspace)
    except (OSError, ToolError) as error:
        return str(error).removesuffix(".")


def _unsuitable_volume(workspace: Path) -> str:
    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    inside = [path for path in mounts if workspace in path.parents]
    if inside:
        return f"{inside[0]} is a mount inside the workspace"
    kind = next((mounts[above] for above in (workspace, *workspace.parents) if above in mounts), "")
    return f"the workspace is on a network or FUSE volume ({kind})" if kind.startswith(_NETWORK_VOLUMES) else ""


def _others_file(workspace: Path) -> str:
    """An overlay without root can't copy a file that has another owner, or any group but the user's main one."""
    own, waiting, room = (os.geteuid(), os.getegid()), deque([workspace]), _ENTRIES_CHECKED
    while waiting:
        path = waiting.popleft()
        try:
            status = path.lstat()
            if (status.st_uid, status.st_gid) != own:
                return f"{path} belongs to another user or group"
            if room and path.is_dir() and not path.is_symlink():
                with os.scandir(path) as entries:
                    found = [Path(entry.path) for entry in islice(entries, room)]
                waiting += found
                room -= len(found)
        except OSError:  # It has just gone, or is closed to commands too.
            continue
    return ""


def _failed_trial(sandbox: Sandbox, workspace: Path) -> str:
    """Mount a draft and run a command in it, because a system that has all the programs often forbids their use."""
    drafts = drafts_in(sandbox.config.home)
    on_their_disk = next(above for above in (drafts, *drafts.parents) if above.is_dir())
    folder = Path(tempfile.mkdtemp(prefix=f".{_TRIAL}-", dir=on_their_disk))
    if not workspace.is_dir():  # Sayso makes it at the first call, and it will be as empty as this one.
        workspace = folder / "workspace"
        workspace.mkdir()
    mount = Mount(workspace, folder / "layer", folder / "mount")
    try:
        with ExitStack() as stack:
            launcher = sandbox.launcher(mount.over(sandbox.own_commands(workspace, write=False)), stack)
            argv = [*launcher.argv, sandbox.bash, "--norc", "-c", ":"]
            tried = subprocess.run(argv, pass_fds=launcher.descriptors, env={}, input=b"", capture_output=True)
        if tried.returncode:
            return tried.stderr.decode(errors="replace").strip() or "a command could not join a draft"
        try:
            os.setxattr(folder, f"user.{_TRIAL}", b"y")
        except OSError:
            return "the disk of Sayso's home has no extended attributes"
        return ""
    finally:
        mount.close()
        remove_tree(folder)
