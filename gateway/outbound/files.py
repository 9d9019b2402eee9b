"""Makes the outbox's message for a file that a call sends."""

import asyncio
import hashlib
from pathlib import Path

from ...core.contracts.outgoing import File
from ...core.contracts.tools import Context
from ...core.limits.parsers import Parsers
from ...core.pictures.fitting import size_in_chats
from ...core.pictures.formats import IN_CHATS, format_of
from ...core.sandbox import nofollow


async def outgoing_file(
    home: Path, parsers: Parsers, context: Context, name: str, data: bytes, caption: str = ""
) -> File:
    """The message has a copy of its own, since the original may change before the chat's turn comes.

    A repeat of the call writes the same copy. A picture's name gets the ending by which chats know it.
    """
    if picture := await size_in_chats(parsers, data):
        endings = IN_CHATS[format_of(data)]
        name += "" if name.lower().endswith(endings) else endings[0]
    copy = home / "outgoing" / hashlib.sha256(f"{context.turn.id} {context.call.id}".encode()).hexdigest()
    copy.parent.mkdir(0o700, exist_ok=True)
    await asyncio.to_thread(nofollow.write, copy.resolve(), data)
    return File(str(copy), name, caption, picture)
