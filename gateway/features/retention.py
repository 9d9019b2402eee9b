"""Keeps the store bounded, by removing every hour what `[retention]` no longer keeps."""

import asyncio
import itertools
import logging
import time
from functools import partial

from ...core.contracts.store import StoreError
from ...core.memory.outside_index import IndexFailure, erase_from_index
from ..daemon.app import App
from ..data.retention import sweep

log = logging.getLogger(__name__)

_FIRST, _EVERY = 60.0, 3600.0
_THOROUGH = 24
"""One sweep in this many looks again at the old sessions that the others kept."""


def install(app: App) -> None:
    app.hooks.services.add(partial(_keep_sweeping, app))


async def _keep_sweeping(app: App) -> None:
    kept = app.settings.retention
    shortest = max(1.0, min(filter(None, (kept.sessions, kept.work, kept.audit))))
    await asyncio.sleep(min(_FIRST, shortest))
    since = 0.0
    for number in itertools.count():
        began = time.time()
        thorough = number % _THOROUGH == 0
        try:
            if removed := await sweep(app.config, app.store, 0.0 if thorough else since):
                log.info("Removed what retention no longer keeps: %s", removed)
            since = began
            await erase_from_index(app.config, app.store)
        except IndexFailure as error:
            log.error("The vectors of erased sessions remain until the next sweep, because %s.", error)
        except StoreError as error:
            log.error("%s", error)
        await asyncio.sleep(min(_EVERY, shortest))
