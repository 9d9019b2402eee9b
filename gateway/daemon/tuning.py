"""Settings of the whole process that keep it small and quick. `docs/performance.md` has the figures."""

import asyncio
import contextlib
import gc
import resource
import sys
from collections.abc import Iterator

_STARTING, _SERVING = 20_000, 2000
"""Allocations between two runs of the garbage collector. With the default of 700, it is a tenth of the start.

A daemon frees most objects at once, so with the first figure its cycles would pile up for hours.
"""
_TRIM_EVERY = 60.0
_NEEDLESS = (
    "httpx._main",  # Its command line, with rich and pygments.
    "frozenlist._frozenlist",  # aiohttp's lists of hooks, for which it loads the C++ runtime.
)
"""Modules that their own libraries do without when the import fails."""


def tune_process() -> None:
    gc.set_threshold(_STARTING, 5, 5)
    for name in _NEEDLESS:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def settle() -> None:
    """Call once the daemon has started. What it holds by then is left out of collections, which keeps them short."""
    if gc.get_freeze_count():  # A reload has left the daemon before this one behind.
        gc.unfreeze()
        gc.collect()
    gc.freeze()
    gc.set_threshold(_SERVING, 5, 5)


async def give_back_memory() -> None:
    """glibc keeps the freed pages between used ones, so a busy daemon would seem to grow for hours."""
    await asyncio.sleep(_TRIM_EVERY)
    import ctypes

    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim:
        trim(0)
        await asyncio.sleep(_TRIM_EVERY)


def allow_many_sockets() -> None:
    """Each turn holds one to its model, and the usual soft limit of open files is 256 or 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in (hard, 10_240):  # macOS calls its hard limit infinite, and refuses that.
        with contextlib.suppress(ValueError, OSError):
            return resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


@contextlib.contextmanager
def without(*packages: str) -> Iterator[None]:
    """Hides packages from a library that loads them if it can, for features that Sayso doesn't use."""
    hidden = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]
