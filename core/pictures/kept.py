"""Keeps a fitted copy of each picture in the store, so that no change to a file can change what a journal shows."""

import asyncio
import contextlib
import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..contracts.attachments import Attachment, Image, Picture
from ..contracts.store import Op, Record, Store
from ..contracts.tools import Context, ToolError
from ..limits.parsers import Parsers
from ..sandbox import nofollow
from ..store.table import Table
from ..text.markup import clip
from .fitting import fit
from .formats import HEAD, MAX_BYTES, is_picture

_NAME = 200


@dataclass(frozen=True, slots=True)
class Room:
    """How much may be kept. The oldest pictures make way."""

    pictures: int
    megabytes: int


IN_A_SESSION = Room(100, 50)
IN_ALL = Room(2000, 500)


@dataclass(frozen=True, slots=True)
class Content:
    """A kept picture: all of it, and then its strips."""

    images: tuple[Image, ...]


CONTENTS = Table(
    "picture_content", Content, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
SIZES = Table("picture", int, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""The bytes that each record in `CONTENTS` takes, under the same key, so that making room reads no picture."""


class Pictures:
    """The pictures that journals and cards name. Each belongs to one session."""

    def __init__(self, store: Store, parsers: Parsers) -> None:
        self._store, self._parsers = store, parsers

    async def keep(self, context: Context, name: str, data: bytes) -> Attachment:
        """Keep a picture for a call, under the name by which the model knows it. Raises `ToolError`."""
        name = clip(context.mask(name), _NAME)
        return await self._keep(context.session.id, name, data)

    async def keep_returned(self, context: Context, picture: Picture) -> Attachment:
        """Keep a picture that a tool's code made or named. Raises `ToolError`."""
        source = picture.source
        data = source if isinstance(source, bytes) else await _read(context.workspace, Path(source))
        return await self.keep(context, picture.name, data)

    async def keep_received(self, session: str, workspace: Path, files: Iterable[Attachment]) -> list[Attachment]:
        """The files of a message. Each picture among them is kept, or has a remark that says why not."""
        return list(await asyncio.gather(*(self._keep_received(session, workspace, file) for file in files)))

    async def images(self, picture: Attachment) -> Sequence[Image]:
        """The whole of a kept picture, and then its strips. Empty if it is no longer kept."""
        content = await CONTENTS.get(self._store, picture.kept)
        return content.images if content else ()

    async def for_model(self, session: str, workspace: Path, picture: Attachment) -> Sequence[Image]:
        """Like `images`. An older journal names only a file, which is kept as it is when it is first asked for."""
        if picture.kept:
            return await self.images(picture)
        key = _key(session, f"{picture.size} {picture.path}")
        if not (images := await self.images(replace(picture, kept=key))):
            with contextlib.suppress(ToolError):
                data = await _read(workspace, Path(picture.path))
                images = (await fit(self._parsers, picture.path, data)).images[:1]
                await self._put(session, key, images)
        return images

    async def _keep_received(self, session: str, workspace: Path, file: Attachment) -> Attachment:
        try:
            if not (file.image_count or is_picture(await _read(workspace, Path(file.path), HEAD))):
                return file
            kept = await self._keep(session, file.path, await _read(workspace, Path(file.path)))
        except ToolError as error:
            return replace(file, remark=str(error))
        return replace(kept, media_type=file.media_type, size=file.size)

    async def _keep(self, session: str, name: str, data: bytes) -> Attachment:
        fitted = await fit(self._parsers, name, data)
        key = _key(session, *(image.base64 for image in fitted.images))
        await self._put(session, key, fitted.images)
        whole, *strips = fitted.images
        return Attachment(name, whole.media_type, len(data), kept=key, strips=len(strips), remark=fitted.remark)

    async def _put(self, session: str, key: str, images: tuple[Image, ...]) -> None:
        size = sum(len(image.base64) for image in images)
        others = [row for row in await SIZES.rows(self._store) if row[0].key != key]
        oldest = _crowded_out([row for row in others if row[0].scope == session], size, IN_A_SESSION)
        oldest |= _crowded_out([row for row in others if row[0].key not in oldest], size, IN_ALL)
        ops: list[Op] = [table.delete(old) for old in sorted(oldest) for table in (SIZES, CONTENTS)]
        ops += [SIZES.put(key, size, scope=session), CONTENTS.put(key, Content(images), scope=session)]
        await self._store.commit(ops)


def _key(session: str, *parts: str) -> str:
    return hashlib.sha256("\n".join([session, *parts]).encode()).hexdigest()[:32]


def _crowded_out(oldest_first: Sequence[tuple[Record, int]], size: int, room: Room) -> set[str]:
    """The keys of the pictures for which no room is left beside a new one of this size."""
    keys = set()
    for count, (record, its_size) in enumerate(reversed(oldest_first), 2):
        size += its_size
        if count > room.pictures or size > room.megabytes * 1_000_000:
            keys.add(record.key)
    return keys


async def _read(workspace: Path, path: Path, most: int = MAX_BYTES + 1) -> bytes:
    """A path in the workspace may not lead out of it, since a command could have put a link there."""

    def read() -> bytes:
        root, target = Path(os.path.realpath(workspace)), Path(os.path.realpath(workspace / path))
        is_inside = any((workspace / path).is_relative_to(folder) for folder in (workspace, root))
        if is_inside and not target.is_relative_to(root):
            raise ToolError(f"{path} can't be shown: it leads out of the workspace.")
        with nofollow.reader(target) as file:
            return file.read(most)

    try:
        return await asyncio.to_thread(read)
    except OSError as error:
        raise ToolError(f"{path} can't be shown: {error.strerror}.") from None
