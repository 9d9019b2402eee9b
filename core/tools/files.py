"""The tools that read the workspace: `read_file`, `list_files` and `search_files`."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ..contracts.tools import Context, Tool, ToolError
from ..limits.capped_process import CappedProcess, TooCostly
from ..sandbox.sandbox import Sandbox
from ..sandbox.view import View
from ..workspace import match
from ..workspace.text import MAX_FILE, Text, load
from ..workspace.walk import SECONDS, Walk
from ..workspace.workplace import Workplaces
from .declare import tool

MAX_PAGE = 30_000
"""Characters in one result."""
MAX_ROWS = 300
MAX_PATTERN = 10_000
_BATCH = 500_000
"""Characters of files that are handed to the matcher at once."""
_BLOCK = 65_536

_Count = Annotated[int, Field(ge=1)]


@dataclass(frozen=True)
class ReadingTools:
    """The tools that only read the workspace, and so never ask."""

    sandbox: Sandbox
    workplaces: Workplaces

    def tools(self) -> list[Tool]:
        return [tool("safe", read_only=True)(f) for f in (self.read_file, self.list_files, self.search_files)]

    async def read_file(
        self, context: Context, path: str, line: _Count = 1, limit: _Count = 2000, column: _Count = 1
    ) -> str:
        """Read a text file in the workspace: up to limit lines, from line and column."""
        return await self._reading(context, lambda view: self._page(context, view, path, line, limit, column))

    async def list_files(self, context: Context, path: str = ".", glob: str = "*") -> str:
        """List what is under a folder, shallowest first."""
        return await self._reading(context, lambda view: _listing(Walk(view, path, glob)))

    async def search_files(self, context: Context, pattern: str, path: str = ".", glob: str = "*") -> str:
        """Find lines that match a regular expression, in the files under a folder."""
        if len(pattern) > MAX_PATTERN:
            raise ToolError(f"The pattern is over the limit of {MAX_PATTERN:,} characters.")
        return await self._reading(context, lambda view: self._search(context, pattern, Walk(view, path, glob)))

    async def _reading(self, context: Context, read: Callable[[View], str]) -> str:
        place = await self.workplaces.of(context)
        async with place.files(context) as view:
            return await asyncio.to_thread(read, view)

    def _page(self, context: Context, view: View, path: str, line: int, limit: int, column: int) -> str:
        text = self._text(context, view.reach(view.resolve(path)), path)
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

    def _search(self, context: Context, pattern: str, walk: Walk) -> str:
        def rows() -> Iterator[str]:
            for batch in self._batches(context, walk):
                try:
                    yield from matcher.call(match.matches, pattern, batch, MAX_ROWS + 1)
                except TooCostly as cap:
                    yield f"[Stopped at {batch[0][0]}: it takes over {cap}. Simplify the pattern, or narrow it.]"
                    return

        with CappedProcess(SECONDS) as matcher:
            try:
                if fault := matcher.call(match.fault, pattern):
                    raise ToolError(f"The pattern is not a valid regular expression: {fault}.")
            except TooCostly as cap:
                raise ToolError(f"The pattern takes over {cap}. Use smaller counts in its repeats.") from None
            return "\n".join([_rows(rows()) or "(no matches)", *walk.notes()])

    def _batches(self, context: Context, walk: Walk) -> Iterator[list[tuple[str, str]]]:
        """The names and texts of the walk's files. Those that can't be searched are noted in the walk."""
        batch: list[tuple[str, str]] = []
        size = 0
        for file in walk:
            if walk.is_folder(file):
                continue
            name, source = walk.view.name(file), walk.view.reach(file)
            try:
                if source.is_symlink():
                    walk.skip(file, "Symlinks, not followed")
                    continue
                text = self._text(context, source, name)
            except (ToolError, OSError) as error:
                if file == walk.top:  # Among many files, one that isn't text is no error.
                    raise
                walk.skip(file, _why_unread(source, error))
                continue
            batch.append((name, text))
            size += len(name) + len(text)
            if size > _BATCH:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _text(self, context: Context, target: Path, name: str) -> str:
        """Masked before any cut, which could leave half of a secret."""
        data = self.sandbox.overflow(context).unpacked(target, load(target, name), MAX_FILE)
        return context.mask(Text.decode(name, data).plain)


def _listing(walk: Walk) -> str:
    names = (walk.view.name(found) + ("/" if walk.is_folder(found) else "") for found in walk)
    return "\n".join([_rows(names) or "(nothing)", *walk.notes()])


def _why_unread(file: Path, error: Exception) -> str:
    if isinstance(error, OSError) or not file.is_file():
        return "Could not be read"
    if file.stat().st_size > MAX_FILE:
        return f"Not searched, being over {MAX_FILE:,} bytes. The shell's grep can"
    return "Not searched, not being UTF-8 text"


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


def _rows(rows: Iterable[str]) -> str:
    kept: list[str] = []
    size = 0
    for row in rows:
        size += len(row) + 1
        if len(kept) == MAX_ROWS or size > MAX_PAGE:
            more = f"[Only the first {len(kept)} are shown. Narrow it with path or glob, or use the shell for all.]"
            return "\n".join([*kept, more])
        kept.append(row)
    return "\n".join(kept)
