"""Erases the notes and skills that were removed in the console, once `undo.keep` has passed."""

import asyncio
import logging
from collections.abc import Callable

from ...core.clock.leaps import expiry
from ...core.workspace.removed import Bin
from ..daemon.app import App

log = logging.getLogger(__name__)

_CHECK = 3600


async def expire_removed(app: App, bins: Callable[[], list[Bin]]) -> None:
    """A service. `bins` may block."""
    while True:
        await asyncio.to_thread(_expire, bins, await expiry(app.store, app.settings.undo.keep))
        await asyncio.sleep(_CHECK)


def _expire(bins: Callable[[], list[Bin]], before: float) -> None:
    for one in bins():
        try:
            one.expire(before)
        except OSError as error:
            log.warning("Couldn't erase what was removed from %s: %s", one.within, error)
