"""Settings of the whole process, for a daemon that runs for weeks and holds thousands of sessions."""

import asyncio
import contextlib
import ctypes
import gc
import resource

_COLLECT_EVERY = 2000
"""Allocations between two runs of the garbage collector. A daemon frees most objects at once, and needs few runs."""
_TRIM_EVERY = 60.0


def settle() -> None:
    """Call once the daemon has started. What it holds by then is left out of collections, which keeps them short."""
    if gc.get_freeze_count():  # A reload has left the daemon before this one behind.
        gc.unfreeze()
        gc.collect()
    gc.freeze()
    gc.set_threshold(_COLLECT_EVERY, 5, 5)


async def give_back_memory() -> None:
    """glibc keeps the freed pages between used ones, so a busy daemon would seem to grow for hours."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        await asyncio.sleep(_TRIM_EVERY)
        trim(0)


def allow_many_sockets() -> None:
    """Each turn holds one to its model, and the usual soft limit of open files is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (hard, 10_240):  # macOS calls its hard limit infinite, and refuses that.
        with contextlib.suppress(ValueError, OSError):
            return resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
