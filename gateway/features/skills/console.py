"""The routes behind the console's page of skills."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

from aiohttp import web
from pydantic import Field

from ....core.contracts.people import Person
from ....core.skills.inventory import Inventory
from ....core.skills.library import Library
from ....core.workspace.merge import merge
from ....core.workspace.removed import Removed
from ...console.editor.bodies import Edit, RemovedId, Version, comparing, read_texts
from ...console.editor.editing import Editing
from ...console.editor.instances import known_instances
from ...console.guard import ConsoleGuard
from ...console.replies import PAGE, page_start, parameter, reply
from ...daemon.app import App
from ...http.wire import Body, Refusal, read_body
from .open_skill import OpenSkill
from .skill_list import SkillList


class _Copy(Body):
    to: str = Field(max_length=1000)


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    inventory = Inventory(Library(app.home, app.engine.agents))
    lock = inventory.library.lock

    async def look() -> SkillList:
        return await asyncio.to_thread(SkillList.read, app, inventory, await known_instances(app))

    async def with_names(answer: dict[str, Any]) -> web.Response:
        return reply(answer | {"chats": await app.names.of_instances(_chats_in(answer))})

    async def page(request: web.Request, person: Person) -> web.Response:
        skills, mask = await look(), (await Editing.of(app, lock)).mask
        text, agent, origin = (parameter(request, name) for name in ("q", "agent", "from"))
        chats: set[str] = set()
        if text:
            learners = {skills.chat_of(entry.source) for entry in skills.entries} - {""}
            chats = await app.names.instances_matching(learners, text)
        found = await asyncio.to_thread(skills.matching, mask, text, chats, agent, origin)
        start = page_start(request, len(found))
        answer = await asyncio.to_thread(skills.page, mask, found[start : start + PAGE])
        return await with_names(answer | {"start": start, "page": PAGE, "count": len(found)})

    async def chosen(request: web.Request) -> OpenSkill:
        skills = await look()
        entry = await asyncio.to_thread(inventory.entry, skills.sources, request.query.get("id", ""))
        if entry is None:
            raise Refusal(404, "There is no such skill, and no new one can have that name there.")
        editing = await Editing.of(app, lock, skills.session_of(entry.source))
        reach = await asyncio.to_thread(inventory.reach, entry)
        return OpenSkill(skills, entry, reach, editing, request.query.get("file", ""))

    async def open_file(request: web.Request, person: Person) -> web.Response:
        return await with_names(await asyncio.to_thread((await chosen(request)).shown))

    async def save(request: web.Request, person: Person) -> web.Response:
        edit, one = await read_texts(request, Edit), await chosen(request)
        await one.editing.change(one.skills.readers(one.entry.source), partial(asyncio.to_thread, one.save, edit))
        return reply({"file": await asyncio.to_thread(one.opened)})

    async def remove(request: web.Request, person: Person) -> web.Response:
        seen, one = await read_body(request, Version), await chosen(request)
        await one.editing.change(one.skills.readers(one.entry.source), partial(asyncio.to_thread, one.remove, seen))
        return reply({"answer": "Removed."})

    async def copy(request: web.Request, person: Person) -> web.Response:
        wanted, one = await read_body(request, _Copy), await chosen(request)
        targets = await asyncio.to_thread(one.copy_targets)
        if not (target := next((source for source in targets if source.id == wanted.to), None)):
            raise Refusal(400, "A copy there would not take this skill's place.")
        made = await one.editing.change(one.skills.readers(target), partial(asyncio.to_thread, one.copy, target))
        return reply({"id": made.id, "answer": "Copied. This is the copy."})

    async def kept(request: web.Request) -> tuple[Editing, Removed]:
        wanted, held = await read_body(request, RemovedId), await asyncio.to_thread(inventory.removed)
        return await Editing.of(app, lock), wanted.among(held)

    async def put_back(request: web.Request, person: Person) -> web.Response:
        editing, removed = await kept(request)
        await editing.change(app.engine.agents, partial(asyncio.to_thread, editing.put_back, removed))
        return reply({"answer": "Put back."})

    async def erase(request: web.Request, person: Person) -> web.Response:
        editing, removed = await kept(request)
        await asyncio.to_thread(editing.erase, removed)
        return reply({"answer": "Erased."})

    return [
        guard.owners("GET", "skills", page),
        guard.owners("GET", "skills/file", open_file),
        guard.owners("POST", "skills/save", save),
        guard.owners("POST", "skills/remove", remove),
        guard.owners("POST", "skills/copy", copy),
        guard.owners("POST", "skills/put-back", put_back),
        guard.owners("POST", "skills/erase", erase),
        guard.owners("POST", "skills/compare", comparing(_combine)),
    ]


def _chats_in(answer: object) -> Iterator[str]:
    """The chat of each place that an answer names, however deep in it."""
    if isinstance(answer, dict):
        yield from [answer["chat"]] if answer.get("chat") else _chats_in(list(answer.values()))
    elif isinstance(answer, list):
        for part in answer:
            yield from _chats_in(part)


def _combine(opened: str, edited: str, now: str) -> str | None:
    merged = merge(opened.encode(), edited.encode(), now.encode())
    return merged.data.decode() if merged and merged.clean else None
