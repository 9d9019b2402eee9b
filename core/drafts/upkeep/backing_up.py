"""What a backup holds of drafts, and how it keeps them from being applied while it reads the home."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from ....config.load import Config
from ..folders import DraftFolder
from .stored import finish_applying

_OPAQUE, _ORIGIN = "user.overlay.opaque", "user.overlay.origin"
MARKS = (_OPAQUE, _ORIGIN)
"""The attributes by which the overlay knows a folder that replaces the workspace's, and one that adds to it."""
_LOOK_AGAIN = 0.1


@contextlib.contextmanager
def nothing_applied(config: Config) -> Iterator[list[str]]:
    """While the block lasts, no draft is applied. It gives a sentence for each one that stays half applied."""
    with _opened(config.home) as lock:
        with contextlib.suppress(OSError):  # A network volume may refuse. It has no drafts either.
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield finish_applying(config)


@contextlib.contextmanager
def held_still(folder: DraftFolder) -> Iterator[None]:
    """No call enters the draft while the block lasts. One that a call or a process is in already goes on changing."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            fcntl.flock(stack.enter_context(_opened(folder.lock)), fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextlib.asynccontextmanager
async def between_backups(home: Path) -> AsyncIterator[None]:
    """Wait for a backup that is under way, and hold up the next. Drafts are applied only inside this block."""
    with _opened(home) as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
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


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[int]:
    """A descriptor to lock. A backup makes no file for that: the disk may be full, or it may be run by root."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
