"""One workspace's record of what each turn changed, kept as files beside the copies that it needs."""

import errno
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from config.sandbox import UndoSettings
from core.file_lock import locked
from core.sandbox import nofollow
from core.undo.trees import Contents, Listing, Tree, differences, in_order, is_folder


@dataclass(slots=True)
class Changes:
    """What one turn did."""

    person: str
    paths: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The entries before and after."""
    doubtful: list[str] = field(default_factory=list)
    """Paths that may hold someone else's edit as well."""
    open: dict[str, Tree] = field(default_factory=dict)
    """By call: how things stood before one that has not ended, or that a crash cut off."""
    gaps: bool = False
    """Some of it was over the limits and was not recorded."""
    tried: bool = False
    """It was undone, except for the paths that remain."""

    def add(self, before: Tree, after: Tree) -> list[str]:
        found = differences(before, after)
        for path, (old, new) in found.items():
            first, latest = self.paths.get(path, (old, old))
            if latest != old:
                self.doubtful.append(path)
            self.paths[path] = (first, new)
            if first == new:
                del self.paths[path]
        return list(found)


@dataclass(frozen=True, slots=True)
class Undone:
    restored: list[str]
    removed: list[str]
    edited: list[str]
    """Left alone, because they changed later."""
    failed: dict[str, str]
    gaps: bool


class History:
    """Its methods block, and any thread or process may call them."""

    def __init__(self, folder: Path, settings: UndoSettings) -> None:
        self.folder, self.settings = folder, settings
        self.contents = Contents(folder / "contents", settings.max_megabytes * 1_000_000)
        self._lock = folder.parent.with_name("locks") / f"undo-{folder.name}"

    def record_of(self, session: str, turn: str) -> Path:
        return self.folder / f"{short_hash(session)}-{short_hash(turn)}.json"

    def begin(self, record: Path, person: str, call: str, listing: Listing | None) -> None:
        """Note how things stand before a call. None: they are over the limits."""
        with locked(self._lock):
            changes = self._load(record) if record.exists() else Changes(person)
            if listing is None:
                changes.gaps = True
            else:
                changes.open[call] = self.contents.picture(listing, keep=True)
            self._save(record, changes)

    def finish(self, record: Path, call: str, listing: Listing, not_its_own: Callable[[str], bool]) -> None:
        with locked(self._lock):
            after: Tree = {}
            if record.exists() and call in (changes := self._load(record)).open:
                before, after = changes.open.pop(call), self.contents.picture(listing)
                changes.add(before, {path: e for path, e in after.items() if path in before or not not_its_own(path)})
                self._save(record, changes)
            if surplus := self._records()[self.settings.turns :]:
                self._drop(surplus, after)

    def last(self, session: str, *, force: bool) -> tuple[Path, Changes] | None:
        """The turn to undo. Only `force` returns to one of which some paths were left."""
        with locked(self._lock):
            records = ((record, self._load(record)) for record in self._records(short_hash(session)))
            return next(((r, c) for r, c in records if not self._expired(r) and (force or not c.tried)), None)

    def of_turn(self, session: str, turn: str) -> Changes | None:
        with locked(self._lock):
            return self._load(record) if (record := self.record_of(session, turn)).exists() else None

    def undo(self, record: Path, workspace: Callable[[], Listing], *, force: bool) -> Undone:
        with locked(self._lock):
            changes, at = self._load(record), record.stat().st_mtime_ns
            for before in changes.open.values():
                changes.doubtful.extend(changes.add(before, self.contents.picture(workspace())))
            result, doubtful = Undone([], [], [], {}, changes.gaps), set(changes.doubtful)
            for path, entry in in_order({path: old for path, (old, _) in changes.paths.items()}):
                if (now := self.contents.now(path)) == entry:
                    continue
                if (now != changes.paths[path][1] or path in doubtful) and not force:
                    result.edited.append(path)
                    continue
                try:
                    self.contents.restore(Path(path), entry)
                except OSError as error:
                    if not (entry is None and error.errno == errno.ENOTEMPTY):
                        result.failed[path] = error.strerror or str(error)
                    continue
                if not is_folder(entry or now):
                    (result.restored if entry else result.removed).append(path)
            left = {path: changes.paths[path] for path in (*result.edited, *result.failed)}
            self._save(record, Changes(changes.person, left, changes.doubtful, tried=True), at)
            return result

    def expire(self) -> None:
        with locked(self._lock):
            self._drop([record for record in self._records() if self._expired(record)], {})
            if not self._records():
                shutil.rmtree(self.folder, ignore_errors=True)

    def _expired(self, record: Path) -> bool:
        return record.stat().st_mtime < time.time() - self.settings.keep

    def _records(self, prefix: str = "") -> list[Path]:
        """Newest first."""
        return sorted(self.folder.glob(f"{prefix}*.json"), key=lambda record: -record.stat().st_mtime_ns)

    def _drop(self, records: list[Path], current: Tree) -> None:
        for record in records:
            record.unlink()
        self.contents.sweep([*current.values(), *self._needed()])

    def _needed(self) -> Iterator[str | None]:
        for changes in map(self._load, self._records()):
            yield from (before for before, _ in changes.paths.values())
            yield from (entry for tree in changes.open.values() for entry in tree.values())

    def _load(self, record: Path) -> Changes:
        return Changes(**json.loads(record.read_text()))

    def _save(self, record: Path, changes: Changes, at: int | None = None) -> None:
        if changes.paths or changes.open or changes.gaps:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            nofollow.write(record, json.dumps(asdict(changes)).encode())
            at = at or time.time_ns()  # Finer than the file system's own clock, as it orders the turns.
            os.utime(record, ns=(at, at))
        else:
            record.unlink(missing_ok=True)


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
