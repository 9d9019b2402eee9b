"""The configured MCP servers, each of which hands out the right connection for a call."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Protocol

from ...config.load import Config
from ...config.mcp import McpServer
from ...config.mcp_names import prefix_of
from ..contracts.cards import Card
from ..contracts.tools import Context
from .connection import Endpoint, McpConnection
from .pool import Pool
from .remote import RemoteServer, SessionKey
from .stdio import StdioServer

log = logging.getLogger(__name__)

WaitingCards = Callable[[], Awaitable[Sequence[Card]]]


class Kind(Protocol):
    """What differs between a local server and a remote one."""

    @property
    def cap(self) -> int | None:
        """The most connections at once."""

    def access(self, context: Context) -> contextlib.AbstractAsyncContextManager[tuple[Hashable, Endpoint]]:
        """Goes round one use. Calls with the same key share a connection, which the first one's endpoint makes.

        Raises `ToolError`.
        """


class Server:
    """One configured MCP server, with its connections."""

    def __init__(self, name: str, settings: McpServer, kind: Kind, waiting_cards: WaitingCards) -> None:
        self.name, self.settings, self.kind, self._waiting_cards = name, settings, kind, waiting_cards
        self.pool = Pool(name, cap=kind.cap, patience=settings.timeout, awaiting_cards=self._awaiting_cards)

    async def login_id(self, context: Context) -> str:
        """That of the login which this call would have. Empty if it would have none."""
        if not isinstance(self.kind, RemoteServer):
            return ""
        login = await self.kind.logins.used_by(context.person, self.name)
        return login.id if login else ""

    @contextlib.asynccontextmanager
    async def connection(self, context: Context) -> AsyncIterator[McpConnection]:
        """The connection that serves this call. Nothing closes it as idle meanwhile."""
        async with self.kind.access(context) as (key, endpoint):
            has_login = isinstance(key, SessionKey) and bool(key.login)
            idle = None if self.settings.shared and not has_login else self.settings.idle
            make = partial(McpConnection, self.name, self.settings.timeout, endpoint)
            async with self.pool.using(key, make, instance=context.session.instance, idle=idle) as connection:
                yield connection

    async def _awaiting_cards(self) -> set[str]:
        """The instances in which a call to this server waits for a card, be it that of a draft before the call."""
        try:
            cards = await self._waiting_cards()
        except Exception as error:  # A store that is failing must not keep servers running for ever.
            log.warning("The cards that wait for the MCP server %s can't be read: %s", self.name, error)
            return set()
        return {
            card.instance
            for card in cards
            for call in (card.wait.call, *(follower.call for follower in card.wait.followers))
            if call.name.startswith(prefix_of(self.name))
        }


class McpServers:
    """All the servers that are not disabled, by their names in the config."""

    def __init__(self, config: Config, remote: Callable[[str, McpServer], Kind], waiting_cards: WaitingCards) -> None:
        self.by_name: dict[str, Server] = {}
        for name, settings in config.settings.mcp_servers.items():
            if not settings.disabled:
                kind = remote(name, settings) if settings.url else StdioServer(name, settings, config)
                self.by_name[name] = Server(name, settings, kind, waiting_cards)

    def usable_by(self, agent: str) -> dict[str, Server]:
        return {
            name: server
            for name, server in self.by_name.items()
            if server.settings.agents is None or agent in server.settings.agents
        }

    async def end_sessions(self, name: str, login_ids: Collection[str]) -> None:
        """Closes this process's sessions with the server that have one of these logins."""
        if name in self.by_name:
            await self.by_name[name].pool.close(lambda key: isinstance(key, SessionKey) and key.login in login_ids)

    async def close(self) -> None:
        await asyncio.gather(*(server.pool.close() for server in self.by_name.values()))
