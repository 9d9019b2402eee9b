"""The `send_file` tool."""

import asyncio
import contextlib

from ...config.decoding import NotText, decode
from ...core.contracts.store import Send
from ...core.contracts.tools import Context, Output, ToolError
from ...core.sandbox import nofollow
from ...core.sandbox.view import View
from ...core.tools.declare import tool
from ...core.workspace.documents.formats import HEAD, is_document
from ...core.workspace.names import locate
from ..daemon.app import App
from ..inbound.attachments import safe_name
from ..outbound.files import outgoing_file

MAX_FILE = 50_000_000
MAX_CAPTION = 4000


def install(app: App) -> None:
    @tool("safe", read_only=True)
    async def send_file(context: Context, path: str, caption: str = "") -> Output:
        """Send a workspace file or picture to this chat."""
        address = context.session.address
        if address is None:
            raise ToolError("This session has no chat to send a file to.")
        if len(caption) > MAX_CAPTION:
            raise ToolError(f"The caption is over the limit of {MAX_CAPTION:,} characters, so nothing was sent.")
        link = app.links.get(address.platform)
        limit = min(link.channel.limits.file_out, MAX_FILE) if link else MAX_FILE
        place = await app.drafts.of(context)
        async with place.files(context) as view:
            name, data = await asyncio.to_thread(_read, context, view, path, limit)
        if is_document(name, data[:HEAD]) and await app.documents.holds_secret(context, name, data):
            raise _refusal(path)
        file = await outgoing_file(app.home, app.parsers, context, name, data, caption)
        return Output(f"Sent {path}.", ops=[Send(address, file)])

    app.hooks.tools.add(send_file)


def _read(context: Context, view: View, path: str, limit: int) -> tuple[str, bytes]:
    """The name and content of a file that may be sent."""
    source = view.reach(locate(view, path))
    if not source.is_file():
        raise ToolError(f"{path} is not a file.")
    with nofollow.reader(source) as opened:
        data = opened.read(limit + 1)
    if not 0 < len(data) <= limit:
        raise ToolError(f"{path} is empty or over this chat's limit of {limit // 1_000_000} MB.")
    texts = {data.replace(b"\0", b"").decode(errors="replace")}  # A file that is no text can hold a secret too.
    with contextlib.suppress(NotText):
        texts.add(decode(data).plain)
    if any(context.mask(text) != text for text in texts):
        raise _refusal(path)
    return safe_name(source.name), data


def _refusal(path: str) -> ToolError:
    return ToolError(f"{path} holds a secret, so it was not sent.")
