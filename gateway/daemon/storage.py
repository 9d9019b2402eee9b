"""Opens the store that the config selects."""

from importlib.util import find_spec

from ...config.entry_points import load_entry_point
from ...config.load import Config, ConfigError
from ...config.plugins import scheme_of
from ...core.contracts.store import Store
from ...core.store.sqlite import open_sqlite

NOTHING_LASTS = (
    "The store is in memory. Conversations, waiting cards, grants, jobs, paired owners, spend totals and the audit log "
    "are lost when Sayso stops."
)


async def open_store(config: Config) -> Store:
    """A store in memory is a new and empty one each time."""
    settings = config.settings.store
    if settings.in_memory:
        return await open_sqlite(None)
    if settings.is_postgres:
        require_cluster_extra("asyncpg")
        from ...core.store.postgres import open_postgres

        return await open_postgres(settings.url, config.env)
    if settings.url:
        open_plugin = load_entry_point("sayso.stores", scheme_of(settings.url))
        store: Store = await open_plugin(settings.url, config.env)
        return store
    return await open_sqlite(config.home / "sayso.db")


class KeptInMemory:
    """The daemon's store in memory, held from one reload to the next. Any other store is opened anew each time."""

    def __init__(self) -> None:
        self._store: Store | None = None

    async def store_for(self, config: Config) -> Store | None:
        """None if the config's store is not in memory."""
        if not config.settings.store.in_memory:
            return None
        if self._store is None:
            self._store = await open_store(config)
        return self._store

    async def aclose(self) -> None:
        if self._store is not None:
            await self._store.close()


def require_cluster_extra(*libraries: str) -> None:
    if missing := " and ".join(library for library in libraries if find_spec(library) is None):
        raise ConfigError(f"This needs {missing}. In Sayso's folder, install the extra: pip install '.[cluster]'")
