"""Opens the store that the config selects."""

from importlib.util import find_spec

from ...config.entry_points import load_entry_point
from ...config.load import Config, ConfigError
from ...core.contracts.store import Store
from ...core.store.sqlite import open_sqlite


async def open_store(config: Config) -> Store:
    if config.settings.store.is_postgres:
        require_cluster_extra("asyncpg")
        from ...core.store.postgres import open_postgres

        return await open_postgres(config.settings.store.url, config.env)
    if url := config.settings.store.url:
        store: Store = await load_entry_point("sayso.stores", url.partition(":")[0])(url, config.env)
        return store
    return await open_sqlite(config.home / "sayso.db")


def require_cluster_extra(*libraries: str) -> None:
    if missing := " and ".join(library for library in libraries if find_spec(library) is None):
        raise ConfigError(f"This needs {missing}. In Sayso's folder, install the extra: pip install '.[cluster]'")
