"""What a backup holds of drafts, and how it keeps them from being applied while it reads the home."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from ....config.load import Config
from ...store.file_lock import locked
from ..folders import DraftFolder, make_private
from .stored import finish_applying

_OPAQUE, _ORIGIN = "user.overlay.opaque", "user.overlay.origin"
MARKS = (_OPAQUE, _ORIGIN)
"""The attributes by which the overlay knows a folder that replaces the workspace's, and one that adds to it."""
_LOOK_AGAIN = 0.1


@contextlib.contextmanager
def nothing_applied(config: Config) -> Iterator[list[str]]:
    """While the block lasts, no draft is applied. It gives a sentence for each one that stays half applied."""
    with locked(_backup_lock(config.home)):
        yield finish_applying(config)


@contextlib.asynccontextmanager
async def between_backups(home: Path) -> AsyncIterator[None]:
    """Wait for a backup that is under way, and hold up the next. Drafts are applied only inside this block."""
    make_private(_backup_lock(home).parent)
    with _backup_lock(home).open("a+b") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await asyncio.sleep(_LOOK_AGAIN)
        yield


def is_backed_up(folder: DraftFolder, path: Path) -> bool:
    """Of a path in the folder. The frozen copy is left out, because a restore cancels the card that showed it."""
    if path.parent == folder.path:
        return path in (folder.current, folder.dropped, folder.scratch)
    return path != folder.frozen


def marks_of(folder: int) -> dict[str, str]:
    """The overlay's attributes on this open folder. An origin names an inode, so only the fact of one is kept."""
    if not hasattr(os, "listxattr"):
        return {}
    try:
        present = os.listxattr(folder)
    except OSError:
        return {}
    marks = {_ORIGIN: ""} if _ORIGIN in present else {}
    if _OPAQUE in present and os.getxattr(folder, _OPAQUE) == b"y":
        marks[_OPAQUE] = "y"
    return marks


def _backup_lock(home: Path) -> Path:
    return home / "locks" / "backup"
