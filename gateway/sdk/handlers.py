"""The turns that go to an agent's handler, and stopping what they started."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...core.contracts.inbox import Stop
from ...core.contracts.sessions import Session
from ...core.contracts.store import Ingest, Op
from ...core.contracts.turns import HandlerCall, Turn
from ...core.loop.endings import OUTCOMES
from ...core.loop.engine import Run
from .requests import REQUESTS, ticket_for, waits_for_its_draft


def for_handler(turn: Turn, payload: Any, session_name: str = "") -> Turn:
    """The turn, given to the handler. It needs no entries. The handler's prompts go to the named session."""
    return replace(turn, driver="handler", handler=HandlerCall(payload, session_name))


def handler_turn(session: Session, turn: Turn, payload: Any, session_name: str) -> tuple[Session, Turn]:
    """The session and the turn for one run of the handler.

    Each run gets a session of its own, so that one which waits for a card holds up no other.
    """
    own = replace(session, id=ticket_for("handler", turn.ticket)[:20], root=session.id, title="handler", kind="handler")
    return own, for_handler(turn, payload, session_name)


async def stop_prompts(run: Run, stop: Stop) -> Iterable[Op]:
    """The operations that pass a stop on to the turns for which a handler or a tool is waiting."""
    store, sessions = run.engine.store, set()
    for ticket, request in (await REQUESTS.find(store, tag=run.turn.ticket or run.turn.id)).items():
        outcome = await OUTCOMES.get(store, ticket)
        if outcome is None or outcome.ending == "waiting" or await waits_for_its_draft(store, ticket):
            sessions.add(request.session)
    return [Ingest(session, Stop(stop.person)) for session in sessions]
