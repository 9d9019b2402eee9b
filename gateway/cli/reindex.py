"""`sayso reindex`: rebuilds the search indexes from the journal."""

import click

from ...config.load import load
from ...core.memory.embedders import EmbeddingError, embedder
from ...core.memory.recall import Recall, drop_embeddings
from ._shared import asynchronous, opened_store


@click.command("reindex")
@click.option("--words-only", is_flag=True, help="Leave the vectors for search by meaning as they are.")
@asynchronous
async def command(words_only: bool) -> None:
    """Rebuild the search indexes from the journal. The daemon may keep running."""
    config = load()
    settings = config.settings.recall
    async with opened_store(config) as store:
        click.echo(f"Indexed {await store.reindex():,} messages by their words.")
        if words_only or not (chosen := embedder(settings, config.env)):
            return
        try:
            await chosen.embed(["test"])  # Before the old vectors go.
            await drop_embeddings(store)
            count = await Recall(store, chosen, settings.min_similarity).catch_up(None)
        except EmbeddingError as error:
            raise click.ClickException(f"Search by meaning was not rebuilt: {error}.") from None
        click.echo(f"Embedded {count:,} passages with {chosen.model}.")
