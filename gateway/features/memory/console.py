"""The routes behind the console's page of memory."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from ....core.contracts.people import Person
from ....core.memory.folders import notes_lock
from ....core.memory.notes import combined
from ...console.editor.bodies import Edit, RemovedId, Version, comparing, read_texts
from ...console.editor.editing import Editing
from ...console.guard import ConsoleGuard
from ...console.replies import PAGE, page_start, parameter, reply
from ...daemon.app import App
from ...http.wire import Refusal, read_body
from .notebooks import Notebook, notebooks
from .open_notebook import OpenNotebook

_Handler = Callable[[web.Request, Person, OpenNotebook], Awaitable[web.Response]]


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    async def owners(books: list[Notebook]) -> dict[str, dict[str, str]]:
        """By the `whose` of each, the id and the name of its person or instance."""
        names = await app.names.of_instances({book.whose for book in books if not book.is_personal})
        names |= await app.names.of_people(book.whose for book in books if book.is_personal)
        return {whose: {"id": whose, "name": name or whose} for whose, name in names.items()}

    async def page(request: web.Request, person: Person) -> web.Response:
        text, wants_blank = parameter(request, "q"), parameter(request, "show") == "blank"
        known = await notebooks(app)
        found = await asyncio.to_thread(_in_order, known, wants_blank)
        editing = await Editing.of(app, notes_lock(app.home))
        if text:
            named = await app.names.instances_matching({book.whose for book in found if not book.is_personal}, text)
            named |= await app.names.people_matching(text)
            found = await asyncio.to_thread(_matching, found, named, text, editing)
        start = page_start(request, len(found))
        shown = found[start : start + PAGE]
        by_id = await owners(shown)
        rows = await asyncio.to_thread(lambda: [book.row() | {"owner": by_id[book.whose]} for book in shown])
        return reply({"rows": rows, "start": start, "page": PAGE, "count": len(found)})

    def on_notebook(handler: _Handler) -> Callable[[web.Request, Person], Awaitable[web.Response]]:
        async def found(request: web.Request, person: Person) -> web.Response:
            known = await notebooks(app)
            if not (book := known.get(request.query.get("id", ""))):
                raise Refusal(404, "There is no such chat or person.")
            editing = await Editing.of(app, notes_lock(app.home), book.session)
            return await handler(request, person, OpenNotebook(app, book, editing, request.query.get("file", "")))

        return found

    async def open_file(request: web.Request, person: Person, one: OpenNotebook) -> web.Response:
        shown, owner = await asyncio.to_thread(one.shown), (await owners([one.book]))[one.book.whose]
        return reply(shown | {"owner": owner, "authors": await one.authors(shown["file"])})

    async def save(request: web.Request, person: Person, one: OpenNotebook) -> web.Response:
        edit = await read_texts(request, Edit)
        await one.editing.change(one.book.notes.readers, partial(one.save, edit, person))
        return reply({"file": await asyncio.to_thread(one.opened)})

    async def remove(request: web.Request, person: Person, one: OpenNotebook) -> web.Response:
        removing = partial(asyncio.to_thread, one.remove, await read_body(request, Version))
        await one.editing.change(one.book.notes.readers, removing)
        return reply({"answer": "Removed."})

    async def put_back(request: web.Request, person: Person, one: OpenNotebook) -> web.Response:
        removed = (await read_body(request, RemovedId)).among(await asyncio.to_thread(one.book.bin.held))
        await one.editing.change(one.book.notes.readers, partial(asyncio.to_thread, one.put_back, removed))
        return reply({"answer": "Put back."})

    async def erase(request: web.Request, person: Person, one: OpenNotebook) -> web.Response:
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


def _in_order(known: dict[str, Notebook], wants_blank: bool) -> list[Notebook]:
    """Those that have any file, the latest change first, or else those that have none."""
    chosen = [book for book in known.values() if book.is_blank() == wants_blank]
    return sorted(chosen, key=lambda book: (-book.changed(), book.id))


def _matching(books: list[Notebook], named: set[str], text: str, editing: Editing) -> list[Notebook]:
    """By their owner's name or id, or by their notes."""

    def holds_it(book: Notebook) -> bool:
        return text.casefold() in editing.mask(f"{book.whose}\n{book.text() or ''}").casefold()

    return [book for book in books if book.whose in named or holds_it(book)]


def _combine(opened: str, edited: str, now: str) -> str:
    return "".join(f"{line}\n" for line in combined(opened.splitlines(), edited.splitlines(), now.splitlines()))
