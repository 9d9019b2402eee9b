"""Saves the files that came with a message in the workspace."""

import asyncio
import contextlib
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from ...channels.protocol import IncomingFile, Refused, SendError
from ...core.contracts.attachments import Attachment
from ...core.sandbox import nofollow

FOLDER = "inbox"
_TRIES = 3


async def save(files: Sequence[IncomingFile], workspace: Path, limit: int) -> tuple[list[Attachment], list[str]]:
    """What was saved, and a sentence for each file that was not."""
    saved, problems = [], []
    for file in files:
        name = safe_name(file.name)
        try:
            if file.size > limit or len(data := await _fetch(file)) > limit:
                raise Refused(f"it is over the limit of {limit // 1_000_000} MB")
            name = await asyncio.to_thread(_write, workspace, name, data)
            saved.append(Attachment(f"{FOLDER}/{name}", _media_type(file), len(data), file.voice))
        except (SendError, OSError) as error:
            problems.append(f"The file {name} was not saved: {getattr(error, 'strerror', None) or error}.")
    return saved, problems


def safe_name(name: str) -> str:
    """Not hidden, not an option, not a path, and in need of no quoting."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else "_" for c in name).lstrip(".-")
    stem, suffix = os.path.splitext(name)
    return (stem[:48] or "file") + suffix[:10]


def _media_type(file: IncomingFile) -> str:
    stated = re.match(r"[\w.+-]{1,80}/[\w.+-]{1,80}", file.media_type.lower(), re.ASCII)
    return stated[0] if stated else "application/octet-stream"


async def _fetch(file: IncomingFile) -> bytes:
    for attempt in range(1, _TRIES):
        try:
            return await file.fetch()
        except Refused:
            raise
        except SendError:
            await asyncio.sleep(attempt / 2)
    return await file.fetch()


def _write(workspace: Path, name: str, data: bytes) -> str:
    """Never replaces a file, and follows no link: a command could have put one here."""
    folder, (stem, suffix), number = workspace.resolve() / FOLDER, os.path.splitext(name), 1
    while os.path.lexists(folder / name):
        with contextlib.suppress(OSError), nofollow.reader(folder / name) as existing:
            if existing.read(len(data) + 1) == data:
                return name  # The same file again, as after a crash.
        name = f"{stem}-{(number := number + 1)}{suffix}"
    nofollow.write(folder / name, data)
    return name
