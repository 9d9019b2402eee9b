"""What every local server shares: a loopback port, a record of refusals, and waiting for a condition."""

import asyncio
import inspect
import time

from aiohttp import web

PATIENCE = 60


async def until(condition, what="", timeout=PATIENCE):
    """Poll until `condition()` is truthy, and return its value. `what` may be a function."""
    began = time.monotonic()
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        waited = time.monotonic() - began
        if waited > timeout:
            raise AssertionError(f"Gave up waiting: {what() if callable(what) else what or condition}")
        await asyncio.sleep(0.02 if waited < 1 else 0.05)


class Server:
    host = "127.0.0.1"

    def __init__(self):
        self.app = web.Application(client_max_size=64_000_000)
        self.port = 0
        self.refused = []
        """Requests that the real service would have refused. A test fails if it leaves any here."""

    @property
    def url(self):
        return f"http://{self.host}:{self.port}"

    async def start(self):
        """Also starts a stopped server again, on the same port."""
        self._runner = web.AppRunner(self.app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]

    async def stop(self):
        await self._runner.cleanup()

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *_):
        await self.stop()
