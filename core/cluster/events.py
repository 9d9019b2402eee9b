"""Carries live events between processes, by LISTEN and NOTIFY. Some may be lost, as the contract allows."""

import asyncio
import contextlib
import itertools
from collections import deque
from typing import Annotated

from pydantic import Discriminator, ValidationError

from ..contracts.events import Event, Rested, Working, Wrote
from ..contracts.store import StoreError
from ..loop.local_runtime import Listeners
from ..store.codec import Codec
from ..store.postgres import Postgres
from ..store.postgres_server import FAILURES, Connection

_EVENT: Codec[Event] = Codec(Annotated[Event, Discriminator("kind")])
_SIGNALS, _PREVIEWS = "sayso_signals", "sayso_previews"
_LARGEST = 7999  # Bytes in a notification.
_PIECE = 1000  # Characters of text, each of which takes up to six bytes as JSON.
_GATHER = 0.02
_NOTIFY = "SELECT pg_notify(channel, payload) FROM unnest(?::TEXT[], ?::TEXT[]) AS note(channel, payload)"


class Events(Listeners):
    """Hands live events to the listeners in this process, and through PostgreSQL to those in the others."""

    def __init__(self, database: Postgres, node: str, *, previews: bool) -> None:
        """Without `previews`, other processes' text and activity are not received."""
        super().__init__()
        self._database, self._node = database, node
        self._channels = (_SIGNALS, _PREVIEWS) if previews else (_SIGNALS,)
        self._turns: set[str] = set()
        self._unsent: deque[tuple[str, str]] = deque(maxlen=20_000)
        self._sender: asyncio.Task[None] | None = None
        self._numbers = itertools.count()  # PostgreSQL folds equal notifications into one.

    async def start(self) -> None:
        self._receiver = asyncio.create_task(self._receive(await self._subscribe()))

    def publish(self, event: Event) -> None:
        self.publish_here(event)
        pieces = [event]
        match event:
            case Working(session):
                self._turns.add(session)
            case Rested(session):
                self._turns.discard(session)
            case Wrote(session, text) if session in self._turns:  # Only a reply's text is sure to bear cutting.
                pieces = [Wrote(session, text[start : start + _PIECE]) for start in range(0, len(text), _PIECE)]
        for piece in pieces:
            payload = f"{self._node} {next(self._numbers)} {_EVENT.dump(piece)}"
            if len(payload.encode()) <= _LARGEST:
                self._unsent.append((_PREVIEWS if isinstance(piece, Working | Wrote) else _SIGNALS, payload))
        self._sender = self._sender or asyncio.create_task(self._send())

    def publish_here(self, event: Event) -> None:
        super().publish(event)

    async def close(self) -> None:
        if self._sender:
            await asyncio.wait([self._sender], timeout=1)
        tasks = [task for task in (self._sender, self._receiver) if task and task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _send(self) -> None:
        try:
            while self._unsent:
                channels, payloads = zip(*self._unsent, strict=True)
                self._unsent.clear()
                with contextlib.suppress(StoreError):
                    await self._database.read(_NOTIFY, channels, payloads)
                await asyncio.sleep(_GATHER)
        finally:
            self._sender = None

    async def _subscribe(self) -> Connection:
        connection = await self._database.server.connect()
        try:
            for channel in self._channels:
                await connection.add_listener(channel, self._hear)
        except FAILURES as error:
            connection.terminate()
            raise self._database.server.explain(error) from error
        return connection

    async def _receive(self, connection: Connection) -> None:
        try:
            while True:
                await asyncio.sleep(1)
                try:
                    await connection.execute("SELECT true", timeout=5)  # Only a call finds a silent break.
                except FAILURES:
                    connection.terminate()
                    with contextlib.suppress(StoreError):
                        connection = await self._subscribe()
        finally:
            connection.terminate()

    def _hear(self, connection: object, pid: int, channel: str, payload: object) -> None:
        sender, _, event = str(payload).split(" ", 2)
        if sender != self._node:
            with contextlib.suppress(ValidationError):  # From a newer Sayso, in the middle of an upgrade.
                self.publish_here(_EVENT.load(event))
