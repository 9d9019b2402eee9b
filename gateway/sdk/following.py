"""Follows a request as it goes: live text, what holds it up, and its outcome."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable

from ...core.contracts.events import Event, Rested, Working, Wrote
from ...core.contracts.inbox import Stop
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.store import Ingest
from ...core.contracts.turns import Outcome
from ...core.loop.advance import load
from ..daemon.app import App
from .requests import RequestStatus, status_of

Update = RequestStatus | Working | Wrote

_LOOK_AGAIN = 1.0  # Events are only hints, and a child session's cards raise none in this one.
STOPPING = 10.0


@contextlib.asynccontextmanager
async def updates(app: App, ticket: str, session: str) -> AsyncIterator[AsyncIterator[Update]]:
    """A stream of the request's status, whenever that changes, and of its live events.

    Submit the request inside the block to miss none.
    """
    events: asyncio.Queue[Event] = asyncio.Queue()
    stop_listening = app.engine.runtime.listen(session, events.put_nowait)
    try:
        async with contextlib.aclosing(_follow(app, ticket, session, events)) as changes:
            yield changes
    finally:
        stop_listening()


async def settled(
    app: App, ticket: str, session: str, *, or_asking: bool = False, check: Callable[[], None] = lambda: None
) -> RequestStatus:
    """Waits until the request is over, or with `or_asking` until it is held up by a card or a question.

    `check` is called before each look, and ends the wait by raising.
    """
    rested = asyncio.Event()

    def hear(event: Event) -> None:
        if isinstance(event, Rested):
            rested.set()

    stop_listening = app.engine.runtime.listen(session, hear)
    try:
        while True:
            check()
            rested.clear()
            now = await _look(app, ticket, session)
            if now.outcome or (or_asking and now.is_asking):
                return now
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_AGAIN):
                    await rested.wait()
    finally:
        stop_listening()


async def stop_and_wait(app: App, ticket: str) -> None:
    """Stops the request's session, as `/stop` would, and waits a while for it. A request that is over is left be."""
    now = await status_of(app, ticket)
    if now and not now.outcome:
        await app.engine.commit([Ingest(now.session, Stop(LOCAL_OWNER))])
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(STOPPING):
                await settled(app, ticket, now.session)


async def _look(app: App, ticket: str, session: str) -> RequestStatus:
    """The request's status now. One whose session has been erased counts as stopped."""
    return await status_of(app, ticket) or RequestStatus(ticket, session, Outcome("stopped", "", 0, ()))


async def _follow(app: App, ticket: str, session: str, events: asyncio.Queue[Event]) -> AsyncGenerator[Update, None]:
    """Yields the request's own events and each change of its status, and ends with its outcome."""
    last: RequestStatus | None = None
    has_the_floor = False
    rested = False
    while True:
        now = await _look(app, ticket, session)
        if now != last and not now.outcome:
            last = now
            yield now
        # Once it is over, only its events that are already here are left to pass on.
        deadline = asyncio.get_running_loop().time() + (0 if now.outcome else _LOOK_AGAIN)
        while not (now.outcome and rested):
            event = await _next(events, deadline)
            if event is None:
                break
            rested = isinstance(event, Rested)
            if rested:
                has_the_floor = False
                break
            if isinstance(event, Working) and not has_the_floor:
                has_the_floor = await _has_the_floor(app, now)
            if isinstance(event, Working | Wrote) and has_the_floor:
                yield event
        if now.outcome:
            yield now
            return


async def _has_the_floor(app: App, before: RequestStatus) -> bool:
    """Whether the session's events are those of the request, which stood like this a moment ago.

    They name only their session, where another request's turn may come first.
    """
    run = await load(app.engine, before.session)
    if run and run.state.tally and run.turn.ticket == before.ticket:
        return True
    now = await _look(app, before.ticket, before.session)
    has_just_answered = now.answer is not None and before.answer is None
    return has_just_answered or now.outcome is not None


async def _next(events: asyncio.Queue[Event], deadline: float) -> Event | None:
    """The next event, or None if none has come by the deadline."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout_at(deadline):
            return await events.get()
    return None
