"""The last step of each subcommand that erases sessions."""

import click

from ...config.load import Config
from ...core.contracts.store import Store
from ...core.memory.outside_index import IndexFailure, erase_from_index


async def finish_erasing(config: Config, store: Store) -> None:
    """Carries the erasure over to an outside vector index. The command fails if that index still has any of it."""
    try:
        await erase_from_index(config, store)
    except IndexFailure as error:
        raise click.ClickException(
            f"The vectors of erased sessions remain, because {error}. "
            "`sayso sessions prune` tries again, as the daemon does every hour."
        ) from None
