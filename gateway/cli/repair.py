"""`sayso repair`."""

import contextlib
import json
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import click

from ...config.load import Config, load
from ...core.store.integrity import Damaged
from ...core.store.salvage import salvage
from ...core.store.sql import SqlStore
from ...core.store.sqlite import open_sqlite
from ..daemon.lock import HomeBusy, lock_home
from ..daemon.storage import open_store
from ..data import sqlite_file
from ..data.repair import Repair, plan_repair
from ..data.swap import ALERTS, place_for_replaced
from ._shared import asynchronous, confirm, refuse_store_in_memory, yes_option

_LOSSES = {
    "sessions": "some conversations",
    "journal": "parts of conversations",
    "inbox": "waiting messages",
    "outbox": "replies that were not sent yet",
    "claims": "the ids of received messages, so a recent one may be answered again",
    "records": "cards, grants, jobs, admitted people or audit records; check `sayso people list`",
    "counters": "spend totals",
    "vectors": "part of the search by meaning, which `sayso reindex` rebuilds",
}


@click.command("repair")
@yes_option
@asynchronous
async def command(yes: bool) -> None:
    """Rebuild a damaged database from all that can be read, and set unreadable rows aside. Stop the daemon first."""
    config = load()
    refuse_store_in_memory(config)
    try:
        with lock_home(config.home), tempfile.TemporaryDirectory(dir=config.home, prefix=".repair-") as scratch:
            await _repair(config, Path(scratch, sqlite_file.NAME), yes)
    except HomeBusy as error:
        raise click.ClickException(f"{error} Stop it first.") from None


async def _repair(config: Config, rebuilt: Path, yes: bool) -> None:
    database, incomplete = config.home / sqlite_file.NAME, set[str]()
    try:
        if not config.settings.store.url and database.exists():
            sqlite_file.verify(database)
    except Damaged:
        incomplete = salvage(database, rebuilt)
        click.echo(f"{database} is damaged. All that can be read goes into a new database.")
    store = await (open_sqlite(rebuilt) if rebuilt.exists() else open_store(config))
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        if not isinstance(store, SqlStore):
            raise click.ClickException("Only SQLite and PostgreSQL can be repaired. Use the store's own tools.")
        repair = await plan_repair(store, incomplete)
        if not (rebuilt.exists() or repair.steps):
            return click.echo("Nothing needs repair.")
        _show(repair, incomplete)
        confirm("Go ahead?", yes)
        replaced = place_for_replaced(config.home)
        replaced.mkdir(0o700, parents=True)
        _keep_rows(repair, replaced / "unreadable.jsonl")
        await store.database.write(repair.steps)
        if rebuilt.exists():
            await store.reindex()
    if rebuilt.exists():
        _put_in_place(rebuilt, database, replaced)
    (config.home / ALERTS).unlink(missing_ok=True)
    return click.echo(f"Repaired. What was replaced is in {replaced}. Delete that once all is well.")


def _show(repair: Repair, incomplete: set[str]) -> None:
    for table in sorted(incomplete):
        click.echo(f"Part of the table {table} can't be read. It may have held {_LOSSES[table]}.")
    kinds = Counter(f"records ({row.key[0]})" if row.table == "records" else row.table for row in repair.rows)
    for kind, count in kinds.items():
        click.echo(f"Rows to set aside from {kind}: {count:,}")
    for session in repair.begun_again:
        click.echo(f"The session {session} has lost an entry, so its model begins without the history.")


def _keep_rows(repair: Repair, path: Path) -> None:
    if repair.rows:
        with path.open("w", encoding="utf-8") as file:
            for row, data in repair.rows.items():
                print(json.dumps({"table": row.table, "key": row.key, "data": data}, default=repr), file=file)
            file.flush()
            os.fsync(file.fileno())


def _put_in_place(rebuilt: Path, database: Path, replaced: Path) -> None:
    """The old files are copied first, so that a crash at any point leaves the home with a database."""
    beside = (database.with_name(database.name + end) for end in ("-wal", "-shm"))
    logs = [path for path in beside if path.exists()]
    for path in (database, *logs):
        shutil.copy2(path, replaced)
    for path in logs:
        path.unlink()
    rebuilt.replace(database)
