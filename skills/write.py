"""Writes, copies and removes skills, so that a reader never sees half of one."""

import os
import shutil
import tempfile
from pathlib import Path

from ..config.decoding import NotText, Unsavable, resaved
from .find import STAGING, files
from .format import SkillError

MAX_FILES, MAX_TOTAL = 5000, 200_000_000


def as_saved(path: Path, text: str) -> bytes:
    """The text in the encoding and line endings of the file that is there, if any. Raises `SkillError`."""
    try:
        return resaved(path.read_bytes() if path.is_file() else b"", text)
    except (NotText, Unsavable) as problem:
        raise SkillError(f"{path.name} {problem}, so nothing was written. Its owner can save it as UTF-8.") from None


def write_text(path: Path, text: str) -> None:
    data = as_saved(path, text)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=path.parent) as staging:
        staged = Path(staging, "new")
        with staged.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)


def copy(source: Path, target: Path) -> None:
    """Put a copy of a skill's folder at `target`, in place of whatever is there."""
    names = files(source)
    if len(names) > MAX_FILES or sum((source / name).stat().st_size for name in names) > MAX_TOTAL:
        raise SkillError(f"{source.name} is over the limit of {MAX_FILES:,} files or {MAX_TOTAL:,} bytes.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=target.parent) as staging:
        for name in names:
            staged = Path(staging, "new", name)
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, staged)
        if os.path.lexists(target):
            target.rename(Path(staging, "old"))
        Path(staging, "new").rename(target)


def remove(folder: Path) -> None:
    """Of a linked folder, only the link is removed."""
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder.parent) as staging:
        folder.rename(Path(staging, "old"))
