"""Keeps a fitted copy of each picture in the store, where no command can change it."""

import asyncio
import base64
import hashlib
from dataclasses import dataclass

from ..contracts.attachments import Attachment
from ..contracts.store import Op, Store
from ..contracts.tools import Context, ToolError
from ..contracts.verbatim import Verbatim
from ..limits.capped_process import CappedProcess, TooCostly
from ..store.table import Table

IN_A_SESSION = 100
IN_ALL = 2000
"""The most pictures that are kept. The oldest make room."""


@dataclass(frozen=True, slots=True)
class Encoded:
    """The bytes of a kept picture."""

    base64: Verbatim


SIZES = Table("picture", int, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""Lists the kept pictures, so that counting them reads none of their bytes."""
CONTENTS = Table(
    "picture_content", Encoded, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)


class Pictures:
    """The pictures that journals and cards name."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def keep(self, context: Context, name: str, data: bytes) -> Attachment:
        """Keep a picture for the call's session, under the name by which the model knows it. Raises `ToolError`."""
        from .fitting import fit

        def fit_in_child():  # type: ignore[no-untyped-def]
            with CappedProcess(10) as child:
                return child.call(fit, data)

        try:
            fitted = await asyncio.to_thread(fit_in_child)
        except TooCostly as error:
            fitted = f"decoding it takes over {error}"
        if isinstance(fitted, str):
            raise ToolError(f"{name} can't be shown: {fitted}.")
        session = context.session.id
        key = hashlib.sha256(session.encode() + fitted.data).hexdigest()[:32]
        await self._store.commit(
            [
                *await self._making_room(session),
                SIZES.put(key, len(fitted.data), scope=session),
                CONTENTS.put(key, Encoded(base64.b64encode(fitted.data).decode()), scope=session),
            ]
        )
        return Attachment(name, fitted.media_type, len(fitted.data), kept=key)

    async def read(self, picture: Attachment) -> bytes | None:
        """The bytes of a kept picture, or None if it is no longer kept."""
        content = await CONTENTS.get(self._store, picture.kept)
        return base64.b64decode(content.base64) if content else None

    async def _making_room(self, session: str) -> list[Op]:
        everyones = await self._store.records(SIZES.kind)
        own = [record for record in everyones if record.scope == session]
        oldest = {record.key for record in own[: 1 - IN_A_SESSION] + everyones[: 1 - IN_ALL]}
        return [table.delete(key) for key in oldest for table in (SIZES, CONTENTS)]
