"""Removes what has outlived `[retention]`. It calls no model and wakes no session, and any node may run it."""

import asyncio
import contextlib
import logging
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from ...config.load import Config
from ...core.browser import profiles
from ...core.clock.leaps import expiry
from ...core.contracts.outgoing import File
from ...core.contracts.sessions import Session
from ...core.contracts.store import Conflict, Op, Prune, Sent, Store
from ...core.drafts.folders import DraftFolder
from ...core.drafts.upkeep import expiring
from ...core.drafts.upkeep.stored import all_folders
from ...core.limits.pace import Pace
from ...core.mcp import folders as mcp_folders
from ...core.mcp.logins.files import LoginFiles
from ...core.store.table import Table
from ...core.store.upkeep import ForAge, PartOf
from ..daemon.tables import all_tables
from .erasing import ALL, QUEUED, erase_drafts, erasure, has_waiting_draft, under_way, with_parts
from .removal import remove

log = logging.getLogger(__name__)

CLAIMS_KEPT = 8 * 86400
"""At the least. Slack and Discord catch up on 7 days, and a claim is all that tells an old message from a new one."""
_PAGE = 500
_STEP = 100
"""How many sessions are matched to their folders between two passes of the event loop."""


async def sweep(config: Config, store: Store, since: float = 0.0) -> str:
    """Remove all that is too old, and return how many of each kind went, in words. Empty if nothing did.

    With the time of an earlier sweep as `since`, the sessions that it looked at and kept are not read again.
    """
    kept = config.settings.retention
    span = time.time() - since
    work_before = await expiry(store, kept.work)
    await store.commit([Prune(await expiry(store, max(kept.work, CLAIMS_KEPT)))])
    removed = Counter[str]()
    if kept.sessions:
        removed["sessions"] += await _sessions(config, store, await expiry(store, kept.sessions), span, only_work=False)
    removed["sessions"] += await _sessions(config, store, work_before, span, only_work=True)
    removed += await _tables_under(store, "work", kept.work)
    removed["failed sends"] = await _failed_sends(store, work_before)
    if kept.sessions:
        removed += await _tables_under(store, "sessions", kept.sessions)
        unused_since = await expiry(store, kept.sessions)
        with _logging_failure():
            removed["browser profiles"] = await asyncio.to_thread(profiles.expire, config.home, unused_since)
        with _logging_failure():
            removed["MCP data folders"] = await _mcp_data(config.home, store, unused_since)
    if kept.audit:
        removed += await _tables_under(store, "audit", kept.audit)
    with _logging_failure():
        await asyncio.to_thread(LoginFiles(config.home).remove_expired)
    await _stray_parts(store, work_before)
    removed += await _drafts(config.home, store, await expiry(store, config.settings.undo.keep))
    return ", ".join(f"{kind}: {count:,}" for kind, count in removed.items() if count)


async def _mcp_data(home: Path, store: Store, before: float) -> int:
    """Remove what stdio servers have kept for the instances that have no session left, and count those."""
    unused = await asyncio.to_thread(mcp_folders.unused_since, home, before)
    expired = mcp_folders.without_a_session(home, unused, await store.sessions(limit=ALL) if unused else ())
    for folder in expired:
        await asyncio.to_thread(remove, folder)
    return len(expired)


async def _sessions(config: Config, store: Store, before: float, span: float, *, only_work: bool) -> int:
    """Erase the sessions that were last used in the `span` seconds up to `before`, and count them."""
    count, until = 0, before
    while until > before - span and (page := await store.sessions(until=until, limit=_PAGE)):
        until = page[-1].updated
        for session in page:
            if (only_work and await _outlasts_work(store, session)) or await _is_needed(config.home, store, session):
                continue
            with contextlib.suppress(Conflict):  # It has just been written to.
                await store.commit(await erasure(store, session, unused_since=before))
                count += 1
                with _logging_failure():  # What stays is removed by its own age.
                    await erase_drafts(config, [session])
    return count


async def _drafts(home: Path, store: Store, before: float) -> Counter[str]:
    """Remove the dropped drafts, the `/tmp` folders and the leftovers that have not been used since `before`."""
    removed = Counter[str]()
    families: dict[DraftFolder, list[Session]] = {folder: [] for folder in await asyncio.to_thread(all_folders, home)}
    pace = Pace()
    for number, session in enumerate(await store.sessions(limit=ALL) if families else ()):
        if number % _STEP == 0:
            await pace.step()
        families.get(DraftFolder.of(home, session), []).append(session)
    for folder, family in families.items():
        is_idle = all(session.updated < before for session in family) and not await _any_at_work(store, family)
        with _logging_failure():
            removed += await asyncio.to_thread(expiring.expire, folder, before, session_is_idle=is_idle)
    with _logging_failure():
        await asyncio.to_thread(expiring.expire_trials, home, before)
    return removed


async def _any_at_work(store: Store, sessions: list[Session]) -> bool:
    """A timer alone is no work: a job always has one."""
    for session in sessions:
        if await under_way(store, session) not in ("", QUEUED):
            return True
    return False


@contextlib.contextmanager
def _logging_failure() -> Iterator[None]:
    """One folder that can't be removed must not stop the sweep."""
    try:
        yield
    except OSError as error:
        log.error("Some old files could not be removed: %s", error)


async def _outlasts_work(store: Store, session: Session) -> bool:
    """Whether `retention.work` leaves it, so that only `retention.sessions` removes it."""
    if session.kind == "conversation":
        return True
    keepers = (table.keeps_finished_work for table in all_tables())
    return any([await keeps(store, session) for keeps in keepers if keeps])


async def _is_needed(home: Path, store: Store, session: Session) -> bool:
    """Whether it has work of its own, or something else will come back to it."""
    if await has_waiting_draft(home, session) or await under_way(store, session):
        return True
    for table in all_tables():
        if table.needs_session and await table.needs_session(store, session):
            return True
    return False


async def _tables_under(store: Store, setting: str, seconds: float) -> Counter[str]:
    """Sweep the tables whose records are kept for the age that this setting gives."""
    removed = Counter[str]()
    for table in all_tables():
        age = table.kept
        if not isinstance(age, ForAge) or age.setting != setting:
            continue
        before = await expiry(store, max(seconds, age.at_least))
        if age.expired:
            count = await _remove_each(store, age.expired(store, before))
        else:
            count = await _remove_older(store, table, before)
        if age.counted_as:
            removed[age.counted_as] += count
    return removed


async def _remove_each(store: Store, removals: AsyncIterator[list[Op]]) -> int:
    """Commit the removals a page at a time, and count them."""
    count, pending = 0, list[Op]()
    async for ops in removals:
        count += 1
        pending += ops
        if count % _PAGE == 0:
            await store.commit(await with_parts(store, pending))
            pending = []
    await store.commit(await with_parts(store, pending))
    return count


async def _remove_older(store: Store, table: Table[Any], before: float) -> int:
    count = 0
    while page := await store.records(table.kind, until=before, limit=_PAGE):
        await store.commit(await with_parts(store, [table.delete(record.key) for record in page]))
        count += len(page)
    return count


async def _stray_parts(store: Store, before: float) -> None:
    """A part can outlive its whole if it was written while that was being removed."""
    for table in all_tables():
        if isinstance(table.kept, PartOf):
            whole = table.kept.kind
            strays = [part async for part in table.older(store, before) if not await store.record(whole, part.scope)]
            await store.commit([table.delete(part.key) for part in strays])


async def _failed_sends(store: Store, before: float) -> int:
    old = [row.send for row in await store.failed_sends(ALL) if row.at < before]
    await store.commit([Sent(send.key) for send in old])
    for send in old:
        if isinstance(send.message, File):
            Path(send.message.path).unlink(missing_ok=True)
    return len(old)
