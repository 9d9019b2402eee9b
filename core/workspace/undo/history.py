"""One workspace's record of what each turn changed, kept as files beside the copies that it needs.

A picture shows that a file changed, but not who changed it. So whenever work in the workspace begins or ends, what
changed since the last such moment is settled: it is a turn's own if nothing else ran, and otherwise it is doubtful.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ....config.sandbox import UndoSettings
from ...sandbox import nofollow
from ...store.file_lock import is_locked, locked
from .changes import Changes, records_in
from .kept import KeptFiles
from .revert import Reverted, revert
from .trees import Contents, Listing, Tree, is_unread, short_hash
from .watched import TrackedFiles

_BACKGROUND = "background"


@dataclass(frozen=True, slots=True)
class ChangingCall:
    """One call that may change the workspace."""

    record: Path
    person: str
    call: str
    background: bool = False
    """It outlasts its turn, so what it changes is nobody's to undo."""


class History:
    """Its methods block, and any thread or process may call them."""

    def __init__(self, folder: Path, settings: UndoSettings) -> None:
        self.folder, self.settings = folder, settings
        self.contents = Contents(folder / "contents", settings.max_megabytes * 1_000_000)
        self._lock = folder.parent.with_name("locks") / f"undo-{folder.name}"
        self._running = self._lock.with_name(f"running-{folder.name}")
        """Has a file for each piece of work, which is locked while that goes on."""

    def record_of(self, session: str, turn: str) -> Path:
        return self.folder / record_name(session, turn)

    def begin(
        self,
        work: ChangingCall,
        watched: TrackedFiles,
        remains: Sequence[str],
        held: contextlib.ExitStack,
        *,
        pictured: bool,
    ) -> None:
        """The work goes on until `finish`, or until `held` is closed. Only if it is `pictured` can it be undone."""
        with locked(self._lock):
            self._settle(watched)
            held.enter_context(locked(self._marker(work)))
            changes = self._load(work)
            changes.remains += remains
            if pictured:
                if (listing := watched.survey(self.settings)) is None:
                    changes.gaps = True
                else:
                    changes.open[work.call] = self.contents.picture(listing, copy=True)
            changes.save(work.record)

    def finish(self, work: ChangingCall, watched: TrackedFiles, remains: Callable[[], Iterable[str]] = tuple) -> None:
        """`remains` is asked once the workspace has been looked at."""
        with locked(self._lock):
            now = self._settle(watched)
            if work.record.exists() and not work.background:
                changes = Changes.load(work.record)
                changes.open.pop(work.call, None)
                changes.remains += remains()
                changes.save(work.record)
            self._marker(work).unlink(missing_ok=True)
            self._drop_surplus(now)

    def note(self, work: ChangingCall, remains: Sequence[str]) -> None:
        """Add to what the work's turn did that can't be undone. The turn keeps its place among the others."""
        with locked(self._lock):
            changes = self._load(work)
            changes.remains += remains
            changes.save(work.record, work.record.stat().st_mtime_ns if work.record.exists() else None)

    def edit(self, work: ChangingCall, watched: TrackedFiles, paths: list[str], write: Callable[[], None]) -> None:
        """Record a `write` that changes only `paths`. It is known to be this turn's, whatever else is running."""
        with locked(self._lock):
            self._settle(watched)
            with locked(self._marker(work)):
                changes, before = self._load(work), self.contents.picture(_each_of(paths), copy=True)
                changes.open[work.call], changes.scopes[work.call] = before, paths
                changes.save(work.record)
                try:
                    write()
                finally:
                    after = self.contents.picture(_each_of(paths))
                    changes.add(before, after)
                    del changes.open[work.call], changes.scopes[work.call]
                    changes.save(work.record)
                    self._marker(work).unlink()
                    self._spare_the_running(watched, paths)
            self._drop_surplus(after)

    def adopt(self, record: Path, made: Changes, displaced: Mapping[str, Path], kept: KeptFiles) -> None:
        """Add changes that are known exactly, and take over the files that they displaced. It may be repeated."""
        with locked(self._lock):
            changes = Changes.load(record) if record.exists() else Changes(made.person)
            new = {path: step for path, step in made.paths.items() if changes.paths.get(path, step[:1])[-1] != step[1]}
            changes.add(*({path: entry for path, step in new.items() if (entry := step[side])} for side in (0, 1)))
            changes.remains += made.remains
            changes.person, changes.tried = made.person, False
            unread = [path for path in displaced if is_unread(made.paths[path][0]) and path not in changes.kept]
            shelf = kept.new_shelf() if unread else kept.folder
            changes.kept |= {path: kept.place(shelf, path) for path in unread}
            changes.save(record)
            for path, file in displaced.items():
                before = str(made.paths[path][0])
                if os.path.lexists(file):
                    _take_over(
                        file, kept.folder / changes.kept[path] if is_unread(before) else self.contents.copy_of(before)
                    )
            self._drop_surplus({})

    def of_turn(self, session: str, turn: str) -> Changes | None:
        with locked(self._lock):
            record = self.record_of(session, turn)
            return Changes.load(record) if record.exists() else None

    def latest(
        self, folder: Path, session: str, watched: TrackedFiles, wanted: Callable[[Changes], bool]
    ) -> tuple[Path, Changes] | None:
        """The session's latest record in `folder` that is `wanted`."""
        with locked(self._lock):
            for record in records_in(folder, short_hash(session)):
                if wanted(changes := Changes.load(record)):
                    if changes.open:
                        self._settle(watched, record)
                    return record, Changes.load(record)
            return None

    def is_running(self, record: Path) -> bool:
        return any(map(is_locked, self._running.glob(f"{record.stem}.*")))

    def changed_by_others(self, person: str) -> set[str]:
        """The paths that other people's recorded turns changed, or may have."""
        with locked(self._lock):
            records = map(Changes.load, records_in(self.folder))
            return {path for changes in records if changes.person != person for path in changes.paths}

    def revert(
        self, record: Path, way_back: Path, person: str, watched: TrackedFiles, kept: KeptFiles, force: bool
    ) -> Reverted:
        """Afterwards `record` holds only what was left alone, if anything."""
        with locked(self._lock):
            self._settle(watched)
            changes = Changes.load(record)
            result = revert(changes, way_back, person, self.contents, kept, force=force)
            if left := {path: changes.paths[path] for path in (*result.left, *result.occupied) if result.left}:
                replace(changes, paths=left, tried=True).save(record)
            else:
                record.unlink()
            self._spare_the_running(watched, result.done)
            return result

    @contextlib.contextmanager
    def apart(self, watched: TrackedFiles, paths: Iterable[str]) -> Iterator[None]:
        """For a change of Sayso's own to `paths`, which no running command must be blamed for."""
        with locked(self._lock):
            self._settle(watched)
            try:
                yield
            finally:
                self._spare_the_running(watched, paths)

    def expire(self, before: float) -> None:
        """Forget the turns that ended before this time."""
        with locked(self._lock):
            records, now = records_in(self.folder), time.time_ns()
            if records and records[0].stat().st_mtime_ns > now:  # The clock has been put back since.
                for place, record in enumerate(records):
                    at = min(record.stat().st_mtime_ns, now - place * 1000)
                    os.utime(record, ns=(at, at))
            self._drop([record for record in records if record.stat().st_mtime < before], {})
            if not records_in(self.folder):
                shutil.rmtree(self.folder, ignore_errors=True)

    def _marker(self, work: ChangingCall) -> Path:
        return self._running / f"{_BACKGROUND if work.background else work.record.stem}.{short_hash(work.call)}"

    def _load(self, work: ChangingCall) -> Changes:
        changes = Changes.load(work.record) if work.record.exists() else Changes(work.person)
        return replace(changes, tried=False)

    def _open_records(self, *also: Path) -> Iterator[tuple[Path, Changes]]:
        for record in {*also, *(self.folder / f"{marker.stem}.json" for marker in self._running.glob("*"))}:
            if record.exists():
                changes = Changes.load(record)
                if changes.open:
                    yield record, changes

    def _settle(self, watched: TrackedFiles, *also: Path) -> Tree:
        """Add to each open call's record what has changed since it was last settled. Returns the picture, if any."""
        markers = list(self._running.glob("*"))
        live, now = set(filter(is_locked, markers)), Tree()
        for record, changes in self._open_records(*also):
            now = now or self.contents.picture(watched.listing())
            alone, counted = all(marker.stem == record.stem for marker in markers), False
            for call, before in list(changes.open.items()):
                if (
                    self._marker(ChangingCall(record, changes.person, call)) not in live
                ):  # Nothing shows where it ended.
                    scope = changes.scopes.pop(call, None)
                    after = now if scope is None else self.contents.picture(_each_of(scope))
                    changes.doubtful += changes.add(before, after)
                    del changes.open[call]
                    continue
                if not counted:  # A turn's tasks may run several commands at once.
                    found, counted = changes.add(before, now), True
                    sent = [path for path in found if path not in before and watched.may_be_sent(path, now[path])]
                    changes.doubtful += sent if alone else found
                changes.open[call] = now
            changes.save(record, record.stat().st_mtime_ns)
        for marker in set(markers) - live:
            marker.unlink()
        return now

    def _spare_the_running(self, watched: TrackedFiles, paths: Iterable[str]) -> None:
        """Someone else is known to have just changed `paths`, so the running commands start from their new state."""
        paths = list(filter(watched.covers, paths))
        for record, changes in self._open_records():
            now = self.contents.picture(_each_of(paths), copy=True)
            for tree in changes.open.values():
                for path in paths:
                    tree.pop(path, None)
                tree.update(now)
            changes.save(record, record.stat().st_mtime_ns)

    def _drop_surplus(self, current: Tree) -> None:
        """Turns that changed no file are counted apart, so that they push out none that did."""
        records, most = records_in(self.folder), self.settings.turns
        if len(records) > most:
            idle = [record for record in records if not Changes.load(record).paths]
            if surplus := [*idle[most:], *[record for record in records if record not in idle][most:]]:
                self._drop(surplus, current)

    def _drop(self, records: list[Path], current: Tree) -> None:
        for record in records:
            if not self.is_running(record):
                record.unlink()
        self.contents.sweep([*current.values(), *self._needed()])

    def _needed(self) -> Iterator[str | None]:
        for changes in map(Changes.load, records_in(self.folder)):
            yield from (before for before, _ in changes.paths.values())
            yield from (entry for tree in changes.open.values() for entry in tree.values())


def record_name(session: str, turn: str) -> str:
    return f"{short_hash(session)}-{short_hash(turn)}.json"


def _take_over(file: Path, place: Path) -> None:
    """Move a file, unless it is on another disk or could still change through another link. Then copy it."""
    place.parent.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.suppress(OSError):
        if file.stat().st_nlink == 1:
            file.replace(place)
            return
    with nofollow.reader(file) as content:
        nofollow.write(place, content)


def _each_of(paths: Iterable[str]) -> Listing:
    """These paths, without what is below them."""
    for path in paths:
        with contextlib.suppress(OSError):
            yield path, os.lstat(path)
