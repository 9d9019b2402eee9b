"""Blocks as Telegram's plain text with entities, which needs no escaping."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from channels.document import Block, Span

TEXT_LIMIT = 4096
_ENTITY_LIMIT = 100
_TYPES = {"bold": "bold", "italic": "italic", "strike": "strikethrough"}
_MENTION = re.compile(r"(?<![\w/])@\w{3,}")
_CODE = frozenset({"code"})


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def measure(block: Block) -> int:
    """Telegram ignores entities past the hundredth, so each takes up a hundredth of a message."""
    text, entities = render([block])
    return max(units(text) + 2, len(entities) * (TEXT_LIMIT // _ENTITY_LIMIT + 1))


def render(blocks: Sequence[Block]) -> tuple[str, list[dict[str, Any]]]:
    pieces: list[str] = []
    entities: list[dict[str, Any]] = []
    offset = 0

    def add(text: str, *kinds: dict[str, Any]) -> None:
        nonlocal offset
        if text.strip():
            entities.extend({"offset": offset, "length": units(text), **kind} for kind in kinds)
        pieces.append(text)
        offset += units(text)

    for block in blocks:
        if pieces:
            add("\n" if block.tight else "\n\n")
        start = offset
        add(block.prefix)
        if block.kind == "code":
            add(block.text, {"type": "pre"} | ({"language": block.language} if block.language else {}))
            continue
        for span in _unmentioning(block):
            add(span.text, *_kinds(span, heading=block.kind == "heading"))
        if block.quoted:
            entities.append({"type": "blockquote", "offset": start, "length": offset - start})
    return "".join(pieces), sorted(entities, key=lambda entity: (entity["offset"], -entity["length"]))


def _unmentioning(block: Block) -> Iterator[Span]:
    """A mention becomes code, so that it pings nobody. Telegram finds one in the bare text, whatever its styles."""
    edges = deque(edge for mention in _MENTION.finditer(block.text) for edge in mention.span())
    end = 0
    for span in block.spans:
        start, at, end = end, end, end + len(span.text)
        while at < end:
            inside = len(edges) % 2
            until = edges.popleft() if edges and edges[0] <= end else end
            text, at = span.text[at - start : until - start], until
            yield Span(text, _CODE) if inside else Span(text, span.styles, span.url)


def _kinds(span: Span, *, heading: bool) -> list[dict[str, Any]]:
    """Code can't be combined with other entities."""
    if "code" in span.styles and not span.url:
        return [{"type": "code"}]
    styles = span.styles | {"bold"} if heading else span.styles
    kinds: list[dict[str, Any]] = [{"type": _TYPES[style]} for style in sorted(styles) if style in _TYPES]
    return [*kinds, {"type": "text_link", "url": span.url}] if span.url else kinds
