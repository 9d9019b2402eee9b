"""The tools that read the workspace: `read_file`, `list_files` and `search_files`."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..contracts.tools import Context, Output, Tool, ToolError
from ..sandbox.sandbox import Sandbox
from ..sandbox.view import View
from ..workspace.contents import Contents, contents
from ..workspace.documents.documents import Documents
from ..workspace.documents.excerpt import PartArgument, Wanted
from ..workspace.names import locate
from ..workspace.text import Text
from ..workspace.walk import Walk
from ..workspace.workplace import Workplaces
from .declare import tool
from .files_rows import MAX_PAGE, first_rows
from .files_search import Search

MAX_PATTERN = 10_000
_BLOCK = 65_536

_Count = Annotated[int, Field(ge=1)]


@dataclass(frozen=True)
class ReadingTools:
    """The tools that only read the workspace, and so never ask."""

    sandbox: Sandbox
    workplaces: Workplaces
    documents: Documents

    def tools(self) -> list[Tool]:
        return [tool("safe", read_only=True)(f) for f in (self.read_file, self.list_files, self.search_files)]

    async def read_file(
        self,
        context: Context,
        path: str,
        line: _Count = 1,
        limit: _Count = 2000,
        column: _Count = 1,
        part: PartArgument = "",
        look: bool = False,
    ) -> Output:
        """Read a text, PDF, Office or image file: up to limit lines, from line and column.

        part: pages ("2-5") or a sheet. look: see PDF pages or pasted images.
        """

        def load(view: View) -> Contents:
            return contents(view.reach(locate(view, path)), path, self.sandbox.overflow(context))

        async with (await self.workplaces.of(context)).files(context) as view:
            found = await asyncio.to_thread(load, view)
        if found.kind == "document":
            return await self.documents.read(context, path, found.data, Wanted(part, line, limit, look))
        if found.kind == "picture":
            return await self.documents.look_at(context, path, found.data)
        page = await asyncio.to_thread(_page, context, path, found.data, line, limit, column)
        return Output(f"[{path} is plain text, with no pages or sheets.]\n{page}" if part.strip() else page)

    async def list_files(self, context: Context, path: str = ".", glob: str = "*") -> str:
        """List what is under a folder, shallowest first."""
        async with (await self.workplaces.of(context)).files(context) as view:
            return await asyncio.to_thread(lambda: _listing(Walk(view, path or ".", glob)))

    async def search_files(self, context: Context, pattern: str, path: str = ".", glob: str = "*") -> str:
        """Find lines that match a regular expression, in the files and documents under a folder."""
        if len(pattern) > MAX_PATTERN:
            raise ToolError(f"The pattern is over the limit of {MAX_PATTERN:,} characters.")
        async with (await self.workplaces.of(context)).files(context) as view:
            walk = await asyncio.to_thread(Walk, view, path or ".", glob)
            overflow = await asyncio.to_thread(self.sandbox.overflow, context)
            return await Search(walk, self.documents, overflow, context.mask).run(pattern)


def _page(context: Context, path: str, data: bytes, line: int, limit: int, column: int) -> str:
    text = context.mask(Text.decode(path, data).plain)  # Masked before any cut, which could leave half of a secret.
    if not text:
        return "(an empty file)"
    text = text.removesuffix("\n")
    if line > (total := text.count("\n") + 1):
        raise ToolError(f"{path} has only {total:,} lines.")
    wanted = text[_start_of(text, line) + column - 1 : _start_of(text, line + limit) - 1]
    page = wanted if len(wanted) <= MAX_PAGE else wanted[:MAX_PAGE].rpartition("\n")[0]
    if wanted and not page:
        return f"{wanted[:MAX_PAGE]}\n[The line goes on: line={line}, column={column + MAX_PAGE}]"
    last = line + page.count("\n")
    return page if last == total else f"{page}\n[Lines {line}-{last} of {total}. Next: line={last + 1}]"


def _listing(walk: Walk) -> str:
    names = (walk.view.name(found) + ("/" if walk.is_folder(found) else "") for found in walk)
    return "\n".join([first_rows(names) or "(nothing)", *walk.notes()])


def _start_of(text: str, line: int) -> int:
    """Where a line starts, or would. A list of a file's lines can take twenty times the file's size."""
    at, to_pass = 0, line - 1
    while at < len(text):  # Skip whole blocks, up to the one in which the line starts.
        breaks = text.count("\n", at, at + _BLOCK)
        if breaks >= to_pass:
            break
        at, to_pass = at + _BLOCK, to_pass - breaks
    if to_pass and at >= len(text):
        return len(text) + 1
    for _ in range(to_pass):
        at = text.index("\n", at) + 1
    return at
