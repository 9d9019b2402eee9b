"""Lets a subcommand use the HTTP API: the running daemon's, or else one that it serves to itself."""

import asyncio
import contextlib
import json
import logging
import os
import socket
from collections.abc import AsyncGenerator, AsyncIterator
from dataclasses import dataclass
from typing import Any

import click
import httpx
from httpx_sse import aconnect_sse

from ...config.load import Config, load
from ..daemon.lock import HomeBusy, lock_home
from ..http.endpoint import LocalEndpoint, find_daemon, new_token


@dataclass(frozen=True, slots=True)
class Api:
    """A subcommand's client for Sayso's HTTP API."""

    http: httpx.AsyncClient
    lasting: bool
    """A daemon or a cluster runs, so the work goes on after this command."""

    async def __call__(self, method: str, path: str, body: Any = None) -> Any:
        try:
            return _read(await self.http.request(method, path, content=None if body is None else json.dumps(body)))
        except httpx.TransportError:
            raise self._gone() from None

    async def events(self, path: str, body: Any) -> AsyncGenerator[tuple[str, dict[str, Any]], None]:
        """Makes a request, and gives the events of `docs/http.md`, ending in `result`."""
        ticket = ""
        with contextlib.suppress(httpx.TransportError):
            async with aconnect_sse(self.http, "POST", path, content=json.dumps(body)) as source:
                if source.response.is_error:
                    await source.response.aread()
                    _read(source.response)
                async for event in source.aiter_sse():
                    ticket = (data := event.json()).get("id", ticket)
                    yield event.event, data
                    if event.event == "result":
                        return
        raise self._gone(f" It goes on with request {ticket} when it is back." if ticket else "")

    def _gone(self, more: str = "") -> click.ClickException:
        return click.ClickException(f"The daemon at {self.http.base_url} stopped answering.{more}")


def _read(response: httpx.Response) -> Any:
    if response.is_error:
        explained = response.headers.get("Content-Type", "").startswith("application/json")
        raise click.ClickException(response.json()["error"] if explained else f"Sayso answered {response.status_code}.")
    return response.json()


@contextlib.asynccontextmanager
async def api(config: Config | None = None, *, model: bool = False) -> AsyncIterator[Api]:
    """`model` says that the work may call one. While another command has the home, this waits for its turn."""
    config, tries = config or load(), 0
    async with contextlib.AsyncExitStack() as stack:
        while not (endpoint := (daemon := find_daemon(config.home))):
            if config.settings.store.in_memory and not model:  # Such a command only reads or changes what is stored.
                raise click.ClickException("This home's store is in memory, so this needs `sayso run` to be running.")
            try:
                endpoint = await stack.enter_async_context(_served_here(config, model))
                break
            except HomeBusy as busy:
                if (tries := tries + 1) == 10:
                    click.echo(f"{busy} Waiting for it to finish.", err=True)
                await asyncio.sleep(0.2)
        # No proxy may see the token, and plain HTTP needs no certificates, which are slow to load.
        http = httpx.AsyncClient(
            base_url=endpoint.url, headers=endpoint.headers, timeout=60, trust_env=False, verify=False
        )
        yield Api(await stack.enter_async_context(http), lasting=bool(daemon or config.settings.runtime.temporal))


@contextlib.asynccontextmanager
async def _served_here(config: Config, model: bool) -> AsyncIterator[LocalEndpoint]:
    # These load the whole daemon, which a command that finds one running doesn't need.
    from ...core.providers.startup import prepare_model
    from ..daemon.logs import start_logging
    from ..daemon.wiring import known_secrets
    from ..http.server import serve
    from ._running import running

    # So that no model is fetched while something else has the home.
    with lock_home(config.home, shared=bool(config.settings.runtime.temporal)):
        start_logging(secrets := known_secrets(config), logging.WARNING)
        config = await prepare_model(config) if model else config
    async with running(config, secrets, (), "command") as app:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            endpoint = LocalEndpoint(f"http://127.0.0.1:{listener.getsockname()[1]}", new_token(), os.getpid())
            server = asyncio.create_task(serve(app, listener, (endpoint.token,), 8))
            try:
                yield endpoint
            finally:
                server.cancel()
                await asyncio.wait([server])
