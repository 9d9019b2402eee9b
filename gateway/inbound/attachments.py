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
"""The folder in the workspace that attachments are saved in."""
_TRIES = 3


async def save(files: Sequence[IncomingFile], workspace: Path, limit: int) -> tuple[list[Attachment], list[str]]:
    """Download the files into the workspace. Returns what was saved, and a sentence for each file that was not."""
    saved, problems = [], []
    for file in files:
        name = safe_name(file.name)
        try:
            data = await _fetch_within(file, limit)
            name = await asyncio.to_thread(_write, workspace, name, data)
            saved.append(Attachment(f"{FOLDER}/{name}", _media_type(file), len(data), file.voice))
        except (SendError, OSError) as error:
            problems.append(f"The file {name} was not saved: {getattr(error, 'strerror', None) or error}.")
    return list(dict.fromkeys(saved)), problems  # A file can be both attached and pointed at.


def safe_name(name: str) -> str:
    """The name as it is saved: not hidden, not an option, not a path, and in need of no quoting."""
    name = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    name = "".join(c if c in ".-" or unicodedata.category(c)[0] in "LMN" else "_" for c in name).lstrip(".-")
    stem, suffix = os.path.splitext(name)
    return (stem[:48] or "file") + suffix[:10]


def _media_type(file: IncomingFile) -> str:
    stated = re.match(r"[\w.+-]{1,80}/[\w.+-]{1,80}", file.media_type.lower(), re.ASCII)
    return stated[0] if stated else "application/octet-stream"


async def _fetch_within(file: IncomingFile, limit: int) -> bytes:
    """The file's bytes. Its size is checked before the download and after, since the stated one may be wrong."""
    if file.size <= limit:
        data = await _fetch(file)
        if len(data) <= limit:
            return data
    raise Refused(f"it is over the limit of {limit // 1_000_000} MB")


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
    """Write the file under a free name, and return that.

    It follows no link, since a command could have put one here.
    """
    folder = workspace.resolve() / FOLDER
    stem, suffix = os.path.splitext(name)
    number = 1
    while os.path.lexists(folder / name):
        with contextlib.suppress(OSError), nofollow.reader(folder / name) as existing:
            if existing.read(len(data) + 1) == data:
                return name  # The same file again, as after a crash.
        number += 1
        name = f"{stem}-{number}{suffix}"
    nofollow.write(folder / name, data)
    return name
