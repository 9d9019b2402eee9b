"""Saves a download in the call's workplace."""

import asyncio
import itertools
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ..contracts.tools import Assessment, Context, Preview, ToolError
from ..sandbox.view import View
from ..workspace.workplace import Workplaces
from .judging import part
from .replies import File

FOLDER = "downloads"
_MAX_STEM = 50
"""Characters, so that a name in any script stays within a file system's 255 bytes."""


@dataclass(frozen=True)
class Downloads:
    """A download is always a new file in `downloads/`, so the site that names it can replace nothing."""

    workplaces: Workplaces

    async def assess(self, context: Context, reading: Assessment) -> Assessment:
        """`reading`, with what it means to make the file."""
        place = await self.workplaces.of(context)
        async with place.files(context) as view:
            edit = await asyncio.to_thread(
                lambda: place.assess_edit(view, _free_path(view, "download"), b"", Assessment("ask"))
            )
        # A mode that lets edits run unasked must not answer for an address that needs a say-so.
        asks_to_read = reading.action != "allow"
        parts = [replace(one, read_only=not asks_to_read) for one in reading.parts or ()]
        if not (asks_to_read and edit.drafted):
            parts.append(part("save", FOLDER))
        assert reading.preview
        return replace(
            reading,
            action="ask",
            preview=Preview(reading.preview.body, title=f"download a file into {FOLDER}/"),
            warnings=(*reading.warnings, *edit.warnings),
            read_only=False,
            revertible=edit.revertible and not asks_to_read,
            drafted=edit.drafted,
            protected=edit.protected,
            parts=tuple(parts),
        )

    async def save(self, context: Context, file: File) -> str:
        """Gives the file's path in the workspace."""
        place = await self.workplaces.of(context)
        async with place.editing(context) as view:
            target = await asyncio.to_thread(_free_path, view, file.name)
            edit = await asyncio.to_thread(place.assess_edit, view, target, file.data, Assessment("ask"))
            if edit.protected:
                raise ToolError(f"{view.name(target)} would be a protected file, so it was not saved.")
            await place.write(context, view, target, file.data)
            return view.name(target)


def _free_path(view: View, suggested: str) -> Path:
    name = PurePosixPath(re.sub(r"[^\w .,()+-]", "_", suggested).strip(" .-") or "download")
    stem, ending = name.stem[:_MAX_STEM], name.suffix[:10]
    folder = view.resolve(FOLDER)
    paths = (folder / f"{stem}{f'-{number}' if number > 1 else ''}{ending}" for number in itertools.count(1))
    return view.resolve(str(next(path for path in paths if not os.path.lexists(view.reach(path)))))
