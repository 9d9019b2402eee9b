"""One notebook in the console's editor: its files, and the changes that an owner can make to it."""

import asyncio
import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ....core.contracts.people import Person
from ....core.contracts.tools import ToolError
from ....core.memory.authors import sign, signatures, unsign
from ....core.memory.notes import combined
from ....core.sandbox.private import links_to
from ....core.sandbox.view import real
from ....core.skills.inventory import why_read_only
from ....core.workspace.removed import Removed
from ....skills.format import MAX_BYTES, SkillError, read_text
from ...console.editor.bodies import Edit, Version
from ...console.editor.editing import FILES_LISTED, Editing, Opened
from ...daemon.app import App
from ...http.wire import Refusal
from .notebooks import Notebook

_LINES_SIGNED = 500
"""Of one save, so many new lines get its author."""


@dataclass(frozen=True, slots=True)
class OpenNotebook:
    """A notebook with one of its files chosen. Its plain methods block."""

    app: App
    book: Notebook
    editing: Editing
    imported: str
    """The name of an imported file. Empty for the notes themselves."""

    def path(self) -> Path:
        if self.imported:
            if not (path := self.book.imported().get(self.imported)):
                raise Refusal(404, "There is no such file among the imported notes.")
            return path
        path = self._unfollowed()
        found = real(path)
        if any(map(self.app.sandbox.private.is_in_a_workspace, links_to(path))):
            raise Refusal(403, f"{path.name} leads through a link in a workspace, so it is not opened here.")
        return found

    def _unfollowed(self) -> Path:
        return real(self.book.notes.path.parent) / self.book.notes.path.name

    def opened(self) -> Opened:
        try:
            path = self.path()
        except Refusal as refusal:
            return Opened("", unreadable=str(refusal))
        return self.editing.open(path, why_read_only(path))

    def shown(self) -> dict[str, Any]:
        imported, agent = self.book.imported(), self.app.engine.agents.get(self.book.agent)
        return self.book.row() | {
            "file": self.opened(),
            "file_name": self.book.notes.path.name,
            "path": self.editing.mask(str(imported.get(self.imported, self.book.notes.path))),
            "max_bytes": MAX_BYTES,
            "is_known": self.book.is_known,
            "is_unused": not self.book.is_personal and not (agent and agent.memory),
            "files": list(map(self.editing.mask, list(imported)[:FILES_LISTED])),
            "file_count": len(imported),
            "removed": [
                {"id": one.id, "name": self.editing.mask(one.origin.name), "at": one.at} for one in self.book.bin.held()
            ],
            "kept_for": self.app.settings.undo.keep,
        }

    async def authors(self, opened: Opened) -> list[dict[str, Any]]:
        """Who had each note saved, where that is known."""
        if self.imported or not self.book.instance:
            return []
        notes = await asyncio.to_thread(self._as_shown, opened)
        signed = await signatures(self.app.store, self.book.instance, notes)
        names = await self.app.names.of_people(author for author, _ in signed.values())
        return [
            {"note": notes[line].removeprefix("- "), "id": author, "name": names[author], "at": at}
            for line, (author, at) in signed.items()
        ]

    def _as_shown(self, opened: Opened) -> dict[str, str]:
        """By each line of the notes, its masked form. One that is part of a secret of several lines is left out."""
        lines, shown = (self.book.text() or "").splitlines(), set(opened.text.strip().splitlines())
        return {
            line: masked for line in lines if (masked := line if line in shown else self.editing.mask(line)) in shown
        }

    async def save(self, edit: Edit, person: Person) -> None:
        old, new = await asyncio.to_thread(self._save, edit)
        if self.imported or not (instance := self.book.instance):
            return
        gone = await signatures(self.app.store, instance, old.keys() - new.keys())
        added = [line for line in new if line.strip() and line not in old][:_LINES_SIGNED]
        ops = [*(unsign(instance, line) for line in gone), *(sign(instance, line, person) for line in added)]
        await self.app.engine.commit(ops)

    def _save(self, edit: Edit) -> tuple[dict[str, None], dict[str, None]]:
        """Returns the lines from before and after, in order."""
        path = self.path()
        if why := why_read_only(path):
            raise Refusal(403, why)
        if not edit.text.strip():
            raise Refusal(400, "The text is empty. To do without these notes, remove the file.")
        old, new = self.editing.save(path, edit)
        return dict.fromkeys(old.strip().splitlines()), dict.fromkeys(new.strip().splitlines())

    def remove(self, seen: Version) -> None:
        self.editing.remove(self.path(), seen, self.book.bin, None if self.imported else self._unfollowed())

    def put_back(self, removed: Removed) -> None:
        """Notes that the agent has saved since stay, after those that come back."""
        try:
            if removed.origin != self._unfollowed() or not os.path.lexists(removed.origin):
                return self.editing.put_back(removed)
            lines = read_text(removed.path).strip().splitlines()
            replace(self.book.notes, cap=MAX_BYTES).change(partial(combined, [], lines))
        except (SkillError, ToolError) as error:
            raise Refusal(400, self.editing.mask(str(error))) from None
        self.editing.erase(removed)
