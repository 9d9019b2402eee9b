"""Finds the drafts in a home, says which of them wait, and removes their parts safely."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from ....config.load import Config
from ...contracts.ids import new_id
from ...contracts.tools import ToolError
from ...sandbox.sandbox import Sandbox
from ...sandbox.view import real
from ...store.file_lock import try_lock
from ...workspace.undo.recorder import Recorder
from ..applying.journal import Applier, unfinished_workspaces
from ..folders import DamagedRecord, DraftFolder, drafts_in, load, remove_tree
from ..layer import pending
from ..layer.ledger import Ledger

_SESSIONS_FOLDER = re.compile("[0-9a-f]{20}")


def is_sessions_folder(name: str) -> bool:
    """Of a name in `drafts/`, which also holds trials and the journals of applying."""
    return _SESSIONS_FOLDER.fullmatch(name) is not None


def all_folders(home: Path) -> list[DraftFolder]:
    return [DraftFolder(path) for path in sorted(drafts_in(home).glob("*")) if is_sessions_folder(path.name)]


def waits(folder: DraftFolder) -> bool:
    """Whether the session's draft has work in it, or may have. Only a person's decision may remove such a draft."""
    try:
        ledger = load(folder.ledger, Ledger)
    except DamagedRecord:  # Nothing says that the layer is empty.
        return True
    if ledger is None:
        return False
    may_have_unread_changes = ledger.open_work is not None and any(folder.layer.glob("*"))
    has_work_on_another_branch = any(git.uncommitted or git.stranded for git in ledger.repositories.values())
    return (
        may_have_unread_changes or has_work_on_another_branch or bool(ledger.displaced) or pending.has_changes(ledger)
    )


@contextlib.contextmanager
def locked_if_free(folder: DraftFolder) -> Iterator[bool]:
    """Take the draft's lock without waiting. It gives False if a call or a process is using the draft."""
    lock = try_lock(folder.lock)
    with lock or contextlib.nullcontext():
        yield lock is not None


def remove_folder(folder: DraftFolder) -> None:
    """Remove all that a session has on disk, with the file of its lock, which the caller must hold."""
    for draft in (folder.current, *folder.dropped_drafts()):
        remove_part(folder, draft)
    remove_tree(folder.path)
    folder.lock.unlink(missing_ok=True)


def remove_part(folder: DraftFolder, part: Path) -> bool:
    """Remove a draft or a `/tmp`, if it is there. It is first moved aside, so a crash leaves no half of it in use."""
    aside = folder.path / f"removing-{new_id()}"
    try:
        part.rename(aside)
    except FileNotFoundError:
        return False
    except PermissionError:  # A command has taken the right to write from its own `/tmp`.
        aside = part
    remove_tree(aside)
    return True


def finish_applying(config: Config) -> list[str]:
    """Finish each draft that a crash left half applied. Gives a sentence for each workspace in which that failed."""
    sandbox, recorder = Sandbox(config, {}), Recorder(real(config.home / "undo"), config.settings.undo)
    failures = []
    for workspace in unfinished_workspaces(config.home):
        try:
            with Applier(sandbox, recorder, workspace).settled():
                pass
        except (OSError, ToolError) as error:
            failures.append(f"A draft is half applied to {workspace}, and could not be finished: {error}")
    return failures
