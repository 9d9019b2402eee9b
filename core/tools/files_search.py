"""The work of `search_files`: gathers the texts of a walk's files and documents, and has them matched."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..contracts.tools import ToolError
from ..limits.capped_process import CappedProcess, TooCostly
from ..limits.parsers import AT_ONCE
from ..workspace import match
from ..workspace.contents import TooLarge, contents
from ..workspace.documents.document import Document
from ..workspace.documents.documents import Documents
from ..workspace.documents.excerpt import Mask, argument, lines_of, scanned
from ..workspace.overflow import Overflow
from ..workspace.text import Text
from ..workspace.walk import SECONDS, Walk
from .files_rows import MAX_ROWS, first_rows

_BATCH = 500_000
"""Characters of files that are handed to the matcher at once."""
_NAMED = 10
"""How many documents get a line of their own about what was not searched in them."""
_AGAIN = "[The documents that were read are held for a while, so the same search gets further if it is run again.]"

_Texts = list[tuple[str, str]]
"""Each text with the name by which a hit calls it."""


@dataclass(frozen=True, slots=True)
class _Unparsed:
    file: Path
    data: bytes


@dataclass(slots=True)
class Search:
    """One search. Secrets are masked before the matching, so that no pattern can probe for one."""

    walk: Walk
    documents: Documents
    overflow: Overflow
    mask: Mask
    _gaps: list[str] = field(default_factory=list)
    _has_parsed: bool = False

    async def run(self, pattern: str) -> str:
        rows: list[str] = []
        with CappedProcess(SECONDS) as matcher:
            try:
                if fault := await asyncio.to_thread(matcher.call, match.fault, pattern):
                    raise ToolError(f"The pattern is not a valid regular expression: {fault}.")
            except TooCostly as cap:
                raise ToolError(f"The pattern takes over {cap}. Use smaller counts in its repeats.") from None
            async for batch in self._batches():
                try:
                    rows += await asyncio.to_thread(matcher.call, match.matches, pattern, batch, MAX_ROWS + 1)
                except TooCostly as cap:
                    rows.append(f"[Stopped at {batch[0][0]}: it takes over {cap}. Simplify the pattern, or narrow it.]")
                    break
                if len(rows) > MAX_ROWS:
                    break
        again = [_AGAIN] if self.walk.stopped_at and self._has_parsed else []
        return "\n".join([first_rows(rows) or "(no matches)", *self._gaps, *self.walk.notes(), *again])

    async def _batches(self) -> AsyncIterator[_Texts]:
        loaded = self._files()
        while files := await asyncio.to_thread(lambda: next(loaded, None)):
            documents = [each for each in files if isinstance(each, _Unparsed)]
            parsed = iter(await asyncio.gather(*map(self._parse, documents)))
            batch: _Texts = []
            for each in files:
                batch += await self._texts_of(each.file, next(parsed)) if isinstance(each, _Unparsed) else [each]
            if batch:
                yield batch

    async def _parse(self, found: _Unparsed) -> Document | ToolError:
        self._has_parsed = True
        try:
            return await self.documents.parse(self.walk.view.name(found.file), found.data)
        except ToolError as error:
            return error

    async def _texts_of(self, file: Path, document: Document | ToolError) -> _Texts:
        name = self.walk.view.name(file)
        if isinstance(document, ToolError):
            if file == self.walk.top:
                raise document
            self._note_gap(file, f"Not searched: {document}")
            return []
        if pages := scanned(document):
            where = f"{name} {argument(pages)}" if document.unit else name
            self._note_gap(file, f"Scanned pages, which only read_file shows: {where}")
        if document.is_cut:
            self._note_gap(file, f"Searched only in part, being too large or damaged: {name}")
        return await asyncio.to_thread(self._parts, name, document)

    def _files(self) -> Iterator[list[tuple[str, str] | _Unparsed]]:
        """In batches, with as many documents as are parsed at once. The walk notes what it can't search. It blocks."""
        walk, size = self.walk, 0
        batch: list[tuple[str, str] | _Unparsed] = []
        for file in walk:
            try:
                found = None if walk.is_folder(file) else self._load(file)
            except (ToolError, OSError) as error:
                if file == walk.top:  # Among many files, one that isn't text is no error.
                    raise
                walk.skip(file, _why_unread(walk.view.reach(file), error))
                continue
            if found:
                batch.append(found)
                size += sum(map(len, found)) if isinstance(found, tuple) else _BATCH // AT_ONCE
            if size >= _BATCH:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _load(self, file: Path) -> tuple[str, str] | _Unparsed | None:
        name, source = self.walk.view.name(file), self.walk.view.reach(file)
        if source.is_symlink():
            self.walk.skip(file, "Symlinks, not followed")
            return None
        found = contents(source, name, self.overflow, with_pictures=False)
        if found.kind == "picture":
            self.walk.skip(file, "Pictures, which only read_file shows")
            return None
        if found.kind == "document":
            return _Unparsed(file, found.data)
        return name, self.mask(Text.decode(name, found.data).plain)

    def _parts(self, name: str, document: Document) -> _Texts:
        return [
            (
                f"{name} [{argument(document.address(index))}]" if document.unit else name,
                "\n".join(lines_of(part, self.mask)),
            )
            for index, part in enumerate(document.parts)
        ]

    def _note_gap(self, file: Path, sentence: str) -> None:
        if len(self._gaps) < _NAMED:
            self._gaps.append(f"[{sentence}]")
        else:
            self.walk.skip(file, "More documents that were not searched whole")


def _why_unread(file: Path, error: Exception) -> str:
    if isinstance(error, TooLarge):
        return f"Not searched, being over {error.limit:,} bytes. Use the shell"
    if isinstance(error, OSError) or not file.is_file():
        return "Could not be read"
    return "Not searched, being binary"
