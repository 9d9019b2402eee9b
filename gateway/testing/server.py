"""What every local server of a test shares: a loopback port, a record of refusals, and waiting for a condition."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar, overload

from aiohttp import web

PATIENCE = 60
"""Seconds for which a test waits for anything. Only a test that fails waits so long."""

T = TypeVar("T")
_Description = str | Callable[[], str]


@overload
async def until(condition: Callable[[], Awaitable[T | None]], what: _Description = "", timeout: float = ...) -> T: ...
@overload
async def until(condition: Callable[[], T | None], what: _Description = "", timeout: float = ...) -> T: ...
async def until(condition: Callable[[], Any], what: _Description = "", timeout: float = PATIENCE) -> Any:
    """Poll until `condition()` is truthy, and return its value. `what` says in a failure what was waited for."""
    began = time.monotonic()
    while True:
        value = condition()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        waited = time.monotonic() - began
        if waited > timeout:
            raise AssertionError(f"Gave up waiting: {what() if callable(what) else what or condition}")
        await asyncio.sleep(0.02 if waited < 1 else 0.05)


class Server:
    """An aiohttp server on a free loopback port, which runs inside `async with`. Add its routes to `app`."""

    host = "127.0.0.1"

    def __init__(self) -> None:
        self.app = web.Application(client_max_size=64_000_000)
        self.port = 0
        self.refused: list[object] = []
        """Requests that the real service would have refused. A test fails if it leaves any here."""

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"

    async def start(self) -> None:
        """Also starts a stopped server again, on the same port."""
        self._runner = web.AppRunner(self.app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self) -> None:
        await self._runner.cleanup()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()
