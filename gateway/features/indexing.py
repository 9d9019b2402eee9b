"""Makes the sessions that an earlier release stored searchable, in the daemon's background."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from functools import partial

from ...core.contracts.people import Person, is_errand
from ...core.contracts.store import Conflict, Op
from ...core.store import backfill
from ...core.store.sql import SqlStore
from ..access.stored_names import NAMES
from ..daemon.app import App

log = logging.getLogger(__name__)

_LOOK_EVERY = 60.0
"""Seconds between two looks for new work, such as a `sayso reindex` that was cut short leaves."""


def install(app: App) -> None:
    app.hooks.services.add(partial(_keep_sessions_indexed, app))


async def _keep_sessions_indexed(app: App) -> None:
    while isinstance(app.store, SqlStore):
        await _index_old_sessions(app, app.store)
        await asyncio.sleep(_LOOK_EVERY)


async def _index_old_sessions(app: App, store: SqlStore) -> None:
    count, began = 0, time.monotonic()
    while batch := await backfill.next_batch(store.database, store.unreadable):
        # Names go first, so that a crash between the two commits loses none.
        await _remember_names(app, [person for _, person in batch.people.values()])
        await store.database.write(batch.statements)
        count += batch.finished
        await asyncio.sleep(min(time.monotonic() - began, 1.0))  # Chats get at least half of the time.
        began = time.monotonic()
    if count:
        log.info("Sessions that were indexed for the console's search: %d", count)


async def _remember_names(app: App, people: Sequence[Person]) -> None:
    """Stores the names of those who have none yet. Whoever has no access now may have been erased, and gets none."""
    while True:
        ops: list[Op] = []
        for person in people:
            if is_errand(person.id) or await app.store.record(NAMES.kind, person.id):
                continue
            if (await app.people.current(person)).role != "stranger":
                ops.append(NAMES.put(person.id, person.name, expect=0))
        with contextlib.suppress(Conflict):  # One of them has just written, under a newer name.
            return await app.store.commit(ops)
