"""Gives a tool a document's text and its pages or pasted pictures to look at."""

import asyncio
import hashlib

from ...contracts.tools import Context, Output, ToolError
from ...limits.parsers import Parsers
from ...pictures.kept import Pictures
from ..text import Text
from .document import Document
from .excerpt import Wanted, excerpt
from .formats import is_html_workbook
from .parsers import entry
from .recent import Recent

_ROOM = 30_000_000
"""The characters of parsed documents that are held, so that paging and searching don't parse them again."""
_OVERHEAD = 300
"""About what a part takes beside its text."""


class Documents:
    """Reads documents and pictures from their bytes, wherever those came from."""

    def __init__(self, parsers: Parsers, pictures: Pictures) -> None:
        self._parsers, self._pictures = parsers, pictures
        self._parsed = Recent[Document](_ROOM)

    async def parse(self, name: str, data: bytes) -> Document:
        """Its secrets are not masked yet. Raises `ToolError`."""
        key = await asyncio.to_thread(lambda: hashlib.sha256(data).digest())
        if (document := self._parsed.get(key)) is None:
            if is_html_workbook(name, data):
                data = await asyncio.to_thread(lambda: Text.decode(name, data).plain.encode())
            document = await self._parsers.run(name, entry.parse, name, data)
            self._parsed.put(key, document, sum(len(part.text) + _OVERHEAD for part in document.parts) + _OVERHEAD)
        return document

    async def read(self, context: Context, name: str, data: bytes, wanted: Wanted) -> Output:
        document = await self.parse(name, data)
        found = await asyncio.to_thread(excerpt, name, document, wanted, context.mask)
        pictures = []
        if wanted.look and not found.to_draw and document.unit != "page":
            found.lines.insert(1, "[This has no picture to show. Only the pages of a PDF can be drawn.]")
        try:
            drawn = await self._draw(name, data, document, found.to_draw) if found.to_draw else []
        except ToolError as error:  # The text is still worth having.
            drawn = []
            found.lines.insert(1, f"[No picture could be shown. {error}]")
        for index, picture in zip(found.to_draw, drawn, strict=False):
            called = f"{name} {'page' if document.unit == 'page' else 'picture'} {index + 1}"
            try:
                pictures.append(await self._pictures.keep(context, called, picture))
            except ToolError as error:
                found.lines.insert(1, f"[{error}]")
        return Output("\n".join(found.lines), attachments=tuple(pictures))

    async def _draw(self, name: str, data: bytes, document: Document, indexes: list[int]) -> list[bytes]:
        if document.unit == "page":
            return await self._parsers.run(name, entry.draw, name, data, indexes)
        paths = [path for index in indexes for path in document.pictures[index : index + 1]]
        return await self._parsers.run(name, entry.unpack, data, paths)

    async def holds_secret(self, context: Context, name: str, data: bytes) -> bool:
        """Whether its text has one. A document that can't be read, such as a locked one, has none that is known."""
        try:
            document = await self.parse(name, data)
        except ToolError:
            return False
        return await asyncio.to_thread(any, (context.mask(part.text) != part.text for part in document.parts))

    async def look_at(self, context: Context, name: str, picture: bytes) -> Output:
        return Output(f"[{name} is a picture.]", attachments=(await self._pictures.keep(context, name, picture),))
