"""What `sayso doctor` checks of a runtime and a vector index from other packages."""

import contextlib

from ...channels.protocol import Finding
from ...config.entry_points import load_entry_point
from ...config.load import Config
from ...config.plugins import scheme_of
from ...core.contracts.store import Store
from ...core.memory.outside_index import IndexFailure, outside_index


def require_plugins(config: Config) -> None:
    """Raises `ConfigError` if the config names a runtime or an index that can't be loaded."""
    settings = config.settings
    if settings.runtime.url:
        load_entry_point("sayso.runtimes", scheme_of(settings.runtime.url))
    if settings.recall.index:
        load_entry_point("sayso.vectors", scheme_of(settings.recall.index))


async def check_index(config: Config, store: Store) -> list[Finding]:
    index = outside_index(config, store)
    if index is None:
        return []
    try:
        async with contextlib.aclosing(index):
            await index.delete("no such session")  # The one call that needs no vector, whose length only a model knows.
    except IndexFailure as error:
        return [Finding(False, f"Search by meaning is off, because {error}.", "Check recall.index and its server.")]
    return [Finding(True, "The vector index at recall.index answers.")]
