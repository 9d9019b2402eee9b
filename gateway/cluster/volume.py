"""The home as a shared volume: each process keeps a locked file there, which the others must be able to see."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

from ...core.store.file_lock import is_locked, locked

_STALE = 3600


@contextlib.contextmanager
def signed_in(home: Path, node: str) -> Iterator[None]:
    with locked(mine := home / "nodes" / node):
        for other in mine.parent.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - _STALE and not is_locked(other):
                    other.unlink()
        try:
            yield
        finally:
            mine.unlink(missing_ok=True)


def fault(home: Path, node: str) -> str:
    """Why this home is not the one that a running process has, or ""."""
    if not (path := home / "nodes" / node).exists():
        return f"{node} has another home"
    return "" if is_locked(path) else f"the file locks of {node} don't reach here"
