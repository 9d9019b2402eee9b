"""What the console's editor posts, and the route that compares the versions of a text."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from aiohttp import web
from pydantic import Field

from ....core.contracts.people import Person
from ....core.workspace.diff import hunks
from ....core.workspace.removed import Removed
from ....skills.format import MAX_BYTES
from ...http.wire import Body, Refusal, read_body
from ..guard import OwnerHandler
from ..replies import reply

B = TypeVar("B", bound=Body)

_MAX_BODY = 10 * MAX_BYTES
"""Room for three versions of a file, as JSON spells them."""


class Version(Body):
    """The version of a file that the person has seen. That of a file which isn't there is empty."""

    version: str = Field(max_length=64)


class Edit(Version):
    """A file's new text."""

    text: str
    as_utf8: bool = False


class RemovedId(Body):
    """Names something in a bin."""

    id: str = Field(max_length=64)

    def among(self, held: list[Removed]) -> Removed:
        if not (found := next((one for one in held if one.id == self.id), None)):
            raise Refusal(404, "That is no longer kept.")
        return found


class _Versions(Body):
    opened: str
    edited: str
    now: str


async def read_texts(request: web.Request, shape: type[B]) -> B:
    """A body that holds whole files."""
    try:
        return await read_body(request.clone(client_max_size=_MAX_BODY), shape)
    except web.HTTPRequestEntityTooLarge:
        raise Refusal(413, f"The text is over the limit of {MAX_BYTES:,} bytes.") from None


def comparing(combine: Callable[[str, str, str], str | None]) -> OwnerHandler:
    """The route that says what others changed while a file was being edited, and joins both changes if it can.

    `combine` gets the text as it was opened, as it was edited, and as it is now.
    """

    def compared(texts: _Versions) -> dict[str, str | None]:
        return {"diff": hunks(texts.opened, texts.now), "combined": combine(texts.opened, texts.edited, texts.now)}

    async def compare(request: web.Request, person: Person) -> web.Response:
        return reply(await asyncio.to_thread(compared, await read_texts(request, _Versions)))

    return compare
