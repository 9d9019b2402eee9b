"""Lets a new message wait a moment for the previews of its links, which Slack sends afterwards as changes to it."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field

from .web import Json

WAIT = 2.0
"""Seconds from the message's arrival. A preview takes about one, and Slack wants its acknowledgement within three."""
_LINK = re.compile(r"<(https?://[^<>|]+)(?:\|([^<>]*))?>")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_PREVIEWS = ("attachments", "files")


def _lacks_previews(message: Json) -> bool:
    """Slack unfurls no link in code, and none that was typed without its scheme. An app's message is no request."""
    found = _LINK.findall(_CODE.sub("", message.get("text") or ""))
    links = {url for url, label in found if url.partition("://")[2] != label}
    previews = [a for a in message.get("attachments", ()) if "from_url" in a or "app_unfurl_url" in a]
    previews += [file for file in message.get("files", ()) if file.get("permalink") in links]
    return "bot_id" not in message and len(previews) < len(links)


@dataclass(slots=True)
class Unfurls:
    """The messages that are waiting, by channel and `ts`."""

    _waiting: dict[tuple[str, str], tuple[Json, asyncio.Event]] = field(default_factory=dict)

    @contextlib.contextmanager
    def expecting(self, channel: str, message: Json) -> Iterator[Callable[[], Awaitable[Json]]]:
        """Gives a function that returns the message once it has its previews, or once the time is up."""
        key, deadline = (channel, message.get("ts", "")), asyncio.get_running_loop().time() + WAIT
        latest, complete = self._waiting.setdefault(key, (dict(message), asyncio.Event()))

        async def unfurled() -> Json:
            if _lacks_previews(latest):
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await complete.wait()
            return latest

        try:
            yield unfurled
        finally:
            self._waiting.pop(key, None)

    def changed(self, channel: str, message: Json) -> None:
        if waiting := self._waiting.get((channel, message.get("ts", ""))):
            latest, complete = waiting
            latest.update({key: message[key] for key in _PREVIEWS if key in message})
            if not _lacks_previews(latest):
                complete.set()
