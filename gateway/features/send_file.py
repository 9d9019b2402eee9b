"""The `send_file` tool."""

import asyncio
import hashlib
import os

from ...core.contracts.outgoing import File
from ...core.contracts.store import Send
from ...core.contracts.tools import Context, Output, ToolError
from ...core.sandbox import nofollow
from ...core.sandbox.view import View
from ...core.tools.declare import tool
from ..daemon.app import App
from ..inbound.attachments import safe_name

MAX_FILE = 50_000_000


def install(app: App) -> None:
    @tool("safe", read_only=True)
    async def send_file(context: Context, path: str) -> Output:
        """Send a workspace file to this chat."""
        place = await app.drafts.of(context)
        async with place.files(context) as view:
            return await asyncio.to_thread(send, context, view, path)

    def send(context: Context, view: View, path: str) -> Output:
        address, source = context.session.address, view.reach(view.resolve(path))
        if address is None:
            raise ToolError("This session has no chat to send a file to.")
        link = app.links.get(address.platform)
        limit = min(link.channel.limits.file_out, MAX_FILE) if link else MAX_FILE
        if not source.is_file():
            raise ToolError(f"{path} is not a file.")
        with nofollow.reader(source) as opened:
            data = opened.read(limit + 1)
        if not 0 < len(data) <= limit:
            raise ToolError(f"{path} is empty or over this chat's limit of {limit // 1_000_000} MB.")
        text = data.replace(b"\0", b"").decode(errors="replace")
        if context.mask(text) != text:
            raise ToolError(f"{path} holds a secret, so it was not sent.")
        # A copy, because the workspace may change before the chat's turn comes. A repeat gets the same name.
        copy = app.home / "outgoing" / hashlib.sha256(f"{context.turn.id} {context.call.id}".encode()).hexdigest()
        copy.parent.mkdir(0o700, exist_ok=True)
        with copy.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return Output(f"Sent {path}.", ops=[Send(address, File(str(copy), safe_name(source.name)))])

    app.hooks.tools.add(send_file)
