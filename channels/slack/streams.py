"""Shows a reply as a native Slack stream, for as long as it only grows."""

import contextlib
import re
from dataclasses import dataclass, field

from ..protocol import CURSOR, Doubtful, Part, Retry
from .allowance import Allowance
from .render import inert
from .web import Denied, Json, WebApi

_UNSETTLED = re.compile(r"[*`~|\[\\]|(?<!\w)_|\S*\Z")
_SPECIAL = re.compile(r"[\\`*_~\[\]#>|]|^[-+=]|(?<=\d)[.)]", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]+", re.MULTILINE)
_REACH = 120  # A mark that is still open after this many characters is taken to be plain text.


def settled(part: Part) -> str:
    """Inert Markdown for the start of a preview that more text is unlikely to change. Styles come with the reply."""
    blocks = [block for block in part.blocks if block.text != CURSOR]
    pieces = []
    for block in blocks:
        text, last = block.text.removesuffix(CURSOR), block is blocks[-1]
        if block.kind == "code":
            text = text.rpartition("\n")[0] if last else text
            closing = "" if last else "\n```"
            text = f"```\n{inert(text)}{closing}" if text else ""
        else:
            open_end = _UNSETTLED.search(text, len(text) - _REACH) if last else None
            if open_end:
                text = text[: open_end.start()].rstrip()
            text = text and _escape(block.prefix.replace(" ", "\xa0") + inert(text))
        if text:
            pieces += ["\n" if block.tight else "\n\n", text]
    return "".join(pieces[1:])


def _escape(text: str) -> str:
    """Spaces that don't break keep an indented line from being read as code or as a list."""
    return _SPECIAL.sub(r"\\\g<0>", _INDENT.sub(lambda indent: "\xa0" * len(indent[0]), text))


@dataclass(slots=True)
class Streams:
    """The native streams that are open, each with the text that it shows so far."""

    web: WebApi
    # Previews must leave room for replies.
    starts: Allowance = field(default_factory=lambda: Allowance(15))
    _appends: Allowance = field(default_factory=lambda: Allowance(90))
    _open: dict[tuple[str, str], str | None] = field(default_factory=dict)
    """The text of each stream by channel and `ts`. None: unknown."""

    def is_open(self, channel: str, ts: str) -> bool:
        return (channel, ts) in self._open

    async def start(self, channel: str, thread: str, text: str, recipient: Json) -> str | None:
        """None where Slack won't stream."""
        try:
            answer = await self.web.call(
                "chat.startStream", channel=channel, thread_ts=thread, markdown_text=text, **recipient
            )
        except (Denied, Retry):
            return None
        if ts := answer.get("ts", ""):
            self._open[channel, ts] = text
        return str(ts) or None

    async def extend(self, channel: str, ts: str, text: str) -> bool:
        """False if the stream can't be made to show this text."""
        shown = self._open.get((channel, ts))
        if shown is None:
            return False
        if shown.startswith(text):
            return True
        if not text.startswith(shown):
            return False
        if not self._appends.take():
            raise Retry("too many previews at once")
        try:
            await self.web.call("chat.appendStream", channel=channel, ts=ts, markdown_text=text[len(shown) :])
        except (Denied, Doubtful):  # Slack ends a stream after about five minutes, and so can its reader.
            self._open[channel, ts] = None
            return False
        self._open[channel, ts] = text
        return True

    async def stop(self, channel: str, ts: str) -> None:
        with contextlib.suppress(Denied):  # It has ended by itself.
            await self.web.call("chat.stopStream", channel=channel, ts=ts)
        self._open.pop((channel, ts), None)
