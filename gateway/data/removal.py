"""Removes files that commands made."""

import os
import shutil
from pathlib import Path


def remove(path: Path) -> None:
    """A file, a link or a tree, even one with read-only folders such as Go's module cache. No link is followed."""
    if path.is_symlink() or not path.is_dir():
        return path.unlink(missing_ok=True)
    path.chmod(0o700)
    for folder, names, _ in os.walk(path):
        for inner in (Path(folder, name) for name in names):
            if not inner.is_symlink() and inner.stat().st_mode & 0o700 != 0o700:
                inner.chmod(0o700)
    shutil.rmtree(path)
