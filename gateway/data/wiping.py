"""What follows an erasure in the running daemon: clearing the database's files and any outside index of it."""

import asyncio
import logging

from ...config.load import Config
from ...core.contracts.store import Store, StoreError
from ...core.memory.outside_index import IndexFailure, erase_from_index
from .sqlite_file import leave_no_trace

log = logging.getLogger(__name__)


async def wipe_erased(config: Config, store: Store) -> None:
    """A failure is only logged, since the erasure itself is done."""
    try:
        await asyncio.to_thread(leave_no_trace, config)
    except StoreError as error:
        log.warning("Erased words may remain in the database's files: %s", error)
    try:
        await erase_from_index(config, store)
    except IndexFailure as error:
        log.warning("The vectors of erased sessions remain until the next sweep, because %s.", error)
