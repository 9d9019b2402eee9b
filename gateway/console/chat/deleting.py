"""Deletes one conversation of the console's chat, with every session that it has had."""

import asyncio
import contextlib
from dataclasses import dataclass

from ....core.contracts.inbox import Stop
from ....core.contracts.people import Address, Person
from ....core.contracts.sessions import Session
from ....core.contracts.store import Ingest
from ....core.schedules.lookups import job_behind
from ...daemon.app import App
from ...data.erasing import ALL, erasing_drafts, erasure, has_waiting_draft, under_way, with_children
from ...data.wiping import wipe_erased
from .transcript import NAMES, THREADS, UNREAD, StoredTranscript

_STOPPING = 10.0
"""Seconds for which stopped work may wind down and have its last word. It is erased then, however far it has come."""
_LOOK_AGAIN = 0.05


@dataclass(frozen=True, slots=True)
class Deletion:
    """What deleting a conversation would take with it. Making one changes nothing."""

    address: Address
    sessions: list[Session]
    at_work: list[Session]
    """Those of the sessions that have a turn, a card, a task or the like under way."""
    has_draft: bool
    jobs: int
    """How many scheduled jobs report here. They stay, since a job can't run without its session."""


async def plan_deletion(app: App, address: Address) -> Deletion:
    here = await app.store.sessions(address=address, limit=ALL)
    kept = set()
    for root in {session.root_id for session in here}:
        job = await job_behind(app.store, root)
        if job and not job.is_finished:
            kept.add(root)
    chosen = [session for session in here if session.root_id not in kept]
    sessions = []
    for instance in {session.instance for session in chosen}:
        sessions += with_children(chosen, await app.store.sessions(instance=instance, limit=ALL))
    at_work = [session for session in sessions if await under_way(app.store, session)]
    has_draft = any([await has_waiting_draft(app.home, session) for session in sessions])
    return Deletion(address, sessions, at_work, has_draft, len(kept))


async def delete(app: App, deletion: Deletion, person: Person) -> None:
    """Raises `OSError` if a draft can't be removed."""
    address = deletion.address
    await _stop_work(app, deletion, person)
    sessions = (await plan_deletion(app, address)).sessions  # The work may have started another one meanwhile.
    async with erasing_drafts(app.config, sessions):
        # The current session is stored only once it is used, but messages may be scoped to it before that.
        doomed = {session.id: session for session in (await app.router.session(address), *sessions)}
        ops = [op for session in doomed.values() for op in await erasure(app.store, session)]
        await app.engine.commit([*ops, *(table.delete(address.key) for table in (THREADS, NAMES, UNREAD))])
        StoredTranscript(app).tell_erased(address)
    await wipe_erased(app.config, app.store)


async def _stop_work(app: App, deletion: Deletion, person: Person) -> None:
    """A stop ends what an erasure would leave running, and takes the buttons off its cards in other chats."""
    stops = [Ingest(session.id, Stop(person)) for session in deletion.at_work]
    await app.engine.commit(stops)

    async def is_winding_down() -> bool:
        queued = {row.key for stop in stops for row in await app.store.inbox(stop.session)}
        return any(stop.key in queued for stop in stops) or bool(await app.store.outbox(deletion.address, 1))

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_STOPPING):
            while await is_winding_down():  # Another process may be doing it, so only the store can tell.
                await asyncio.sleep(_LOOK_AGAIN)
