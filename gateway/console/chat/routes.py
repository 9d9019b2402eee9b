"""The routes behind the chat page."""

import asyncio
import contextlib
import json
import re
from dataclasses import replace
from urllib.parse import quote

from aiohttp import web
from pydantic import Base64Bytes, Field

from ....channels.web.adapter import PageFile, Web, chat_of
from ....core.contracts.inbox import Stop
from ....core.contracts.outgoing import MAX_BUTTON_DATA
from ....core.contracts.people import Address, Person
from ....core.contracts.store import Ingest, StoreError
from ...daemon.app import App
from ...http.wire import Body, Refusal, read_body
from ...inbound.addressed import MAX_TEXT
from ..guard import HEADERS, ConsoleGuard, browsers_zone
from ..replies import number, parameter, plain, reply
from .conversations import MAX_NAME, Conversations
from .deleting import delete, plan_deletion
from .stream import answering, frames, page_of
from .transcript import StoredTranscript

MAX_FILES = 10
_MAX_BODY = Web.limits.file_in * 4 // 3 + MAX_TEXT * 8
_ID = r"^[0-9a-f]{1,40}$"


class _File(Body):
    name: str = Field(max_length=255)
    type: str = Field(default="", max_length=255)
    data: Base64Bytes


class _Written(Body):
    key: str = Field(pattern=_ID)
    text: str = Field(default="", max_length=MAX_TEXT)
    files: list[_File] = Field(default=[], max_length=MAX_FILES)
    reply_to: str = Field(default="", max_length=40)


class _Pressed(Body):
    message: str = Field(max_length=40)
    data: str = Field(max_length=MAX_BUTTON_DATA)


class _Read(Body):
    message: str = Field(max_length=40)


class _Named(Body):
    name: str = Field(max_length=MAX_NAME)


class _Agreed(Body):
    """What the person was told would be lost with the conversation."""

    has_work: bool = False
    has_draft: bool = False


def routes(app: App, guard: ConsoleGuard) -> list[web.RouteDef]:
    transcript, conversations = StoredTranscript(app), Conversations(app)
    (channel,) = (channel for channel in app.channels if isinstance(channel, Web))

    async def write(request: web.Request, person: Person) -> web.Response:
        try:
            body = await read_body(request.clone(client_max_size=_MAX_BODY), _Written)
        except web.HTTPRequestEntityTooLarge:
            raise Refusal(413, f"A message's files may add up to {Web.limits.file_in // 1_000_000} MB.") from None
        if not (body.text.strip() or body.files):
            raise Refusal(400, "The message is empty.")
        uploads = [PageFile(file.name, file.type, file.data) for file in body.files]
        sender, address = as_sender(request, person), _address(request, person)
        # A page that closes mid-commit must not leave a stored message unwoken.
        await asyncio.shield(channel.write(sender, address, body.key, body.text, uploads, body.reply_to))
        return reply({})

    async def press(request: web.Request, person: Person) -> web.Response:
        body = await read_body(request, _Pressed)
        sender, address = as_sender(request, person), _address(request, person)
        answer = await asyncio.shield(channel.press(sender, address, body.message, body.data))
        return reply({"answer": answer})

    async def stop(request: web.Request, person: Person) -> web.Response:
        """Unlike `/stop`, it ends only the answer that is being written."""
        turns = await answering(app, _address(request, person))
        await app.engine.commit(
            [Ingest(session, Stop(person, only_turn=turn.id, answer="Stopped.")) for session, turn in turns.items()]
        )
        return reply({"was_working": bool(turns)})

    async def mark_read(request: web.Request, person: Person) -> web.Response:
        await transcript.mark_read(_address(request, person), (await read_body(request, _Read)).message)
        return reply({})

    async def earlier(request: web.Request, person: Person) -> web.Response:
        return reply(page_of(await transcript.page(_address(request, person), number(request, "before"))))

    async def threads(request: web.Request, person: Person) -> web.Response:
        """Also gives the title of the conversation that `thread` names, which may be on another page of the list."""
        address, before, text = _address(request, person), number(request, "before"), parameter(request, "q")
        if text:
            found = await conversations.search(address, text, before)
        else:
            found = await conversations.page(address, before)
        title = await conversations.title(address)
        return reply({"threads": found.threads, "more": found.older is not None, "older": found.older, "title": title})

    async def rename(request: web.Request, person: Person) -> web.Response:
        if not await conversations.rename(_address(request, person), (await read_body(request, _Named)).name):
            raise Refusal(404, "There is no such conversation.")
        return reply({})

    async def about_deletion(request: web.Request, person: Person) -> web.Response:
        deletion = await plan_deletion(app, _address(request, person))
        return reply({"has_work": bool(deletion.at_work), "has_draft": deletion.has_draft, "jobs": deletion.jobs})

    async def delete_conversation(request: web.Request, person: Person) -> web.Response:
        agreed = await read_body(request, _Agreed)
        deletion = await plan_deletion(app, _address(request, person))
        if deletion.at_work and not agreed.has_work:
            raise Refusal(409, "It now has work under way, so nothing was deleted.")
        if deletion.has_draft and not agreed.has_draft:
            raise Refusal(409, "It now has a draft that is not applied, so nothing was deleted.")
        try:
            await asyncio.shield(delete(app, deletion, person))
        except OSError as error:
            raise Refusal(500, f"Its draft could not be removed: {error}") from None
        return reply({})

    async def download(request: web.Request, person: Person) -> web.Response:
        """Its type is one that browsers only save, so that no file can run as a page."""
        address, message_id = _address(request, person), request.match_info["id"]
        message, place = await transcript.get(address, message_id), int(number(request, "number") or 0)
        data = await transcript.file(address, message_id, place) if message and place < len(message.files) else None
        if message is None or data is None:
            raise Refusal(404, "There is no such file.")
        disposition = f"attachment; filename*=UTF-8''{quote(message.files[place].name, safe='')}"
        return web.Response(body=data, headers={"Content-Disposition": disposition})

    async def events(request: web.Request, person: Person) -> web.StreamResponse:
        address = _address(request, person)
        response = web.StreamResponse(
            headers=HEADERS | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        )
        await response.prepare(request)
        with contextlib.suppress(ConnectionError, StoreError):  # The page connects again.
            async with contextlib.aclosing(frames(app, address)) as stream:
                async for frame in stream:
                    if not await guard.person(request):
                        break
                    await response.write(f"data: {json.dumps(plain(frame))}\n\n".encode())
        return response

    return [
        guard.owners("GET", "chat/events", events),
        guard.owners("GET", "chat/threads", threads),
        guard.owners("GET", "chat/messages", earlier),
        guard.owners("POST", "chat/messages", write),
        guard.owners("POST", "chat/clicks", press),
        guard.owners("POST", "chat/stop", stop),
        guard.owners("POST", "chat/read", mark_read),
        guard.owners("POST", "chat/name", rename),
        guard.owners("GET", "chat/deletion", about_deletion),
        guard.owners("POST", "chat/deletion", delete_conversation),
        guard.owners("GET", "chat/files/{id}", download),
    ]


def as_sender(request: web.Request, person: Person) -> Person:
    """The person as a platform gives them: with the zone that it tells, and not one that they chose."""
    return replace(person, zone=browsers_zone(request))


def _address(request: web.Request, person: Person) -> Address:
    thread = request.query.get("thread", "")
    if thread and not re.fullmatch(_ID, thread):
        raise Refusal(400, "There is no such conversation.")
    return chat_of(person, thread)
