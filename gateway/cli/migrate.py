"""`sayso migrate`: moves a home's SQLite database to PostgreSQL."""

import re

import click

from ...config.edit import set_keys, set_secrets
from ...config.load import load
from ...config.plugins import StoreSettings
from ..daemon.lock import lock_home
from ..daemon.storage import require_cluster_extra
from ._shared import asynchronous, refuse_store_in_memory


@click.command("migrate")
@click.option("--to", "url", required=True, metavar="URL", help="An empty database: postgresql://user@host/database.")
@asynchronous
async def command(url: str) -> None:
    """Copy a stopped home's database to PostgreSQL, verify the copy, and switch config.toml to it."""
    config = load()
    refuse_store_in_memory(config)
    source, target = config.home / "sayso.db", StoreSettings.model_construct(url=url.strip())
    if not target.is_postgres:
        raise click.BadParameter("write it like postgresql://user@host/database", param_hint="--to")
    if config.settings.store.url not in ("", _without_password(target.url), target.url):
        raise click.ClickException("This home already uses another store: see [store] url in config.toml.")
    if not source.exists():
        raise click.ClickException(f"There is no {source} to move. For a new home, just set [store] url.")
    require_cluster_extra("asyncpg")
    from ...core.store.postgres_copy import copy_database
    from ...core.store.postgres_server import PostgresServer

    with lock_home(config.home):
        counts = await copy_database(source, server := PostgresServer.at(target.url, config.env))
        rows = ", ".join(f"{count:,} in {table}" for table, count in counts.items() if count) or "none"
        click.echo(f"Copied to {server}, and verified every row: {rows}.")
        try:
            if server.password and (target.password or "PGPASSWORD" not in config.secret_names):
                set_secrets(config.home, {"PGPASSWORD": server.password})
            set_keys(config.home, {"store.url": _without_password(target.url)})
        except OSError as error:
            raise click.ClickException(
                f"Can't write {error.filename}: {error.strerror}. Set [store] url and PGPASSWORD by hand."
            ) from None
    click.echo(f"config.toml now names it. {source} is no longer used, and can go once you are content.")


def _without_password(url: str) -> str:
    return re.sub(r"(?<=[?&])password=[^&]*&?", "", re.sub(r"(//[^:/]*):.*@", r"\1@", url)).rstrip("?&")
