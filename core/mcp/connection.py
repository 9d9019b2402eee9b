"""One MCP server: started when first needed, and again after it dies or hangs."""

import asyncio
import contextlib
import logging
import os
import re
from collections.abc import AsyncIterator, Mapping
from typing import TYPE_CHECKING, Any, TextIO

from config.mcp import McpServer
from core.contracts.tools import ToolError

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

log = logging.getLogger(__name__)

MAX_TOOLS = 5000


class Connection:
    def __init__(self, name: str, settings: McpServer, env: Mapping[str, str]) -> None:
        self.name, self.settings, self._env = name, settings, env
        self._client: asyncio.Future[Client] | None = None
        self._holders: dict[asyncio.Future[Client], asyncio.Task[None]] = {}
        self._users: list[asyncio.Future[Client]] = []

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
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError | SessionNotFoundError):
                raise ToolError(f"The MCP server {self.name} refused: {error}") from None
            self._client = None if self._client is client else self._client
            if isinstance(error, TimeoutError):
                raise ToolError(f"The MCP server {self.name} took over {self.settings.timeout:g} s.{caution}") from None
            raise _Dropped(f"The MCP server {self.name} failed: {_cause(error)}.{caution}") from None
        finally:
            self._users.remove(client)
            # Other calls may still be getting their answers from a server that let this one down.
            if client is not self._client and client not in self._users and client in self._holders:
                self._holders[client].cancel()

    async def _hold(self, client: "asyncio.Future[Client]") -> None:
        """The SDK's context must be left by the task that entered it."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                client.set_result(await self._open(stack))
                await asyncio.Event().wait()
        except Exception as error:
            log.warning("The MCP server %s stopped: %s", self.name, _cause(error))
            if not client.done():
                client.set_exception(error)
                client.exception()  # Perhaps nobody is waiting any more.
        finally:
            self._client = None if self._client is client else self._client
            del self._holders[client]

    async def _open(self, stack: contextlib.AsyncExitStack) -> "Client":
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client
        from mcp.shared._httpx_utils import create_mcp_http_client

        settings, fill = self.settings, self._filled
        if settings.url:
            http = create_mcp_http_client({name: fill(value) for name, value in settings.headers.items()})
            transport = streamable_http_client(fill(settings.url), http_client=await stack.enter_async_context(http))
            return await stack.enter_async_context(Client(transport))
        env = {name: fill(value) for name, value in settings.env.items()}
        program = StdioServerParameters(
            command=os.path.expanduser(settings.command), args=[*map(fill, settings.args)], env=env, cwd=settings.cwd
        )
        return await stack.enter_async_context(Client(stdio_client(program, await self._error_log(stack))))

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
                with contextlib.suppress(ValueError):  # A line over the limit is dropped.
                    if line := (await lines.readline()).decode(errors="replace").rstrip():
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
