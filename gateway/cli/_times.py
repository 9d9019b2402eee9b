"""The zone in which commands print times."""

from ...config.load import Config
from ...core.clock.zone import default_zone
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.store import Store
from ..access.people import People


async def readers_zone(config: Config, store: Store) -> str:
    """The zone of whoever holds the terminal, else that for people who have none."""
    return await People(config.settings.access, store, ()).zone(LOCAL_OWNER.id) or default_zone(config)
