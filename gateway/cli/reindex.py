"""`sayso reindex`: rebuilds the search indexes from the journal."""

import contextlib

import click

from ...config.load import Config, load
from ...core.contracts.store import Store
from ...core.memory.embedders import Embedder, EmbeddingError, embedder
from ...core.memory.outside_index import outside_index
from ...core.memory.recall import Recall
from ._shared import asynchronous, opened_store


@click.command("reindex")
@click.option("--words-only", is_flag=True, help="Leave the vectors for search by meaning as they are.")
@asynchronous
async def command(words_only: bool) -> None:
    """Rebuild the search indexes from the journal. The daemon may keep running."""
    config = load()
    async with opened_store(config) as store:
        click.echo(f"Indexed {await store.reindex():,} messages by their words.")
        chosen = None if words_only else embedder(config)
        if chosen is None:
            return
        try:
            count = await _embed_again(config, store, chosen)
        except EmbeddingError as error:
            raise click.ClickException(f"Search by meaning was not rebuilt: {error}.") from None
        click.echo(f"Embedded {count:,} passages with {chosen.model}.")


async def _embed_again(config: Config, store: Store, chosen: Embedder) -> int:
    await chosen.embed(["test"])  # Before the old vectors go.
    outside = outside_index(config, store)
    async with contextlib.aclosing(outside) if outside else contextlib.nullcontext():
        return await Recall(store, chosen, config.settings.recall.min_similarity, outside).rebuild()
