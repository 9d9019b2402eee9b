"""Erases a session's drafts, or one person's part in them. The processes that run in them are stopped first."""

import asyncio
import contextlib
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ....config.load import Config
from ...store.file_lock import is_locked, locked
from ...store.traces import Traces
from ...workspace.workplace import CommandTerms
from ..folders import LEDGER, DamagedRecord, DraftFolder, load, save
from ..layer import pending
from ..layer.ledger import Ledger
from .stored import finish_applying, locked_if_free, remove_folder, remove_part, waits

_LONGEST_WAIT = 120
"""Seconds to wait for the calls in a draft to end."""
_LOOK_FOR_ERASURE = 0.5
_LOOK_FOR_LOCK = 0.02


@dataclass(slots=True)
class Share:
    """A person's part in the drafts of a session that stays. Each path is that of a waiting or a dropped draft."""

    alone: list[Path] = field(default_factory=list)
    """All the work in these is theirs, so they go."""
    mixed: list[Path] = field(default_factory=list)
    """These have others' work too. A file can be the work of several, so theirs can't be taken out."""
    named: list[Path] = field(default_factory=list)
    """The drafts that stay, and whose ledgers have their name."""


def contents(folder: DraftFolder) -> Counter[str]:
    """What erasing the session takes from the disk, by kind."""
    found = {
        "waiting drafts": int(waits(folder)),
        "dropped drafts": len(folder.dropped_drafts()),
        "/tmp folders": int(folder.scratch.exists()),
    }
    return +Counter(found)


def erase(config: Config, folder: DraftFolder) -> None:
    """Remove the session's draft, its dropped drafts and its `/tmp`. It blocks, and raises `OSError`."""
    if folder.path.exists():
        with _vacated(config, folder):
            remove_folder(folder)


def share_of(person: Traces, folder: DraftFolder) -> Share:
    share = Share()
    for draft in (folder.current, *folder.dropped_drafts()):
        try:
            ledger = load(draft / LEDGER, Ledger)
        except DamagedRecord:  # One damaged ledger must not stop the erasure of the rest.
            continue
        if ledger is None:
            continue
        workers = _workers(ledger)
        if workers and workers <= person.ids:
            share.alone.append(draft)
            continue
        if workers & person.ids:
            share.mixed.append(draft)
        if any(person.unnamed(known) != known for known in ledger.people.values()):
            share.named.append(draft)
    return share


def erase_share(config: Config, person: Traces, folder: DraftFolder) -> None:
    """Remove the drafts that are the person's alone, and take their name off the others. It blocks."""
    with _vacated(config, folder):
        share = share_of(person, folder)
        for draft in share.alone:
            remove_part(folder, draft)
        for draft in share.named:
            remove_part(folder, draft / folder.frozen.name)  # It has the name too, and is made again when needed.
            ledger = load(draft / LEDGER, Ledger)
            if ledger:
                ledger.people = {key: person.unnamed(known) for key, known in ledger.people.items()}
                save(draft / LEDGER, ledger)


@contextlib.asynccontextmanager
async def stopped_by_erasure(folder: DraftFolder, command: CommandTerms) -> AsyncIterator[None]:
    """While the block lasts, the command is stopped if this process or another one begins to erase its draft."""

    async def watch() -> None:
        while True:
            await asyncio.sleep(_LOOK_FOR_ERASURE)
            if command.running and is_locked(_erasure_lock(folder)):
                command.running.call_off("because data was erased from its draft")

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()


def _workers(ledger: Ledger) -> set[str]:
    """The ids of those whose work is in the draft, with those whose calls may have added some since it was read."""
    workers = set(pending.authors(ledger))
    workers.update(author for git in ledger.repositories.values() if git.stranded for author in git.authors)
    if ledger.open_work:
        workers.update(ledger.open_work.people)
    return workers


@contextlib.contextmanager
def _vacated(config: Config, folder: DraftFolder) -> Iterator[None]:
    """Holds the draft's lock, once its commands have been stopped. Nothing of it is half applied meanwhile."""
    deadline = time.monotonic() + _LONGEST_WAIT
    with locked(_erasure_lock(folder)):
        while time.monotonic() < deadline:
            with locked_if_free(folder) as is_free:
                if is_free:
                    finish_applying(config)
                    _erasure_lock(folder).unlink(missing_ok=True)
                    yield
                    return
            time.sleep(_LOOK_FOR_LOCK)
    raise OSError(f"The draft in {folder.path} is still in use after {_LONGEST_WAIT} seconds. Stop Sayso first.")


def _erasure_lock(folder: DraftFolder) -> Path:
    """Locked by whoever waits to erase the draft. That may be another process than the one which runs its commands."""
    return folder.lock.with_name(f"erasing-{folder.path.name}")
