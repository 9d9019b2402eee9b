"""`sayso restore`."""

import asyncio
import contextlib
import os
import signal
import time
from collections import Counter
from pathlib import Path

import click
import psutil

from ...config.load import Config, ConfigError, find_home, load
from ...config.settings import Settings
from ...core.drafts.upkeep.stored import finish_applying
from ..daemon.lock import HomeBusy, lock_home
from ..data import sqlite_file
from ..data.archive import BadArchive, Manifest, unpack
from ..data.losses import what_goes
from ..data.removal import remove
from ..data.swap import REPLACED, STAGE, is_staged, swap_in
from ..data.unfinished import stop_unfinished_work
from ..http.endpoint import find_daemon
from ._shared import asynchronous, confirm, yes_option


@click.command("restore")
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@yes_option
@asynchronous
async def command(archive: Path, yes: bool) -> None:
    """Put a backup in place of Sayso's home. A running daemon pauses for it, and what it replaces is kept."""
    home = find_home()
    if not find_daemon(home):
        with lock_home(home):  # Refuses now if a `sayso chat` has it.
            pass
    elif _settings_of(home).store.in_memory:
        raise click.ClickException("The running daemon's store is in memory, and can't be put back. Stop it first.")
    if is_staged(home):
        raise click.ClickException("Another restore is under way.")
    folder, ready = home / STAGE / "unpacked", home / STAGE / "ready"
    # Before the lock is taken, which would put a killed restore's backup on offer again.
    remove(ready)
    # The lock keeps a second restore out of the stage.
    with lock_home(home / STAGE):
        remove(folder)
        try:
            manifest, stopped = await _prepare(archive, folder)
            made = _moment(manifest)
            if going := await what_goes(home, folder, manifest.at):
                click.echo("\n".join([*going, f"These leave the home, and are kept in {home / REPLACED}."]))
            confirm(f"Replace {home} with the backup of {made}?", yes)
            # The journal of a half-applied draft is about to leave the home, and its workspace may not.
            config = Config(home, _settings_of(home), os.environ, frozenset())
            for failure in await asyncio.to_thread(finish_applying, config):
                click.echo(failure)
            folder.rename(ready)
            await _swapped(home)
        finally:
            with contextlib.suppress(FileNotFoundError):
                ready.rename(folder)  # In one step, because the daemon may be taking it.
            remove(folder)
    click.echo(f"Restored the backup of {made}.")
    replaced = max((home / REPLACED).iterdir())
    if any(replaced.iterdir()):
        click.echo(f"What it replaced is in {replaced}. Delete that once all is well.")
    if stopped:
        kinds = ", ".join(f"{kind}: {count}" for kind, count in stopped.items())
        click.echo(f"Stopped what was pending then, since it may have been done already ({kinds}).")
    if manifest.exported:
        click.echo(
            "PostgreSQL is unchanged, and the backup's database is now sayso.db. To load it, stop Sayso, "
            "set [store] url to an empty database, and run: sayso migrate --to URL"
        )
    if not (home / ".env").exists():
        click.echo("There is no .env. Put your tokens there, or run `sayso setup`.")
    if _settings_of(home).recall.index:
        click.echo("The vector index was not put back, and may hold later conversations. Run `sayso reindex`.")
    click.echo("Access and grants are as they were then: check `sayso people list`.")


def _settings_of(home: Path) -> Settings:
    """The defaults stand in for a config that can't be read, which may be the very reason to restore."""
    try:
        return load(home).settings
    except ConfigError:
        return Settings()


async def _swapped(home: Path) -> None:
    if daemon := find_daemon(home):
        click.echo(
            f"Waiting for the daemon (process {daemon.pid}) to finish its running tools and reload. "
            "If it is a chat in a terminal, leave that. Ctrl+C calls the restore off."
        )
        os.kill(daemon.pid, signal.SIGHUP)
    while is_staged(home):
        if not (daemon and _lives(daemon.pid)):
            with contextlib.suppress(HomeBusy):
                swap_in(home)
        await asyncio.sleep(0.1)


async def _prepare(archive: Path, folder: Path) -> tuple[Manifest, Counter[str]]:
    """Everything that can fail, before home is touched."""
    folder.mkdir()
    try:
        unpacked = unpack(archive, folder)
    except BadArchive as error:
        raise click.ClickException(str(error)) from None
    manifest = unpacked.manifest
    if unpacked.lost_drafts:
        click.echo(
            f"This system or disk can't hold drafts, so those of {len(unpacked.lost_drafts)} of the sessions stay only "
            "in the archive. Restore it on Linux, to a local disk, to get them back."
        )
    try:
        store = load(folder).settings.store
        if store.in_memory:
            click.echo("It holds only files, because its store was in memory. Sayso will start with an empty one.")
        elif store.url and not manifest.exported:
            click.echo(
                "It holds only files. Restore the store at store.url with its own tools, which stop no pending work."
            )
    except ConfigError as error:  # Its data is no worse for that.
        click.echo(f"Mend its config afterwards. {str(error).replace(f'{folder}{os.sep}', '')}")
    if not (database := folder / sqlite_file.NAME).exists():
        return manifest, Counter()
    sqlite_file.verify(database)
    return manifest, await stop_unfinished_work(folder, _moment(manifest))


def _moment(manifest: Manifest) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(manifest.at))


def _lives(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
