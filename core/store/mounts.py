"""Tells whether a file is on a network share."""

import re
from collections.abc import Mapping
from pathlib import Path

import psutil

_NETWORK = re.compile(r"nfs\d?|cifs|smb\w*|afpfs|afs|9p|ceph|webdav|davfs|fuse\.(sshfs|glusterfs|rclone|s3fs|gcsfuse)")


def network_file_system(path: Path, mounts: Mapping[str, str] | None = None) -> str:
    """The type of the share that holds `path`, or "". `mounts` gives types by mount point."""
    mounts = _mounts() if mounts is None else mounts
    path = path.resolve()
    kind = next((mounts[str(folder)] for folder in (path, *path.parents) if str(folder) in mounts), "")
    return kind if _NETWORK.fullmatch(kind) else ""


def _mounts() -> dict[str, str]:
    try:
        return {mount.mountpoint: mount.fstype for mount in psutil.disk_partitions(all=True)}
    except OSError:  # A container may hide the mount table.
        return {}
