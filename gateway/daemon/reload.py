"""Gets a running daemon ready to start over with a new config."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from ...config.load import Config, ConfigError
from ...core.contracts.store import StoreError
from ...core.contracts.tools import Context
from ...core.loop.advance import load
from ...core.loop.engine import Run
from ...core.providers.startup import prepare_model
from ...core.store.unreadable import Unreadable
from ..data.swap import is_staged
from .app import App
from .signals import Signals

log = logging.getLogger(__name__)

PATIENCE = 600.0
"""Seconds that a reload waits for running tools."""


async def next_config(app: App, signals: Signals, read: Callable[[], Config]) -> Config:
    """Returns once a SIGHUP has found a good config, and leaving `app` would cut off no tool."""
    while True:
        await signals.reload.wait()
        signals.reload.clear()
        try:
            config = app.config if is_staged(app.home) else await prepare_model(read())
        except ConfigError as error:
            log.error("Kept the old config, because the new one is bad. %s", error)
            continue
        if app.settings.store.in_memory and not config.settings.store.in_memory:
            log.error("Kept the old config, because another store would lose all that is in memory. Restart to change.")
            continue
        log.info("Reloading")
        with contextlib.suppress(StoreError):  # A damaged database is a reason to restore, so it can't be a bar.
            await _tools_ended(app)
        app.hooks.before_tool.add(_hold)
        return config


async def _tools_ended(app: App) -> None:
    """A model call or a read can be made again. A tool with side effects can't."""
    if await _tool_running(app):
        log.info("The old config holds until the running tools have ended, for up to %g seconds", PATIENCE)
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and await _tool_running(app):
            await asyncio.sleep(0.25)


async def _tool_running(app: App) -> bool:
    for session in app.engine.runtime.running():
        try:
            run = await load(app.engine, session)
        except Unreadable:
            continue
        if run and any(c.started and not c.started.repeatable and not c.wait for c in run.state.calls.values()):
            return True
    return False


async def _hold(run: Run, context: Context) -> None:
    """The call has not been journalled as started, so it passes the new config's gate and starts then."""
    await asyncio.Event().wait()
