"""The `Deployment` in which one process has the home to itself, and does all the work."""

import contextlib
from collections.abc import Sequence

from ...channels.protocol import Channel
from ...config.load import Config
from ...core.contracts.runtime import Runtime
from ...core.contracts.store import Store
from ...core.loop.local_runtime import LocalRuntime
from ..health.stuck import WatchedSessions
from . import plugins
from .app import App
from .lock import lock_home
from .start import Role, Startup


class SingleMachine:
    """The daemon, or else a command, which runs only the sessions that it wakes itself."""

    def __init__(self, config: Config, *, daemon: bool) -> None:
        self.role: Role = "both" if daemon else "command"
        self.survives_store_failure = daemon
        self._config = config
        self._daemon = daemon

    def hold_home(self) -> contextlib.AbstractContextManager[None]:
        return lock_home(self._config.home)

    async def open_runtime(self, store: Store, closing: contextlib.AsyncExitStack) -> Runtime:
        """A command never uses a plug-in, which would wake every session that has work."""
        if self._daemon and self._config.settings.runtime.url:
            return plugins.runtime(self._config, store)
        return LocalRuntime(store, everyone=self._daemon)

    async def agree_on_pairing_code(self, app: App) -> None:
        """No other process can receive the code, so the one that this process made stands."""

    async def connect(self, startup: Startup, platforms: Sequence[Channel]) -> None:
        for channel in (*platforms, *startup.app.channels):
            await startup.attach(channel)

    async def run_turns(self, startup: Startup) -> None:
        runtime = startup.app.engine.runtime
        await runtime.start(WatchedSessions(startup.app).advance)
        if self._daemon:
            startup.services += [runtime.watch_timer, *startup.app.hooks.services]
