"""One skill or command in the console's editor: its files, and the changes that an owner can make to it."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....core.sandbox.view import real
from ....core.skills.inventory import Entry, Reach, Source, why_read_only
from ....skills import write
from ....skills.find import SKIPPED, files
from ....skills.format import FILE, MAX_BYTES, SkillError
from ...console.editor.bodies import Edit, Version
from ...console.editor.contents import CHANGED
from ...console.editor.editing import FILES_LISTED, Editing, Opened
from ...http.wire import Refusal
from .skill_list import SkillList

_MAX_NAME = 200
"""The most bytes in the path of a new file within its skill."""


@dataclass(frozen=True, slots=True)
class OpenSkill:
    """A skill, which need not exist yet, with one of its files chosen. Every method blocks."""

    skills: SkillList
    entry: Entry
    reach: Reach
    editing: Editing
    other: str
    """The path of one of its other files, within its folder. Empty for the skill's own file."""

    def shown(self) -> dict[str, Any]:
        mask, others = self.editing.mask, self._other_files()
        return self.skills.row(mask, self.entry) | {
            "exists": os.path.lexists(self.entry.file),
            "file": self.opened(),
            "file_name": mask(self.entry.file.name),
            "path": mask(str(self.entry.file.parent / self.other if self.other else self.entry.file)),
            "max_bytes": MAX_BYTES,
            "has_folder": self.entry.has_folder,
            "files": list(others)[:FILES_LISTED],
            "file_count": len(others),
            "can_remove": self.reach.whole is not None,
            "is_link": self.entry.whole.is_symlink(),
            "copy_to": [self.skills.place(source) for source in self.copy_targets()],
            "kept_for": self.skills.app.settings.undo.keep,
        }

    def opened(self) -> Opened:
        try:
            path = self._path()
        except Refusal as refusal:
            return Opened("", unreadable=str(refusal))
        return self.editing.open(path, self._why_read_only(path))

    def save(self, edit: Edit) -> None:
        self.editing.save(self._writable_path(), edit, None if self.other else self._check)

    def remove(self, seen: Version) -> None:
        into = self.skills.inventory.bin_of(self.entry.source)
        if self.other:
            path, named = self._writable_path(), self._other_file()
            self.editing.remove(path, seen, into, real(named.parent) / named.name)
        elif self.reach.whole is None:
            raise Refusal(
                403, self.editing.mask(self.reach.closed or self.reach.read_only or "Its folder is read-only.")
            )
        else:
            self.editing.remove(
                self.reach.whole if self.reach.closed else self.reach.file, seen, into, self.reach.whole
            )

    def copy_targets(self) -> list[Source]:
        """Where a copy would take the place of one that can't be changed. Chats are offered if nothing else will do."""
        if not (self.entry.skill and self.reach.read_only) or self.reach.closed:
            return []
        taken = {other.source.id for other in self.skills.loaded.get(self.entry.name, ())}
        earlier = [source for source in self.skills.sources if source.overrides(self.entry.source)]
        free = [source for source in earlier if not source.place.has_commands and source.id not in taken]
        shared = [source for source in free if not source.instance and self.skills.inventory.takes_new(source)]
        chats = [source for source in free if self.skills.session_of(source)]
        return sorted(shared, key=lambda source: source.agent is not None) or chats

    def copy(self, target: Source) -> Entry:
        """Give the target a copy that keeps the skill's name and meaning."""
        assert self.entry.skill is not None
        made = Entry(target, Path(self.entry.name, FILE))
        reach = self.skills.inventory.reach(made)
        if reach.closed or reach.read_only:
            raise Refusal(403, self.editing.mask(reach.closed or reach.read_only))
        with self.editing.changing(reach.folder):
            if os.path.lexists(made.whole):
                raise Refusal(CHANGED, self.editing.mask(f"{made.whole} exists already, so nothing was copied."))
            write.install(self.entry.skill, reach.folder)
        return made

    def _other_files(self) -> dict[str, str]:
        """Their paths in its folder, by the form in which the page has them."""
        if not self.entry.has_folder or self.reach.closed:
            return {}
        return {self.editing.mask(name): name for name in files(self.reach.folder) if name != FILE}

    def _other_file(self) -> Path:
        """The chosen one of its other files, which may be a link, or new. Raises `Refusal`."""
        if not (name := self._other_files().get(self.other)):
            _check_new_name(self.other)
        return self.reach.folder / (name or self.other)

    def _path(self) -> Path:
        """The real path of the chosen file. Raises `Refusal` unless that lies in the skill's folder."""
        if self.reach.closed:
            raise Refusal(403, self.editing.mask(self.reach.closed))
        if not self.other:
            return self.reach.file
        folder = self.reach.folder
        if not (self.entry.has_folder and self.reach.file.exists()):
            raise Refusal(400, f"Only a skill that has a {FILE} in a folder of its own can have other files.")
        path = real(self._other_file())
        if not path.is_relative_to(folder):
            raise Refusal(403, "That path leads out of the skill's folder through a link.")
        if path == self.reach.file:
            raise Refusal(400, f"That is the skill's {FILE} under another name.")
        if why := self.skills.inventory.library.private.why(path, folder):
            raise Refusal(403, f"The file is not opened here, since {why}.")
        return path

    def _writable_path(self) -> Path:
        path = self._path()
        if why := self._why_read_only(path):
            raise Refusal(403, why)
        return path

    def _why_read_only(self, path: Path) -> str:
        return self.editing.mask(self.reach.read_only) or why_read_only(path)

    def _check(self, text: str) -> None:
        """Raises `SkillError` unless the loader would take the text, under the name that it gives."""
        name, before = self.entry.parsed(text).name, self.entry.skill
        namesakes = (other for other in self.skills.loaded.get(name, ()) if other.id != self.entry.id)
        twin = next((other for other in namesakes if other.source.id == self.entry.source.id), None)
        if twin and not (before and before.declared == name):
            raise SkillError(f"{twin.relative} in the same folder is named {name} already.")


def _check_new_name(name: str) -> None:
    parts = name.split("/")
    is_plain = name.isprintable() and all(part and part[0] != "." and part not in SKIPPED for part in parts)
    if not is_plain or "\\" in name or name.lower() == FILE.lower() or len(name.encode()) > _MAX_NAME:
        raise Refusal(
            400,
            f"A new file needs a path inside the skill, such as references/api.md, of up to {_MAX_NAME} bytes. "
            "No part of it may start with a dot.",
        )
