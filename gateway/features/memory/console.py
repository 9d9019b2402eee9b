"""The routes behind the console's page of memory."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from ....core.contracts.people import Person
from ....core.contracts.tools import ToolError
from ....core.memory.authors import sign, signatures, unsign
from ....core.memory.folders import notes_lock
from ....core.memory.notes import combined
from ....core.sandbox.private import links_to
from ....core.sandbox.view import real
from ....core.skills.inventory import why_read_only
from ....core.workspace.removed import Removed
from ....skills.format import MAX_BYTES, SkillError, read_text
from ...console.editing import Edit, Editing, Opened, RemovedId, Version, comparing, read_texts
from ...console.guard import ConsoleGuard
from ...console.instances import Instances
from ...console.replies import PAGE, number, reply
from ...daemon.app import App
from ...http.wire import Refusal, read_body
from .notebooks import Notebook, notebooks

_FILES_LISTED = 1000
_LINES_SIGNED = 500
"""Of one save, so many new lines get its author."""

_Handler = Callable[[web.Request, Person, "_OpenNotebook"], Awaitable[web.Response]]


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    instances = Instances(app)

    async def page(request: web.Request, person: Person) -> web.Response:
        text, wants_blank = request.query.get("q", "").strip(), request.query.get("show") == "blank"
        known = await notebooks(app, await instances.sessions())
        found = await asyncio.to_thread(_in_order, known, wants_blank)
        editing = await Editing.of(app, notes_lock(app.home))
        if text:
            named = await instances.matching({book.owner_id for book in found}, text)
            found = await asyncio.to_thread(_matching, found, named, text, editing)
        start = min(int(number(request, "start") or 0), max(len(found) - 1, 0) // PAGE * PAGE)
        shown = found[start : start + PAGE]
        names = await instances.names({book.owner_id for book in shown})
        rows = await asyncio.to_thread(lambda: [_row(book, names[book.owner_id]) for book in shown])
        return reply({"rows": rows, "start": start, "page": PAGE, "count": len(found)})

    def on_notebook(handler: _Handler) -> Callable[[web.Request, Person], Awaitable[web.Response]]:
        async def found(request: web.Request, person: Person) -> web.Response:
            known = await notebooks(app, await instances.sessions())
            if not (book := known.get(request.query.get("id", ""))):
                raise Refusal(404, "There is no such chat or person.")
            editing = await Editing.of(app, notes_lock(app.home), book.session)
            return await handler(request, person, _OpenNotebook(app, book, editing, request.query.get("file", "")))

        return found

    async def open_file(request: web.Request, person: Person, one: _OpenNotebook) -> web.Response:
        name = (await instances.names([one.book.owner_id]))[one.book.owner_id]
        shown = await asyncio.to_thread(one.shown, name)
        return reply(shown | {"authors": await one.authors(shown["file"])})

    async def save(request: web.Request, person: Person, one: _OpenNotebook) -> web.Response:
        edit = await read_texts(request, Edit)
        await one.editing.change(one.book.notes.readers, partial(one.save, edit, person))
        return reply({"file": await asyncio.to_thread(one.opened)})

    async def remove(request: web.Request, person: Person, one: _OpenNotebook) -> web.Response:
        removing = partial(asyncio.to_thread, one.remove, await read_body(request, Version))
        await one.editing.change(one.book.notes.readers, removing)
        return reply({"answer": "Removed."})

    async def put_back(request: web.Request, person: Person, one: _OpenNotebook) -> web.Response:
        removed = (await read_body(request, RemovedId)).among(await asyncio.to_thread(one.book.bin.held))
        await one.editing.change(one.book.notes.readers, partial(asyncio.to_thread, one.put_back, removed))
        return reply({"answer": "Put back."})

    async def erase(request: web.Request, person: Person, one: _OpenNotebook) -> web.Response:
        removed = (await read_body(request, RemovedId)).among(await asyncio.to_thread(one.book.bin.held))
        await asyncio.to_thread(one.editing.erase, removed)
        return reply({"answer": "Erased."})

    return [
        guard.owners("GET", "memory", page),
        guard.owners("GET", "memory/file", on_notebook(open_file)),
        guard.owners("POST", "memory/save", on_notebook(save)),
        guard.owners("POST", "memory/remove", on_notebook(remove)),
        guard.owners("POST", "memory/put-back", on_notebook(put_back)),
        guard.owners("POST", "memory/erase", on_notebook(erase)),
        guard.owners("POST", "memory/compare", comparing(_combine)),
    ]


@dataclass(frozen=True, slots=True)
class _OpenNotebook:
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

    def shown(self, name: str) -> dict[str, Any]:
        imported, agent = list(self.book.imported()), self.app.engine.agents.get(self.book.agent)
        return _row(self.book, name) | {
            "file": self.opened(),
            "file_name": self.book.notes.path.name,
            "path": self.editing.mask(str(self.book.imported().get(self.imported, self.book.notes.path))),
            "max_bytes": MAX_BYTES,
            "is_known": self.book.is_known,
            "is_unused": not self.book.is_personal and not (agent and agent.memory),
            "files": list(map(self.editing.mask, imported[:_FILES_LISTED])),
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
        names = await self.app.people.names(author for author, _ in signed.values())
        return [
            {"note": notes[line].removeprefix("- "), "id": author, "name": names[author], "at": at}
            for line, (author, at) in signed.items()
        ]

    def _as_shown(self, opened: Opened) -> dict[str, str]:
        """By each line of the notes, its masked form. One that is part of a secret of several lines is left out."""
        lines, shown = (_text_or_none(self.book.notes.path) or "").splitlines(), set(opened.text.strip().splitlines())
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


def _in_order(known: dict[str, Notebook], wants_blank: bool) -> list[Notebook]:
    """Those that have any file, the latest change first, or else those that have none."""
    chosen = [book for book in known.values() if book.is_blank() == wants_blank]
    return sorted(chosen, key=lambda book: (-_changed(book), book.id))


def _changed(book: Notebook) -> float:
    with contextlib.suppress(OSError):
        return book.notes.path.stat().st_mtime
    return 0.0


def _matching(books: list[Notebook], named: set[str], text: str, editing: Editing) -> list[Notebook]:
    """By their owner, their agent or their notes."""

    def holds_it(book: Notebook) -> bool:
        return text.casefold() in editing.mask(f"{book.agent}\n{_text_or_none(book.notes.path) or ''}").casefold()

    return [book for book in books if book.owner_id in named or holds_it(book)]


def _text_or_none(path: Path) -> str | None:
    """None if it can't be read."""
    try:
        return read_text(path).strip() if os.path.lexists(path) else ""
    except SkillError:
        return None


def _row(book: Notebook, name: str) -> dict[str, Any]:
    text = _text_or_none(book.notes.path)
    return {
        "id": book.id,
        "owner": {"id": book.owner_id, "name": name},
        "is_personal": book.is_personal,
        "agent": book.agent,
        "size": None if text is None else len(text),
        "cap": book.notes.cap,
        "changed": _changed(book),
        "imported": len(book.imported()),
        "has_removed": bool(book.bin.held()),
    }


def _combine(opened: str, edited: str, now: str) -> str:
    return "".join(f"{line}\n" for line in combined(opened.splitlines(), edited.splitlines(), now.splitlines()))
