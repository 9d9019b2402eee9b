"""Brings into a draft what others have changed in the workspace. Nobody's edit is overwritten."""

import time
from pathlib import Path

from ...sandbox import nofollow
from ...sandbox.view import TMP
from ...workspace.merge import merge
from ...workspace.text import MAX_FILE
from ...workspace.undo.trees import is_file, is_folder
from ..folders import make_private
from ..git import catching_up as git_catching_up
from ..git.paths import replaced_gitdir
from ..names import some_of
from .kinds import is_cache, is_installed
from .ledger import OpenWork, Touched
from .noting import keep_base, note
from .pending import withheld_paths
from .reading import above, hash_of, lies_in, mode_of, next_tick, stamp_of
from .working_copy import WorkingCopy


def catch_up(copy: WorkingCopy) -> None:
    """The ledger must be up to date with the layer. What the agent must know of conflicts goes into its news."""
    if copy.ledger.excess:
        return
    for gitdir in list(copy.ledger.repositories):
        restored = git_catching_up.catch_up(copy, gitdir)
        if restored is not None:
            _note_own_changes(copy)
            _take_as_bases(copy, restored)
            copy.thaw()
            copy.save()
    files = _CatchingUp(copy)
    files.catch_up_all()
    if files.changed:
        files.tell()
        _note_own_changes(copy)
        copy.save()


def _note_own_changes(copy: WorkingCopy) -> None:
    copy.mount.refresh()
    note(copy, copy.ledger.open_work or OpenWork(next_tick(), []))


def _take_as_bases(copy: WorkingCopy, restored: list[str]) -> None:
    """These files were put back as the draft's branch has them. That is no edit, and must never be applied as one."""
    for path in restored:
        if touched := copy.ledger.paths.get(path):
            touched.base, touched.real_stamp, touched.unsure, touched.authors = touched.ours, None, False, []


class _CatchingUp:
    """One pass over the plain files that the draft has touched."""

    def __init__(self, copy: WorkingCopy) -> None:
        self._copy, self._paths, self._real = copy, copy.ledger.paths, copy.real_files()
        self.changed = False
        self._marked: list[str] = []
        self._given_up: list[str] = []
        self._aside = Path("conflicts", f"{time.time_ns() // 10**6:x}")

    def catch_up_all(self) -> None:
        withheld = withheld_paths(self._copy.ledger)
        for path in sorted(self._paths.keys() - withheld, reverse=True):  # A folder comes after what is in it.
            touched, stamp = self._paths.get(path), stamp_of(self._real.status(path))
            if touched and (touched.unsure or stamp is None or stamp != touched.real_stamp):
                self._catch_up(path, touched)
                touched.real_stamp = stamp

    def tell(self) -> None:
        ledger = self._copy.ledger
        if self._marked:
            ledger.tell(
                f"Someone else changed the same lines of {some_of(self._marked)} in the workspace. Your draft now has "
                "both versions between conflict markers. Keep both people's intent, and remove the markers."
            )
        if self._given_up:
            ledger.tell(
                f"Someone else changed {some_of(self._given_up)} in the workspace too, and the two changes can't be "
                f"merged. Your draft now has their version. Any file of yours is in {TMP / self._aside}. "
                "Redo what is still needed, and tell the person."
            )

    def _catch_up(self, path: str, touched: Touched) -> None:
        theirs = self._real.entry(path)
        arrivals = self._hidden_arrivals(path) if is_folder(theirs) and is_folder(touched.base) else []
        if theirs == touched.base and not (touched.unsure or arrivals):
            return
        self.changed = True
        if not is_cache(path) and not (arrivals and all(map(is_cache, arrivals))):
            self._copy.thaw()
        gitdir = replaced_gitdir(self._copy.ledger, path)
        if gitdir:  # Half of one repository and half of another would be neither.
            self._give_up(gitdir)
        elif is_folder(theirs) and (is_folder(touched.ours) or is_folder(touched.base)):
            self._merge_folder(path, touched, str(theirs))
        elif theirs == touched.ours:
            touched.base, touched.unsure, touched.authors = theirs, False, []
        elif is_folder(touched.ours) and self._holds_changes(path):
            if theirs is None:
                touched.base = None
            else:
                self._give_up(path)
        elif is_cache(path) or (touched.ours == touched.base and not touched.unsure):
            self._reveal(path)
        elif not self._merge_file(path, touched, theirs):
            self._give_up(path)

    def _hidden_arrivals(self, folder: str) -> list[str]:
        """What someone has added to a folder that the draft deleted or replaced."""
        if not any(path in self._paths and self._paths[path].hides for path in (*above(folder), folder)):
            return []
        return [path for path in self._real.children(folder) if path not in self._paths]

    def _merge_folder(self, path: str, touched: Touched, theirs: str) -> None:
        if touched.ours == touched.base:
            nofollow.set_mode(self._copy.layer.folder / path, mode_of(theirs))
        touched.base, touched.unsure = theirs, False
        arrivals = self._hidden_arrivals(path)
        was_deleted = not is_folder(touched.ours)
        for arrival in arrivals:
            if was_deleted and is_cache(arrival):  # It goes with its folder.
                self._list_as_deleted(arrival, touched)
                continue
            self._reveal(arrival)
            if was_deleted:
                self._given_up.append(arrival)

    def _list_as_deleted(self, top: str, folder: Touched) -> None:
        for path in (top, *self._real.below(top)):
            self._paths[path] = Touched(self._real.entry(path), None, authors=folder.authors)

    def _holds_changes(self, folder: str) -> bool:
        below = (self._paths.get(path) for path in self._copy.own_files().below(folder))
        return any(touched and touched.ours not in (None, touched.base) for touched in below) or (
            self._paths[folder].base is None
        )

    def _merge_file(self, path: str, touched: Touched, theirs: str | None) -> bool:
        """Whether the two versions could be made one, if need be with conflict markers."""
        ours, base = touched.ours, None if touched.unsure or not is_file(touched.base) else touched.base
        if not (ours and theirs and is_file(ours) and is_file(theirs)) or is_installed(path):
            return False
        mode = mode_of(theirs if base and mode_of(base) == mode_of(ours) else ours)
        if hash_of(theirs) in (hash_of(ours), base and hash_of(base)):
            nofollow.set_mode(self._copy.layer.folder / path, mode)
        else:
            our_data, their_data = _read(self._copy.layer.folder / path), _read(self._real.top / path)
            base_data = _read(self._copy.folder.bases / hash_of(base)) if base else None
            if our_data is None or their_data is None:
                return False
            merged = merge(base_data or b"", our_data, their_data)
            if merged is None or (not merged.clean and ".git" in path.split("/")):
                return False
            self._copy.layer.write(path, merged.data, mode)
            if not merged.clean:
                touched.conflicted = True
                self._marked.append(path)
        touched.base, touched.unsure = theirs, False
        keep_base(self._copy, path)
        return True

    def _give_up(self, path: str) -> None:
        """Put the draft's version aside for the agent, and let the workspace's show."""
        self._put_aside(path)
        self._reveal(path)
        self._given_up.append(path)

    def _reveal(self, path: str) -> None:
        for folder in above(path):
            if folder in self._paths and self._paths[folder].ours and not self._copy.own_files().is_folder(folder):
                self._put_aside(folder)  # A file of the draft's is in the way.
                self._given_up.append(folder)
        self._copy.layer.reveal(path, self._real, self._paths.__contains__)
        touched = self._paths.pop(path, None)
        if touched and (is_folder(touched.base) or is_folder(touched.ours)):
            for below in [below for below in self._paths if lies_in(below, path)]:
                del self._paths[below]
        self._copy.ledger.unasked |= touched is not None and touched.ours != touched.base and not is_cache(path)

    def _put_aside(self, top: str) -> None:
        own, scratch = self._copy.own_files(), self._copy.folder.scratch
        make_private(scratch)
        for path in (top, *own.below(top)):
            entry = own.entry(path)
            if entry and is_file(entry):
                with nofollow.reader(own.top / path) as file:
                    nofollow.write(scratch / self._aside / path, file)


def _read(path: Path) -> bytes | None:
    """None if the file is gone, or too large to merge."""
    try:
        with nofollow.reader(path) as file:
            data = file.read(MAX_FILE + 1)
    except FileNotFoundError:
        return None
    return data if len(data) <= MAX_FILE else None
