"""Apps that are built for a moment and never started: to look at the wiring, or to try an agent."""

import contextlib
import tempfile
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from ...config.load import Config
from ...config.settings import Settings
from ...core.contracts.store import Store
from ...core.loop.local_runtime import LocalRuntime
from ...core.store.sqlite import open_sqlite
from .app import App
from .wiring import build, known_secrets


@contextlib.asynccontextmanager
async def throwaway_app(config: Config, store: Store) -> AsyncIterator[App]:
    """An app with all its features. It takes no lock and connects no channel, so a daemon may have the same home.

    No session runs unless the caller starts `app.engine.runtime`.
    """
    app = build(config, known_secrets(config), store, LocalRuntime(store))
    try:
        yield app
    finally:
        await app.close()


@contextlib.asynccontextmanager
async def app_in_temporary_home(
    settings: Settings, env: Mapping[str, str], store: Store | None = None
) -> AsyncIterator[App]:
    """A throwaway app whose home is thrown away too. Its store is in memory, unless one is given."""
    async with contextlib.AsyncExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-"))).resolve()
        if store is None:
            store = await open_sqlite(None)
            stack.push_async_callback(store.close)
        yield await stack.enter_async_context(throwaway_app(Config(home, settings, env, frozenset()), store))
