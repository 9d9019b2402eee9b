"""The tools that read the workspace: `read_file`, `list_files` and `search_files`."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import Field

from core.contracts.tools import Context, Tool, ToolError
from core.sandbox.sandbox import Sandbox
from core.sandbox.view import View
from core.tools.declare import tool
from core.tools.files_text import Text, lines, load
from core.undo.recorder import UNTRACKED

MAX_PAGE = 30_000
"""Characters in one result."""
MAX_ROWS = 300
SEARCH_SECONDS = 20
_EXCERPT = 300

_Count = Annotated[int, Field(ge=1)]


@dataclass(frozen=True)
class Reading:
    sandbox: Sandbox

    def tools(self) -> list[Tool]:
        return [tool("safe", read_only=True)(f) for f in (self.read_file, self.list_files, self.search_files)]

    def read_file(self, context: Context, path: str, line: _Count = 1, limit: _Count = 2000, column: _Count = 1) -> str:
        """Read a text file in the workspace: up to limit lines, from line and column."""
        every = self._lines(context, self.sandbox.resolve(context, path), path)
        if not every:
            return "(an empty file)"
        if line > len(every):
            raise ToolError(f"{path} has only {len(every):,} lines.")
        wanted = "\n".join(every[line - 1 : line - 1 + limit])[column - 1 :]
        page = wanted if len(wanted) <= MAX_PAGE else wanted[:MAX_PAGE].rpartition("\n")[0]
        if wanted and not page:
            return f"{wanted[:MAX_PAGE]}\n[The line goes on: line={line}, column={column + MAX_PAGE}]"
        last = line + page.count("\n")
        return page if last == len(every) else f"{page}\n[Lines {line}-{last} of {len(every)}. Next: line={last + 1}]"

    def list_files(self, context: Context, path: str = ".", glob: str = "*") -> str:
        """List what is under a folder, shallowest first."""
        view = self.sandbox.files(context)
        names = (view.name(found) + "/" * _is_folder(found) for found in _walk(view, path, glob))
        return _rows(names) or "(nothing)"

    def search_files(self, context: Context, pattern: str, path: str = ".", glob: str = "*") -> str:
        """Find lines that match a regular expression, in the files under a folder."""
        import regex  # Unlike `re`, it can be timed out, and it lets the other chats run meanwhile.

        view, deadline = self.sandbox.files(context), time.monotonic() + SEARCH_SECONDS
        try:
            compiled = regex.compile(pattern)
        except regex.error as error:
            raise ToolError(f"The pattern is not a valid regular expression: {error}.") from None

        def matches(file: Path) -> Iterator[str]:
            for number, text in enumerate(self._lines(context, file, view.name(file)), 1):
                if found := compiled.search(text, concurrent=True, timeout=max(deadline - time.monotonic(), 0)):
                    start = max(found.start() - _EXCERPT // 3, 0) if len(text) > _EXCERPT else 0
                    yield f"{view.name(file)}:{number}: {text[start : start + _EXCERPT]}"

        def rows() -> Iterator[str]:
            for file in _walk(view, path, glob):
                try:
                    yield from () if file.is_symlink() else matches(file)
                except TimeoutError:
                    yield f"[Stopped after {SEARCH_SECONDS} seconds. Narrow the search.]"
                    return
                except (ToolError, OSError):
                    if file == view.resolve(path):  # Among many files, one that isn't text is no error.
                        raise

        return _rows(rows()) or "(no matches)"

    def _lines(self, context: Context, target: Path, name: str) -> list[str]:
        """Masked before any cut, which could leave half of a secret."""
        return lines(context.mask(Text.decode(name, load(target, name)).plain))


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _walk(view: View, path: str, glob: str) -> Iterator[Path]:
    """Breadth first, so that a cut list still shows the whole layout. Untracked folders are entered only by name."""
    top, hidden = view.resolve(path), view.hidden
    if not top.exists():
        raise ToolError(f"{path} does not exist.")
    if not top.is_dir():
        yield top
    globs, folders = {glob, glob.replace("**/", "")}, deque([top])
    while folders:
        folder = folders.popleft()
        _, inner, files = next(os.walk(folder), ("", [], []))
        for entry in (folder / name for name in sorted([*inner, *files])):
            if entry in hidden:
                continue
            if any(fnmatchcase(name, g) for name in (entry.name, str(entry.relative_to(top))) for g in globs):
                yield entry
            if entry.name not in UNTRACKED and _is_folder(entry):
                folders.append(entry)


def _rows(rows: Iterable[str]) -> str:
    kept: list[str] = []
    size = 0
    for row in rows:
        if len(kept) == MAX_ROWS or (size := size + len(row) + 1) > MAX_PAGE:
            return "\n".join([*kept, "[There is more. Narrow it with path or glob.]"])
        kept.append(row)
    return "\n".join(kept)
