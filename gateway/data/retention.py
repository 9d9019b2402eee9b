"""Removes what has outlived `[retention]`. It calls no model and wakes no session, and any node may run it."""

import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, get_args

from ...config.operations import RetentionSettings
from ...core.clock.leaps import expiry
from ...core.contracts.cards import CardState
from ...core.contracts.inbox import Settled
from ...core.contracts.outgoing import File
from ...core.contracts.sessions import Session
from ...core.contracts.store import Conflict, Delete, Prune, Record, Sent, Store
from ...core.loop.endings import OUTCOMES
from ...core.policy.audit import AUDIT
from ...core.policy.cards import CARDS
from ...core.schedules.jobs import JOBS
from ...core.store.table import Table
from ...core.workflows.runs import RUNS
from ..inbound.intake import IGNORED
from ..inbound.overheard import NEARBY
from ..inbound.rate_limit import MINUTES
from ..outbound.sender import COPIES
from ..sdk.requests import DATA, REQUESTS, TAKEN_OVER
from .erasing import ALL, erasure, under_way

CLAIMS_KEPT = 8 * 86400
"""At the least. Slack and Discord catch up on 7 days, and a claim is all that tells an old message from a new one."""
_PAGE = 500


async def sweep(store: Store, kept: RetentionSettings, since: float = 0.0) -> str:
    """Returns how many of each kind went, in words. Empty if nothing did.

    With the time of an earlier sweep as `since`, the sessions that it looked at and kept are not read again.
    """
    now = time.time()
    work = await expiry(store, kept.work)
    talk = await expiry(store, kept.sessions) if kept.sessions else 0.0
    await store.commit([Prune(await expiry(store, max(kept.work, CLAIMS_KEPT)))])
    sessions = await _sessions(store, talk, now - since, only_work=False) if talk else 0
    removed = Counter(
        {
            "sessions": sessions + await _sessions(store, work, now - since, only_work=True),
            "cards": await _cards(store, work),
            "requests": await _requests(store, work),
            "failed sends": await _failed_sends(store, work),
            "audit records": await _drop(store, AUDIT, await expiry(store, kept.audit)) if kept.audit else 0,
        }
    )
    for table, before in ((IGNORED, work), (MINUTES, min(work, now - 60)), (NEARBY, talk)):
        await _drop(store, table, before)
    return ", ".join(f"{kind}: {count:,}" for kind, count in (+removed).items())


async def _sessions(store: Store, before: float, span: float, *, only_work: bool) -> int:
    """Those last used in the `span` seconds up to `before`."""
    count, until = 0, before
    while until > before - span and (page := await store.sessions(until=until, limit=_PAGE)):
        until = page[-1].updated
        for session in page:
            if (only_work and session.kind == "conversation") or await _is_needed(store, session):
                continue
            with contextlib.suppress(Conflict):  # It has just been written to.
                await store.commit(await erasure(store, session, unused_since=before))
                count += 1
    return count


async def _is_needed(store: Store, session: Session) -> bool:
    """By its own work, or by a job, a workflow run or a handler that will come back to it."""
    if await under_way(store, session):
        return True
    if session.kind == "job" and await store.record(JOBS.kind, session.id.removeprefix("job-")):
        return True
    run = session.root.startswith("workflow-") and await RUNS.get(store, session.root.removeprefix("workflow-"))
    if run and run.status == "running":
        return True
    askers = {request.tag for request in await store.records(REQUESTS.kind, scope=session.id)}
    return any([await _is_unfinished(store, ticket) for ticket in askers if ticket])


async def _cards(store: Store, before: float) -> int:
    count = 0
    async for page in _older(store, CARDS, before, [state for state in get_args(CardState) if state != "waiting"]):
        for card in filter(None, (CARDS.load(store, record) for record in page)):
            decided = card.expires if card.state == "expired" else max((vote.at for vote in card.votes), default=0)
            # An approved call that has yet to start still needs its card.
            queued = [row.input for wait in card.waits for row in await store.inbox(wait.session)]
            if decided < before and not any(isinstance(v, Settled) and v.wait.ref == card.id for v in queued):
                copies = map(COPIES.delete, await COPIES.find(store, scope=card.id))
                await store.commit([CARDS.delete(card.id), *copies])
                count += 1
    async for page in _older(store, COPIES, before):
        await store.commit([COPIES.delete(r.key) for r in page if not await store.record(CARDS.kind, r.scope)])
    return count


async def _requests(store: Store, before: float) -> int:
    count = 0
    async for page in _older(store, OUTCOMES, before):
        over = [record.key for record in page if await _is_over(store, record)]
        await store.commit([Delete(t.kind, key) for key in over for t in (OUTCOMES, REQUESTS, DATA, TAKEN_OVER)])
        count += len(over)
    return count


async def _is_over(store: Store, record: Record) -> bool:
    if (outcome := OUTCOMES.load(store, record)) is None:
        return False
    if outcome.ending == "waiting":
        later = await TAKEN_OVER.get(store, record.key)
        return bool(later and not await store.record(REQUESTS.kind, later))
    request = await store.record(REQUESTS.kind, record.key)
    return not (request and request.tag and await _is_unfinished(store, request.tag))


async def _is_unfinished(store: Store, ticket: str) -> bool:
    """Of a handler. If it runs again after a crash, it must find what it has already asked for."""
    if not await store.record(REQUESTS.kind, ticket):
        return False
    outcome = await OUTCOMES.get(store, ticket)
    return outcome is None or outcome.ending == "waiting"


async def _failed_sends(store: Store, before: float) -> int:
    old = [row.send for row in await store.failed_sends(ALL) if row.at < before]
    await store.commit([Sent(send.key) for send in old])
    for send in old:
        if isinstance(send.message, File):
            Path(send.message.path).unlink(missing_ok=True)
    return len(old)


async def _drop(store: Store, table: Table[Any], before: float) -> int:
    count = 0
    while page := await store.records(table.kind, until=before, limit=_PAGE):
        await store.commit([table.delete(record.key) for record in page])
        count += len(page)
    return count


async def _older(
    store: Store, table: Table[Any], before: float, tags: Sequence[str | None] = (None,)
) -> AsyncIterator[list[Record]]:
    """A page at a time. A record that shares its time with a page's edge waits for the next sweep."""
    for tag in tags:
        until = before
        while page := await store.records(table.kind, tag=tag, until=until, limit=_PAGE):
            yield page
            until = page[0].at
