"""One MCP server: started when first needed, and again after it dies or hangs."""

import asyncio
import contextlib
import logging
import os
import re
from collections.abc import AsyncIterator, Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TextIO
from weakref import WeakKeyDictionary

from ...config.mcp import McpServer
from ..contracts.tools import ToolError

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

log = logging.getLogger(__name__)

MAX_TOOLS = 5000


class McpConnection:
    """The client of one configured MCP server. It connects when first needed, and again after a failure."""

    def __init__(self, name: str, settings: McpServer, env: Mapping[str, str]) -> None:
        self.name, self.settings, self._env = name, settings, env
        self._client: asyncio.Future[Client] | None = None
        self._holders: dict[asyncio.Future[Client], asyncio.Task[None]] = {}
        self._users: list[asyncio.Future[Client]] = []
        self._complaints: WeakKeyDictionary[asyncio.Future[Client], str] = WeakKeyDictionary()
        """Why Sayso itself dropped a connection. The SDK reports only that it closed."""

    async def tools(self) -> "list[Tool]":
        """Asking is harmless, so a server that died while it was idle is started again for it."""
        if self._client:
            with contextlib.suppress(_Dropped):
                return await self._tools()
        return await self._tools()

    async def _tools(self) -> "list[Tool]":
        tools: list[Tool] = []
        cursor = None
        async with self._using("") as client:
            while len(tools) <= MAX_TOOLS:  # Past the limit, so that a cut can be told.
                page = await client.list_tools(cursor=cursor, cache_mode="bypass")
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
        return tools

    async def call(self, tool: str, arguments: dict[str, Any]) -> "CallToolResult":
        async with self._using(" The call's outcome is unknown.") as client:
            return await client.call_tool(tool, arguments)

    @contextlib.asynccontextmanager
    async def _using(self, caution: str) -> "AsyncIterator[Client]":
        from mcp import MCPError
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        if self._client is None:
            self._client = asyncio.get_running_loop().create_future()
            self._holders[self._client] = asyncio.create_task(self._hold(self._client))
        self._users.append(client := self._client)
        try:
            async with asyncio.timeout(self.settings.timeout):
                yield await asyncio.shield(client)
        except Exception as error:  # Another program's faults come in many kinds, and fail only this call.
            complaint = self._complaints.get(client)
            dropped = complaint or isinstance(error, ConnectionClosedError | SessionNotFoundError)
            if isinstance(error, MCPError) and not dropped:
                raise ToolError(f"The MCP server {self.name} refused: {error}") from None
            self._client = None if self._client is client else self._client
            if isinstance(error, TimeoutError):
                raise ToolError(f"The MCP server {self.name} took over {self.settings.timeout:g} s.{caution}") from None
            raise _Dropped(f"The MCP server {self.name} failed: {complaint or _cause(error)}.{caution}") from None
        finally:
            self._users.remove(client)
            # Other calls may still be getting their answers from a server that let this one down.
            if client is not self._client and client not in self._users and client in self._holders:
                self._holders[client].cancel()

    async def _hold(self, client: "asyncio.Future[Client]") -> None:
        """The SDK's context must be left by the task that entered it."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                client.set_result(await self._open(stack, partial(self._complaints.__setitem__, client)))
                await asyncio.Event().wait()
        except Exception as error:
            log.warning("The MCP server %s stopped: %s", self.name, _cause(error))
            if not client.done():
                client.set_exception(error)
                client.exception()  # Perhaps nobody is waiting any more.
        finally:
            self._client = None if self._client is client else self._client
            del self._holders[client]

    async def _open(self, stack: contextlib.AsyncExitStack, complain: Callable[[str], None]) -> "Client":
        from mcp import Client

        from . import transports

        settings, fill = self.settings, self._filled
        if settings.url:
            headers = {name: fill(value) for name, value in settings.headers.items()}
            transport = transports.http(fill(settings.url), headers, complain)
        else:
            argv = [os.path.expanduser(settings.command), *map(fill, settings.args)]
            env = {name: fill(value) for name, value in settings.env.items()}
            transport = transports.stdio(argv, env, settings.cwd, await self._error_log(stack), complain)
        return await stack.enter_async_context(Client(transport))

    def _filled(self, text: str) -> str:
        def value(match: re.Match[str]) -> str:
            if (found := self._env.get(match[1], match[2])) is None:
                raise ToolError(f"{match[1]} is not set")
            return found

        return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)

    async def _error_log(self, stack: contextlib.AsyncExitStack) -> TextIO:
        """A pipe into Sayso's log, so that what the server prints has its secrets masked."""
        read, write = os.pipe()
        lines, loop = asyncio.StreamReader(limit=2**20), asyncio.get_running_loop()
        pipe, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), os.fdopen(read, "rb"))
        stack.callback(pipe.close)

        async def copy() -> None:
            while not lines.at_eof():
                try:
                    line = (await lines.readline()).decode(errors="replace").rstrip()
                except ValueError:
                    line = "[a line of over 1 MB is left out]"
                if line:
                    log.info("MCP server %s: %s", self.name, line)

        stack.callback(asyncio.create_task(copy()).cancel)
        return stack.enter_context(os.fdopen(write, "w"))

    async def close(self) -> None:
        holders = list(self._holders.values())
        for holder in holders:
            holder.cancel()
        await asyncio.gather(*holders, return_exceptions=True)


class _Dropped(ToolError):
    """The connection is gone."""


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).rstrip(".") or type(error).__name__
