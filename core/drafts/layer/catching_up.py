"""Brings into a draft what others have changed in the workspace. Nobody's edit is overwritten."""

import contextlib
import os
import time
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from ...sandbox import nofollow
from ...sandbox.protection import upstreams
from ...sandbox.view import TMP
from ...workspace.merge import Merged, merge
from ...workspace.text import MAX_FILE
from ...workspace.undo.trees import is_file, is_folder
from ..folders import make_private
from ..git import catching_up as git_catching_up
from ..git.config import is_config
from ..git.paths import replaced_gitdir
from ..names import some_of
from .kinds import is_cache, is_installed, is_whole_cache
from .ledger import OpenWork, Touched
from .noting import keep_base, note
from .pending import is_kept, withheld_paths
from .reading import Files, above, file_time, hash_of, mode_of, next_tick, stamp_of
from .working_copy import WorkingCopy


def catch_up(working: WorkingCopy) -> None:
    """The ledger must be up to date with the layer. What the agent must know of conflicts goes into its news."""
    if working.ledger.excess:
        return
    for gitdir in list(working.ledger.repositories):
        restored = git_catching_up.catch_up(working, gitdir)
        if restored is not None:
            _note_own_changes(working, next_tick())
            _take_as_bases(working, restored)
            working.thaw()
            working.save()
    began = file_time()  # A file that someone adds from now on must not be taken for one that the draft deleted.
    files = _CatchingUp(working)
    files.catch_up_all()
    if files.changed:
        files.tell()
        _note_own_changes(working, began)
        working.save()


def _note_own_changes(working: WorkingCopy, since: int) -> None:
    working.mount.refresh()
    note(working, working.ledger.open_work or OpenWork(since, []))


def _take_as_bases(working: WorkingCopy, restored: list[str]) -> None:
    """These files were put back as the draft's branch has them. That is no edit, and must never be applied as one."""
    for path in restored:
        if touched := working.ledger.paths.get(path):
            touched.base, touched.real_stamp, touched.unsure, touched.authors = touched.ours, None, False, []


class _CatchingUp:
    """One pass over the plain files that the draft has touched."""

    def __init__(self, working: WorkingCopy) -> None:
        self._working, self._paths, self._real = working, working.ledger.paths, working.real_files()
        self._has_processes = working.ledger.open_work is not None
        self._by_folder: dict[str, list[str]] = {}
        """The ledger's paths by the folder that holds them. It is filled when it is first needed."""
        self.changed = False
        self._marked: list[str] = []
        self._given_up: list[str] = []
        self._spared: list[str] = []
        """What others have added to folders that the draft deleted."""
        self._aside = _place_for_conflicts(working.folder.scratch)

    def catch_up_all(self) -> None:
        withheld = withheld_paths(self._working.ledger)
        for path in sorted(self._paths.keys() - withheld, reverse=True):  # A folder comes after what is in it.
            touched, stamp = self._paths.get(path), stamp_of(self._real.status(path))
            if touched and (touched.unsure or stamp is None or stamp != touched.real_stamp):
                self._catch_up(path, touched)
                touched.real_stamp = stamp

    def tell(self) -> None:
        ledger = self._working.ledger
        if self._marked:
            ledger.tell(
                f"Someone else changed the same lines of {some_of(self._marked)} in the workspace. Your draft now has "
                "both versions between conflict markers. Keep both people's intent, and remove the markers."
            )
        if self._spared:
            ledger.tell(f"Someone else added {some_of(self._spared)} to a folder that you deleted. That stays.")
        if self._given_up:
            told_at = ledger.tell(
                f"Someone else changed {some_of(self._given_up)} in the workspace too, and the two changes can't be "
                f"merged. Your draft now has their version. Any file of yours is in {TMP / self._aside}. "
                "Redo what is still needed, and tell the person."
            )
            ledger.left_out |= dict.fromkeys(self._given_up, told_at)

    def _catch_up(self, path: str, touched: Touched) -> None:
        theirs = self._real.entry(path)
        arrivals = self._hidden_arrivals(path) if is_folder(theirs) and is_folder(touched.base) else []
        if theirs == touched.base and not (touched.unsure or arrivals):
            return
        self.changed = True
        is_removed_cache = self._is_removed_cache(path, touched)
        only_caches_arrived = bool(arrivals) and theirs == touched.base and all(map(is_cache, arrivals))
        if (is_removed_cache or not is_cache(path)) and not only_caches_arrived:
            self._working.thaw()
            self._working.ledger.unasked |= touched.ours != touched.base and not touched.incidental
        gitdir = replaced_gitdir(self._working.ledger, path)
        if gitdir:  # Half of one repository and half of another would be neither.
            self._give_up(gitdir)
        elif is_folder(theirs) and (is_folder(touched.ours) or is_folder(touched.base)):
            self._merge_folder(path, touched, str(theirs))
        elif theirs == touched.ours:
            touched.base, touched.unsure, touched.authors = theirs, False, []
        elif is_removed_cache:  # It goes, whatever a tool has made of it since.
            touched.base, touched.unsure = theirs, False
        elif is_folder(touched.ours) and self._holds_changes(path):
            if theirs is None:
                touched.base, touched.unsure = None, False
                self._working.ledger.unasked = True  # The draft now makes this folder, which its card doesn't show.
            else:
                self._give_up(path)
        elif is_cache(path) or (touched.ours == touched.base and not touched.unsure):
            self._reveal(path)
        elif not self._merge_file(path, touched, theirs):
            self._give_up(path)

    def _is_removed_cache(self, path: str, touched: Touched) -> bool:
        """Whether the path is in a cache that the draft removes, whole or with a folder above it."""
        if touched.ours is not None or not is_cache(path):
            return False
        folder = self._paths.get(os.path.dirname(path))
        return is_whole_cache(path) or (folder is not None and not is_folder(folder.ours))

    def _hidden_arrivals(self, folder: str) -> list[str]:
        """What someone has added to a folder that the draft deleted or replaced."""
        if not any(path in self._paths and self._paths[path].hides for path in (*above(folder), folder)):
            return []
        return [path for path in self._real.children(folder) if path not in self._paths]

    def _merge_folder(self, path: str, touched: Touched, theirs: str) -> None:
        if touched.ours == touched.base:
            nofollow.set_mode(self._working.layer.folder / path, mode_of(theirs))
        touched.base, touched.unsure = theirs, False
        arrivals = self._hidden_arrivals(path)
        was_deleted = not is_folder(touched.ours)
        for arrival in arrivals:
            if was_deleted and is_cache(arrival):  # It goes with its folder.
                self._list_as_deleted(arrival, touched)
                continue
            self._reveal(arrival)
            if was_deleted:
                self._spared.append(arrival)

    def _list_as_deleted(self, top: str, folder: Touched) -> None:
        for path in (top, *self._real.below(top)):
            self._paths[path] = Touched(self._real.entry(path), None, authors=folder.authors)
        self._by_folder.clear()

    def _holds_changes(self, folder: str) -> bool:
        below = (self._paths.get(path) for path in self._working.own_files().below(folder))
        is_new = not is_folder(self._paths[folder].base)
        return is_new or any(touched and touched.ours not in (None, touched.base) for touched in below)

    def _merge_file(self, path: str, touched: Touched, theirs: str | None) -> bool:
        """Whether the two versions could be made one, if need be with conflict markers."""
        ours = touched.ours
        base = touched.base if is_file(touched.base) and not touched.unsure else None
        if not (ours and theirs and is_file(ours) and is_file(theirs)) or is_installed(path):
            return False
        mode = mode_of(theirs if base and mode_of(base) == mode_of(ours) else ours)
        if hash_of(theirs) in (hash_of(ours), base and hash_of(base)):
            nofollow.set_mode(self._working.layer.folder / path, mode)
        elif base and hash_of(ours) == hash_of(base):  # The draft has changed only the mode.
            try:
                with nofollow.reader(self._real.top / path) as file:
                    self._write(path, file, mode)
            except (FileNotFoundError, PermissionError):
                return False
        else:
            our_data, their_data = _read(self._working.layer.folder / path), _read(self._real.top / path)
            base_data = _read(self._working.folder.bases / hash_of(base)) if base else None
            if our_data is None or their_data is None:
                return False
            merged = self._merged(path, base_data, our_data, their_data)
            if merged is None or (not merged.clean and ".git" in path.split("/")):
                return False
            self._write(path, BytesIO(merged.data), mode)
            if not merged.clean:
                touched.conflicted = True
                self._marked.append(path)
        touched.base, touched.unsure = theirs, False
        keep_base(self._working, path)
        return True

    def _merged(self, path: str, base: bytes | None, ours: bytes, theirs: bytes) -> Merged | None:
        carried = upstreams.carried_over(base, ours, theirs) if is_config(self._working, path) else None
        return merge(base or b"", ours, theirs) if carried is None else Merged(carried, clean=True)

    def _write(self, path: str, content: BinaryIO, mode: int) -> None:
        if self._has_processes:
            self._working.layer.overwrite(path, content, mode)
        else:
            self._working.layer.write(path, content, mode)

    def _give_up(self, path: str) -> None:
        """Put the draft's version aside for the agent, and let the workspace's show."""
        self._put_aside(path)
        self._reveal(path)
        self._given_up.append(path)

    def _reveal(self, path: str) -> None:
        for folder in above(path):
            if folder in self._paths and self._paths[folder].ours and not self._working.own_files().is_folder(folder):
                self._put_aside(folder)  # A file of the draft's is in the way.
                self._given_up.append(folder)
        if self._has_processes:
            self._unlink_in_the_mount(path)
        self._working.layer.reveal(path, self._real, self._paths.__contains__)
        self._forget(path)

    def _unlink_in_the_mount(self, path: str) -> None:
        """While a process has a file open, the overlay would go on showing it if it only left the layer."""
        touched = self._paths.get(path)
        if touched and is_file(touched.ours):
            view = self._working.view()
            with contextlib.suppress(OSError), nofollow.parent(view.reach(view.workspace / path)) as folder:
                os.unlink(os.path.basename(path), dir_fd=folder)

    def _forget(self, top: str) -> None:
        """Take a path out of the ledger, with all that is below it."""
        if not self._by_folder:
            for path in self._paths:
                self._by_folder.setdefault(path.rpartition("/")[0], []).append(path)
        waiting = [top]
        while waiting:
            path = waiting.pop()
            waiting += self._by_folder.get(path, ())
            touched = self._paths.pop(path, None)
            if touched and touched.ours != touched.base and is_kept(path, touched):
                self._working.ledger.unasked = True

    def _put_aside(self, top: str) -> None:
        own, scratch = self._working.own_files(), self._working.folder.scratch
        make_private(scratch)
        for path in (top, *own.below(top)):
            entry = own.entry(path)
            if entry and is_file(entry):
                with nofollow.reader(own.top / path) as file:
                    nofollow.write(scratch / self._aside / path, file)


def _place_for_conflicts(scratch: Path) -> Path:
    """A new folder's path in `/tmp`. A command may have given the usual name to a file or a link of its own."""
    files, now = Files(scratch), f"{time.time_ns() // 10**6:x}"
    is_taken = files.status("conflicts") and not files.is_folder("conflicts")
    return Path(f"conflicts-{now}") if is_taken else Path("conflicts", now)


def _read(path: Path) -> bytes | None:
    """None if the file is gone, can't be read, or is too large to merge."""
    try:
        with nofollow.reader(path) as file:
            data = file.read(MAX_FILE + 1)
    except (FileNotFoundError, PermissionError):
        return None
    return data if len(data) <= MAX_FILE else None
