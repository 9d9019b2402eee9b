"""`sayso backup`."""

import time
from pathlib import Path

import click

from config.load import ConfigError, find_home, load
from gateway.operations.archive import pack


@click.command("backup")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--with-secrets", is_flag=True, help="Include `.env`, with every token and key in plain text.")
def command(path: Path, with_secrets: bool) -> None:
    """Write Sayso's home to the archive PATH, or to a new one in the folder PATH. The daemon may keep running."""
    if not (home := find_home()).is_dir():
        raise click.ClickException(f"There is no {home} to back up.")
    path = path.expanduser().resolve()
    target = path / time.strftime("sayso-backup-%Y%m%d-%H%M%S.tar.gz") if path.is_dir() else path
    if target.exists() or not target.parent.is_dir():
        raise click.ClickException(f"{target} exists already." if target.exists() else f"There is no {target.parent}.")
    unread = pack(home, target, secrets=with_secrets)
    click.echo(f"Wrote {target} ({target.stat().st_size / 1e6:,.1f} MB).")
    if (home / ".env").exists():
        click.echo(
            "It holds .env, so guard it as you do your tokens."
            if with_secrets
            else "It leaves out .env. Keep a copy of that, or use --with-secrets."
        )
    for place in _elsewhere(home):
        click.echo(f"Not in it: {place}")
    if unread:
        raise click.ClickException("\n".join(["These could not be read, and are not in it:", *unread]))


def _elsewhere(home: Path) -> list[str]:
    try:
        settings = load(home).settings
    except ConfigError:  # A backup matters most when something is broken.
        return []
    folders = [path for agent in settings.agents.values() for path in (agent.dir, agent.workspace) if path]
    folders += [path for path in home.iterdir() if path.is_symlink() and path.is_dir()]
    outside = [str(path) for path in dict.fromkeys(path.resolve() for path in folders) if not path.is_relative_to(home)]
    return [*outside, *(["the store at store.url; back it up with its own tools"] if settings.store.url else [])]
