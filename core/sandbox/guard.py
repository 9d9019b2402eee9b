"""Puts back protected files that no mount can hold: those that don't exist yet, and all of them under Landlock."""

import asyncio
import contextlib
import json
import logging
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from core.contracts.messages import new_id
from core.file_lock import is_locked, locked
from core.sandbox import nofollow
from core.sandbox.view import real
from core.undo.trees import Contents, Listing, Tree, differences, in_order, is_folder, walk

log = logging.getLogger(__name__)

HELD = ".sayso/held"
"""Where the refused version goes, in case it was a person's own edit."""
_LARGEST = 100_000_000
_NOTE, _ALLOWED, _LOCK = "before.json", "allowed.json", "lock"


@dataclass
class _Note:
    workspace: str
    watched: list[str]
    mounted: list[str]
    before: Tree

    @classmethod
    def load(cls, guard: Path) -> "_Note":
        return cls(**json.loads((guard / _NOTE).read_text()))

    def save(self, guard: Path) -> None:
        nofollow.write(guard / _NOTE, json.dumps(asdict(self)).encode())


@dataclass(frozen=True)
class Guards:
    """Each guard and each allowance is a folder, locked while in use, so that another process can finish it."""

    folder: Path

    @contextlib.asynccontextmanager
    async def guarding(
        self, workspace: Path, watched: Iterable[Path], mounted: Iterable[Path], put_back: list[Path]
    ) -> AsyncIterator[None]:
        """`mounted` are the protected paths that the command finds read-only. `put_back` is filled at the end."""
        guard, note = self.folder / new_id(), _Note(str(workspace), [*map(str, watched)], [*map(str, mounted)], {})
        with locked(guard / _LOCK):
            try:
                await asyncio.to_thread(self._open, guard, note)
                yield
            finally:
                put_back += await asyncio.to_thread(self._close, guard)

    @contextlib.asynccontextmanager
    async def allowing(self, paths: Sequence[Path]) -> AsyncIterator[None]:
        """For an approved change. Other commands' guards leave these alone meanwhile, and then hold the new version."""
        if not paths:
            yield
            return
        allowance = self.folder / new_id()
        with locked(allowance / _LOCK):
            await asyncio.to_thread(nofollow.write, allowance / _ALLOWED, json.dumps([*map(str, paths)]).encode())
            try:
                yield
            finally:
                await asyncio.to_thread(self._accept, allowance)

    def finish_abandoned(self) -> None:
        for name, finish in ((_ALLOWED, self._accept), (_NOTE, self._close)):
            for folder in (folder for folder in self._holding(name) if not is_locked(folder / _LOCK)):
                try:
                    for path in finish(folder) or ():
                        log.warning("%s changed with no card, so it was put back. The change is under %s.", path, HELD)
                except OSError as error:
                    log.error("Couldn't check the protected files that %s lists: %s", folder, error)

    def _holding(self, name: str) -> list[Path]:
        return [found.parent for found in self.folder.glob(f"*/{name}")]

    def _open(self, guard: Path, note: _Note) -> None:
        with locked(self.folder / _LOCK):
            note.before = Contents(guard, _LARGEST).picture(_listing(note.watched), keep=True)
            note.save(guard)

    def _accept(self, allowance: Path) -> None:
        with locked(self.folder / _LOCK):
            if not allowance.exists():  # Another worker was first.
                return
            paths = _allowed(allowance)
            for guard in self._holding(_NOTE):
                note = _Note.load(guard)
                # A mount falls away when its file is replaced.
                replaced = (path for path in note.mounted if any(map(Path(path).is_relative_to, paths)))
                note.watched = list({*note.watched, *replaced})
                listing = (found for found in _listing(note.watched) if _touches(found[0], paths))
                note.before = {path: entry for path, entry in note.before.items() if not _touches(path, paths)}
                note.before |= Contents(guard, _LARGEST).picture(listing, keep=True)
                note.save(guard)
            shutil.rmtree(allowance)

    def _close(self, guard: Path) -> list[Path]:
        """Returns what had changed."""
        with locked(self.folder / _LOCK):
            return self._put_back(guard) if (guard / _NOTE).exists() else []

    def _put_back(self, guard: Path) -> list[Path]:
        note, contents = _Note.load(guard), Contents(guard, _LARGEST)
        allowed = [path for allowance in self._holding(_ALLOWED) for path in _allowed(allowance)]
        found = differences(note.before, contents.picture(_listing(note.watched), keep=True))
        changed = {path: entries for path, entries in found.items() if not _touches(path, allowed)}
        for path, (_, new) in changed.items():
            if new and new.startswith("file:"):
                with contextlib.suppress(OSError):
                    contents.restore(Path(note.workspace, HELD, path.removeprefix(note.workspace).lstrip("/")), new)
                    nofollow.write(Path(note.workspace, HELD, ".gitignore"), b"*\n")
        stuck = []
        for path, entry in in_order({path: old for path, (old, _) in changed.items()}):
            try:
                contents.restore(Path(path), entry)
            except OSError as error:
                stuck += [f"{path} ({error.strerror})"] if entry or os.path.lexists(path) else []
        shutil.rmtree(guard)
        if stuck:
            raise OSError(f"The command changed protected files, and these couldn't be put back: {', '.join(stuck)}.")
        return [Path(path) for path, (old, new) in changed.items() if not is_folder(old or new)]


def guards_of(home: Path) -> Guards:
    return Guards(real(home / "guards"))


def close_left_open(home: Path) -> None:
    """Finishes for processes that have died. It must run before any `agent.py` is loaded."""
    guards_of(home).finish_abandoned()


def _allowed(allowance: Path) -> list[Path]:
    return [Path(path) for path in json.loads((allowance / _ALLOWED).read_text())]


def _touches(path: str, approved: Sequence[Path]) -> bool:
    return any(Path(path).is_relative_to(ok) or ok.is_relative_to(path) for ok in approved)


def _listing(watched: list[str]) -> Listing:
    """Of a `.git` itself, it only matters whether it has become a file or a link, which can lead git elsewhere."""
    for path in map(Path, watched):
        if not (path.parent.is_symlink() or (path.name == ".git" and path.is_dir() and not path.is_symlink())):
            yield from walk(str(path))
