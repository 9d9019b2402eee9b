"""What a home holds that a backup lacks, so that a restore can show it before it asks."""

import asyncio
import filecmp
import os
from collections.abc import Iterator
from pathlib import Path

from ...config.load import ConfigError, load
from ...core.contracts.store import StoreError
from ...core.drafts.folders import DraftFolder
from ...core.drafts.upkeep.stored import all_folders, waits
from ...core.loop.titles import opening_of
from ...core.store.sqlite import open_sqlite
from ...core.text.invisible import printable
from ...core.text.markup import clip
from . import sqlite_file
from .archive import SKIPPED
from .erasing import ALL
from .swap import DRAFTS, is_bulk, is_secrets

_NAMED = 10


async def what_goes(home: Path, unpacked: Path, made: float) -> list[str]:
    """Lines for the person who is about to put the backup in `unpacked` in the place of `home`."""
    files = sorted(await asyncio.to_thread(lambda: list(_differing_files(home, unpacked))))
    drafts = await asyncio.to_thread(_differing_drafts, home, unpacked)
    return [
        *_listed("Conversations and tasks used since then", await _sessions_since(home, made)),
        *_listed("Files that are new or changed since then", files),
        *_listed("Waiting drafts that are new or changed since then", drafts),
    ]


def _listed(heading: str, names: list[str]) -> list[str]:
    if not names:
        return []
    shown = [f"  {printable(name)}" for name in names[:_NAMED]]
    rest = [f"  and {len(names) - _NAMED:,} more"] if len(names) > _NAMED else []
    return [f"{heading}: {len(names):,}", *shown, *rest]


async def _sessions_since(home: Path, made: float) -> list[str]:
    """None are named if the database is elsewhere or can't be read, which may be the very reason to restore."""
    try:
        if load(home).settings.store.url or not (home / sqlite_file.NAME).exists():
            return []
        store = await open_sqlite(home / sqlite_file.NAME)
        try:
            used = [session for session in await store.sessions(limit=ALL) if session.updated > made]
            titles = [(await opening_of(store, session)).title or session.id for session in used]
        finally:
            await store.close()
    except (StoreError, ConfigError):
        return []
    return [f"{clip(session.instance, 60)}: {clip(title, 60)}" for session, title in zip(used, titles, strict=True)]


def _differing_files(home: Path, unpacked: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(home):
        if (here := Path(folder)) == home:
            # Undo's copies and the files of drafts go too, but their names would tell nobody anything.
            folders[:] = [name for name in folders if name not in SKIPPED and name not in ("undo", DRAFTS)]
            names = [name for name in names if name not in SKIPPED]
            for listed in (folders, names):
                listed[:] = [name for name in listed if not is_secrets(name) or (unpacked / name).exists()]
        for name in names:
            path = (here / name).relative_to(home)
            if not is_bulk(name) and not _same(home / path, unpacked / path):
                yield str(path)


def _differing_drafts(home: Path, unpacked: Path) -> list[str]:
    return [
        f"{DRAFTS}/{folder.path.name}"
        for folder in all_folders(home)
        if waits(folder) and not _same(folder.ledger, DraftFolder(unpacked / DRAFTS / folder.path.name).ledger)
    ]


def _same(current: Path, kept: Path) -> bool:
    try:
        if current.is_symlink() and kept.is_symlink():
            return current.readlink() == kept.readlink()
        return filecmp.cmp(current, kept, shallow=False)
    except OSError:
        return False
