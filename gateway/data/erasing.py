"""Erases sessions, with what hangs on them."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace

from ...core.contracts.sessions import Session
from ...core.contracts.store import Erase, Op, Store
from ...core.loop.state import State
from ...core.policy.audit import of_card
from ...core.policy.cards import CARDS
from ...core.store.unreadable import Unreadable
from ...core.tasks.children import TASKS
from ...core.tools.process import LAUNCHED
from ..outbound.previews import SHOWN
from ..outbound.sender import COPIES

ALL = 2**31 - 1
"""As a limit: no limit."""


def with_children(chosen: Iterable[Session], everyone: Iterable[Session]) -> list[Session]:
    """These sessions, and those of their tasks, handlers and reviews."""
    ids = {session.id for session in chosen}
    return [session for session in everyone if session.id in ids or session.root in ids]


async def under_way(store: Store, session: Session) -> str:
    """What the session has going. Empty if it is at rest."""
    cards = await CARDS.find(store, scope=session.root or session.id, tag="waiting")
    if any(session.id in (card.root, card.wait.session) for card in cards.values()):
        return "a waiting card"
    with contextlib.suppress(Unreadable):  # Such a session runs no turn.
        if State.of(await store.journal(session.id)).tally:
            return "an open turn"
    if await store.records(TASKS.kind, scope=session.id, tag="running"):
        return "a running task"
    if await store.inbox(session.id):
        return "queued input or a timer"
    return "a background process" if await store.records(LAUNCHED.kind, scope=session.id) else ""


async def erasure(store: Store, session: Session, unused_since: float | None = None) -> list[Op]:
    """The operations that erase a session. With `unused_since`, they conflict if it has work or was used since."""
    ops: list[Op] = [Erase(session.id, unused_since), TASKS.delete(session.id), SHOWN.delete(session.id)]
    for card in (await CARDS.find(store, scope=session.root or session.id)).values():
        if session.id in (card.root, card.wait.session):
            ops += [CARDS.delete(card.id), *map(COPIES.delete, await COPIES.find(store, scope=card.id))]
            ops += [of_card(replace(card, state="cancelled"))] if card.state == "waiting" else []
    return ops
