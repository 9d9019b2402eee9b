"""What an open chat page is told as it happens: messages, the reply so far, and whether anything is working."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator
from typing import Any

from ....channels.web.messages import ChatMessage
from ....core.contracts.events import Event, Rested, Working
from ....core.contracts.people import Address
from ....core.contracts.turns import Turn
from ....core.loop.advance import load
from ....core.store.unreadable import Unreadable
from ...daemon.app import App
from .transcript import PAGE, Change, StoredTranscript

Frame = dict[str, Any]

_HEARTBEAT = 15.0
_RECENT = 100
"""How many of a conversation's sessions may be working. One that works is among the latest used."""


async def answering(app: App, address: Address) -> dict[str, Turn]:
    """The turns that are working at this address where people can see it, by session."""
    turns = {}
    busy = set(await app.store.due(None, time.time()))
    for session in await app.store.sessions(address=address, limit=_RECENT) if busy else ():
        with contextlib.suppress(Unreadable):  # Such a session runs no turn.
            run = await load(app.engine, session.id) if session.id in busy else None
            if run and run.state.busy and not run.turn.quiet:
                turns[session.id] = run.turn
    return turns


def page_of(messages: list[ChatMessage]) -> Frame:
    return {"messages": messages, "more": len(messages) == PAGE}


async def frames(app: App, address: Address) -> AsyncGenerator[Frame, None]:
    """Starts with the history. Live events may be lost, so that and each heartbeat have the store's word on work."""
    transcript = StoredTranscript(app)
    changes: asyncio.Queue[Change | Rested] = asyncio.Queue()
    working: set[str] = set()

    def hear(event: Event) -> None:
        if isinstance(event, Working) and event.address == address:
            working.add(event.session)
        elif isinstance(event, Rested) and event.session in working:
            working.discard(event.session)
            changes.put_nowait(event)

    async def is_working() -> bool:
        """By the store's word. A turn that rests while the store is asked is not counted."""
        rested: set[str] = set()

        def note(event: Event) -> None:
            if isinstance(event, Rested):
                rested.add(event.session)

        with contextlib.ExitStack() as asking:
            asking.callback(app.engine.runtime.listen(None, note))
            found = (await answering(app, address)).keys() - rested
        working.update(found)
        return bool(found)

    async def history() -> Frame:
        unread = await transcript.last_unread(address)
        page = page_of(await transcript.page(address))
        return {"kind": "history", **page, "unread": unread, "is_working": await is_working()}

    with contextlib.ExitStack() as stack:
        stack.callback(app.engine.runtime.listen(None, hear))
        stack.callback(transcript.follow(address, changes.put_nowait))
        yield await history()
        while True:
            try:
                change = await asyncio.wait_for(changes.get(), _HEARTBEAT)
            except TimeoutError:
                yield {"kind": "heartbeat", "is_working": await is_working()}
                continue
            if isinstance(change, Rested):
                yield {"kind": "rested"}
            elif change.is_erasure:
                yield await history()
            elif change.message_id:
                if message := await transcript.get(address, change.message_id):
                    unread = await transcript.last_unread(address)
                    yield {"kind": "message", "message": message, "fleeting": change.fleeting, "unread": unread}
            # A slow page skips to the latest draft. One that was drawn as its turn ended would stay for ever.
            elif changes.empty() and (working or await is_working()):
                yield {"kind": "draft", "part": change.draft}
