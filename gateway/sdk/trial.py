"""Runs one agent in a test: the real loop, gate and tools, with a home that is thrown away and no chat."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ...config.settings import Settings
from ...core.contracts.events import Event, Posted, Rested
from ...core.contracts.ids import new_id
from ...core.contracts.models import Provider
from ...core.contracts.outgoing import Text
from ...core.contracts.people import LOCAL_OWNER, Address
from ...core.contracts.sessions import Session
from ...core.contracts.store import Send, Store
from ...core.contracts.turns import Turn
from ...core.loop.advance import advance
from ...core.store.sqlite import open_sqlite
from ...core.text.markup import portable
from ..daemon.app import App
from ..daemon.throwaway import app_in_temporary_home
from .agent import Agent
from .binding import bind
from .caller import Caller
from .following import settled
from .instance import Instance
from .loader import AgentFileError
from .messages import Message, prepare
from .requests import decide
from .results import AgentError, CallMade, Result, arguments_of, result_of

Approver = bool | Callable[[CallMade], bool]


async def memory_store() -> Store:
    """An empty store that touches no disk."""
    return await open_sqlite(None)


@dataclass(frozen=True, slots=True)
class Trial(Instance):
    """The instance `test`, with the owner's rights."""

    _addresses: dict[Address, None]

    async def handle(self, payload: Any, *, metadata: Mapping[str, Any] | None = None) -> Result[Any]:
        """Give the handler a payload, as a trigger would. `data` is what it returned, unless that was text."""
        message = Message(payload=to_jsonable_python(payload), metadata=dict(metadata or {}))
        prepared = await prepare(self._caller.app, self.agent, self.id, message, new_id())
        await prepared.submit()
        done = await settled(self._caller.app, prepared.turn.ticket, prepared.session.id)
        assert done.outcome
        if done.outcome.ending != "done":
            raise AgentError(done.outcome.ending, result_of(done.outcome, None))
        return result_of(done.outcome, done.data)

    async def sent(self) -> list[tuple[str, str]]:
        """The chat and the Markdown of each message that would have been posted, in order."""
        rows = [row for address in self._addresses for row in await self._caller.app.store.outbox(address, 10_000)]
        sends: list[Send] = [row.send for row in sorted(rows, key=lambda row: row.at)]
        return [(s.address.key, portable(s.message.markdown)) for s in sends if isinstance(s.message, Text)]


@contextlib.asynccontextmanager
async def try_agent(
    agent: Agent | str | os.PathLike[str],
    model: Provider,
    *,
    approve: Approver = False,
    env: Mapping[str, str] | None = None,
    store: Store | None = None,
) -> AsyncIterator[Trial]:
    """Run an agent, or an agent's folder. `approve` decides its cards. The store is in memory unless one is given."""
    folder = None if isinstance(agent, Agent) else Path(agent).resolve()
    name = (agent.name or "main") if isinstance(agent, Agent) else Path(agent).resolve().name
    # The review would use up the model's replies, and recall would download a model.
    off = {"enabled": False}
    settings = Settings.model_validate({"agents": {name: {"dir": folder}}, "review": off, "recall": off})
    env = {"PATH": os.environ.get("PATH", os.defpath), **(env or {})}
    async with contextlib.AsyncExitStack() as stack:
        app = await stack.enter_async_context(app_in_temporary_home(settings, env, store))
        runtime = app.engine.runtime
        spec = app.engine.agents[name]
        if spec.broken:
            raise AgentFileError(spec.broken)
        if isinstance(agent, Agent):
            bind(app, spec, agent, settings.agents[name])
        app.models.add("default", model)
        spec.model = ""
        addresses: dict[Address, None] = {}
        rested = asyncio.Event()

        def hear(event: Event) -> None:
            if isinstance(event, Posted):
                addresses[event.address] = None
            elif isinstance(event, Rested):
                rested.set()

        runtime.listen(None, hear)
        await runtime.start(partial(advance, app.engine))
        stack.push_async_callback(runtime.close, 0)
        try:
            async with asyncio.TaskGroup() as group:
                deciding = group.create_task(_decide_cards(app, approve, rested))
                yield Trial(Caller(app, Session("", name, "test"), Turn(LOCAL_OWNER)), name, "test", "", addresses)
                deciding.cancel()
        except BaseExceptionGroup as failures:
            raise failures.exceptions[0] from None  # A test's own failure, or its approver's, as it was raised.


async def _decide_cards(app: App, approve: Approver, rested: asyncio.Event) -> None:
    while await rested.wait():
        rested.clear()
        for card in await app.cards.waiting():
            call = CallMade(card.wait.call.name, arguments_of(card.wait.call), "waiting")
            yes = approve(call) if callable(approve) else approve
            counted, answer = await decide(app, card.id, "approve" if yes else "deny")
            if yes and (not counted or card.verdict.quorum > 1):
                await decide(app, card.id, "deny", answer)  # One owner can't settle it, and nobody else will.
