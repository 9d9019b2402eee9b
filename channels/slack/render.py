"""Blocks as Block Kit rich text, whose strings Slack never parses: they can't ping anyone or end a code block."""

import bisect
import html
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from ..document import Block, Span, spell_links
from ..excerpt import excerpt
from ..protocol import Part

Json = dict[str, Any]
Links = Literal["all", "given", "none"]
"""Which addresses can be clicked. "given" is those of spans that are links, and not those in the text."""

TEXT_LIMIT = 10_000
"""Bytes of JSON. Slack's limit on a message's blocks is undocumented, and is reported at about 13,000 characters."""

CAPTION_LIMIT = 2000
"""The same for a file's caption, which the library sends in the URL, where a byte can take three."""

_LABEL = 75
_ROW = 5  # A block takes 25 buttons, but Slack may fold those after the fifth into a menu.
_SECTION = 3000
_TEXT = 4000
_EDITED_TEXT = 1000
_SHORTCODE = 60
"""Slack refuses an edit whose `text` is over 4,000 bytes once each emoji has become its `:name:`, of up to so many."""
_NOT_IN_URL = (
    r"""\s<>"`\u3000-\u303f\uff00-\uff65"""  # With Chinese and Japanese punctuation, which has no space after it.
)
_URL = re.compile(rf"(https?://[^{_NOT_IN_URL}]{{1,800}}[^{_NOT_IN_URL}.,;:!?')\]])")
_JOINER = "\u2060"
_CARD_EMOJI = "closed_lock_with_key:"


def measure(block: Block) -> int:
    return len(json.dumps(_elements([block], "all"), ensure_ascii=False).encode(errors="replace"))


def _is_edited_later(part: Part) -> bool:
    """A card or a question. An edit can't keep links from unfurling, so nobody's text makes one in these."""
    return bool(part.card or part.question)


def has_links(part: Part) -> bool:
    return not _is_edited_later(part) and any(leaf["type"] == "link" for b in part.blocks for leaf in _leaves(b, "all"))


def render(part: Part, *, links: bool = False, plain: bool = False, edit: bool = False) -> Json:
    """The `text` and `blocks` of a message. Give it `links` only in a call that can turn unfurling off."""
    words = "\n".join(block.plain for block in part.blocks)
    live: Links = "all" if links and not _is_edited_later(part) else "none"
    if part.card:  # Its only link is Sayso's own, to the chat that it is about.
        live = "given"
    blocks: list[Json] = [{"type": "rich_text", "elements": _elements(part.blocks, live)}]
    if plain:
        pieces = ({"text": words[i : i + _SECTION], "emoji": False} for i in range(0, len(words), _SECTION))
        blocks = [{"type": "section", "text": {"type": "plain_text", **piece}} for piece in pieces]
    if part.buttons:
        buttons = [
            {"type": "button", "action_id": f"sayso{index}", "value": button.data}
            | {"text": {"type": "plain_text", "text": excerpt(button.label, _LABEL), "emoji": False}}
            | ({"style": button.style} if button.style in ("primary", "danger") else {})
            for index, button in enumerate(part.buttons)
        ]
        blocks += [{"type": "actions", "elements": buttons[i : i + _ROW]} for i in range(0, len(buttons), _ROW)]
    # Notifications, search and screen readers get `text` and not the blocks, so it has as much as fits.
    text = _fitted(_unmarked(words) if links else inert(words))
    return {"text": _short(text) if edit else text, "blocks": blocks}


def _fitted(text: str) -> str:
    escaped = html.escape(text, quote=False).encode(errors="replace")
    if len(escaped) <= _TEXT:
        return escaped.decode()
    return _cut(escaped[: _TEXT - len("…".encode())].decode(errors="ignore"))


def _short(escaped: str) -> str:
    """The start of an edit's `text`, which notifies nobody. Whatever could be an emoji counts as the longest."""
    sizes = (_SHORTCODE if _may_be_emoji(char) else len(char.encode()) for char in escaped)
    end = bisect.bisect(list(itertools.accumulate(sizes)), _EDITED_TEXT)
    return escaped if end == len(escaped) else _cut(escaped[:end])


def _may_be_emoji(char: str) -> bool:
    """Unicode counts one of them, for information, as a letter."""
    return char == "\u2139" or not (char.isascii() or char.isalpha() or char == _JOINER)


def _cut(escaped: str) -> str:
    return re.sub(r"&\w*\Z", "", escaped) + "…"


def _unmarked(text: str) -> str:
    """Keeps the name of a card's mark from being drawn as one."""
    return text.replace(f":{_CARD_EMOJI}", f":{_JOINER}{_CARD_EMOJI}")


def inert(text: str) -> str:
    """For text that Slack does parse: an invisible joiner breaks up every mention, link, emoji name and entity."""
    return re.sub(r"[<@:.&`](?=\S)", rf"\g<0>{_JOINER}", text)


def _kind_of(block: Block) -> str:
    if block.kind == "code":
        return "preformatted"
    return "quote" if block.quoted else "section"


def _elements(blocks: Sequence[Block], links: Links) -> list[Json]:
    elements: list[Json] = []
    for block in blocks:
        kind = _kind_of(block)
        if elements and elements[-1]["type"] == f"rich_text_{kind}" and kind != "preformatted":
            elements[-1]["elements"].append({"type": "text", "text": "\n" if block.tight else "\n\n"})
        else:
            elements.append({"type": f"rich_text_{kind}", "elements": []})
        elements[-1]["elements"] += _leaves(block, links)
    return elements


def _leaves(block: Block, links: Links) -> Iterator[Json]:
    if block.kind == "code":
        yield {"type": "text", "text": block.text or " "}
        return
    for span in (Span(block.prefix), *(spell_links(block.spans) if links == "none" else block.spans)):
        styles = span.styles | {"bold"} if block.kind == "heading" else span.styles
        style = {"style": dict.fromkeys(sorted(styles), True)} if styles else {}
        text = _unmarked(span.text)
        pieces = _URL.split(text) if links == "all" and not span.url and "code" not in styles else [text]
        for index, piece in enumerate(pieces):
            if index % 2:
                yield {"type": "link", "url": piece, **style}
            elif piece and span.url:
                yield {"type": "link", "url": span.url, "text": piece, **style}
            elif piece:
                yield {"type": "text", "text": piece, **style}
