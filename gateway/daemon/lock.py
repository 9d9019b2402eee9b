"""One daemon a home, or else the processes of one cluster."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path


class HomeBusy(Exception):
    """Another Sayso has this home."""


@contextlib.contextmanager
def lock_home(home: Path, *, shared: bool = False) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so none is ever stale."""
    home.mkdir(0o700, parents=True, exist_ok=True)
    with (home / "sayso.lock").open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(file.fileno(), 20, 0).decode(errors="replace")
            raise HomeBusy(f"Sayso is already running on {home}{f' (process {holder})' if holder else ''}.") from None
        with contextlib.suppress(OSError):  # The id is only for the message above, and the disk may be full.
            file.truncate(0)
            file.write(b"" if shared else str(os.getpid()).encode())
        try:
            yield
        finally:
            # Closing is not enough: a child that is being started shares the file until it runs its program.
            fcntl.flock(file, fcntl.LOCK_UN)
