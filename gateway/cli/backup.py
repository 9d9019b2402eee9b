"""`sayso backup`."""

import asyncio
import os
import time
from functools import partial
from pathlib import Path

import click

from ...channels.platforms import PLATFORMS
from ...channels.registration import CHANNEL_SECRETS
from ...config.load import Config, ConfigError, find_home, load
from ...config.settings import Settings
from ...core.browser.folder import PROFILES
from ...core.mcp.logins.folder import LOGINS
from ..daemon.storage import require_cluster_extra
from ..data.archive import LeftOut, pack
from ..data.swap import DRAFTS, REPLACED


@click.command("backup")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--with-secrets", is_flag=True, help="Include `.env`, logins and keys, all in plain text.")
def command(path: Path, with_secrets: bool) -> None:
    """Write Sayso's home to the archive PATH, or to a new one in the folder PATH. The daemon may keep running."""
    if not (home := find_home()).is_dir():
        raise click.ClickException(f"There is no {home} to back up.")
    path = path.expanduser().resolve()
    target = path / time.strftime("sayso-backup-%Y%m%d-%H%M%S.tar.gz") if path.is_dir() else path
    if target.exists() or not target.parent.is_dir():
        raise click.ClickException(f"{target} exists already." if target.exists() else f"There is no {target.parent}.")
    try:
        config, bad_config = load(home), ""
    except ConfigError as error:  # A backup matters most when something is broken.
        config, bad_config = None, str(error)
    snapshot = partial(_from_postgres, config) if config and config.settings.store.is_postgres else None
    left_out = pack(
        config or Config(home, Settings(), os.environ, frozenset()), target, secrets=with_secrets, snapshot=snapshot
    )
    click.echo(f"Wrote {target} ({target.stat().st_size / 1e6:,.1f} MB).")
    if (home / ".env").exists():
        click.echo(
            "It holds .env, so guard it as you do your tokens."
            if with_secrets
            else "It leaves out .env. Keep a copy of that, or use --with-secrets."
        )
    keys = [(f"{CHANNEL_SECRETS}/{name}", f"{platform.title}'s keys") for name, platform in PLATFORMS.items()]
    for folder, logins in ((PROFILES, "the browser's logins"), (LOGINS, "people's MCP logins"), *keys):
        if any((home / folder).glob("*")):
            click.echo(
                f"It holds {logins}, so guard it as you do your passwords."
                if with_secrets
                else f"It leaves out {logins}. Use --with-secrets to have them."
            )
    for place in _elsewhere(home, config, left_out):
        click.echo(f"Not in it: {place}")
    if bad_config:
        click.echo(
            f"It lacks any store or folder outside home that the config names, which can't be read. {bad_config}"
        )
    faults = left_out.half_applied
    if left_out.unread:
        faults = [*faults, "These could not be read, and are not in it:", *left_out.unread]
    if faults:
        raise click.ClickException("\n".join(faults))


def _from_postgres(config: Config, target: Path) -> None:
    require_cluster_extra("asyncpg")
    from ...core.store.postgres_copy import export_database
    from ...core.store.postgres_server import PostgresServer

    asyncio.run(export_database(PostgresServer.at(config.settings.store.url, config.env), target))


def _elsewhere(home: Path, config: Config | None, left_out: LeftOut) -> list[str]:
    agents = config.settings.agents.values() if config else ()
    folders = [path for agent in agents for path in (agent.dir, agent.workspace) if path]
    folders += [path for path in home.iterdir() if path.is_symlink() and path.is_dir() and path.name != DRAFTS]
    folders += [path for path in left_out.folders if path.is_dir()]
    outside = [path for path in dict.fromkeys(path.resolve() for path in folders) if not path.is_relative_to(home)]
    places = [str(path) for path in (*outside, *left_out.bulk)]
    if (home / REPLACED).is_dir():
        places.append(f"{home / REPLACED}, which earlier restores and repairs set aside")
    if config and config.settings.store.in_memory:
        old_file = " The sayso.db is an old one, which Sayso doesn't use." if (home / "sayso.db").exists() else ""
        places.append(f"the store, which is in memory, with its conversations, cards, grants and jobs.{old_file}")
    elif config and config.settings.store.url and not config.settings.store.is_postgres:
        places.append("the store at store.url; back it up with its own tools")
    if config and config.settings.recall.index:
        places.append("the vector index at recall.index, which `sayso reindex` rebuilds")
    return places
