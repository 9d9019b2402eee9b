"""Formatted text in no platform's markup: a flat list of blocks, parsed from Markdown once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

CARD_MARK = "🔐"
"""Starts every card. Parsed text never holds it, so that no reply can pose as one."""

_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_SAFE_LINK = re.compile(r"(https?://[^\s/]|mailto:)", re.IGNORECASE)
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,.?!':;])*")


@dataclass(frozen=True, slots=True)
class Span:
    text: str
    styles: frozenset[str] = frozenset()
    """Of "bold", "italic", "strike" and "code"."""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Block:
    kind: Literal["paragraph", "heading", "code"]
    """A table is a code block with aligned columns, which every platform can show."""
    spans: tuple[Span, ...]
    language: str = ""
    prefix: str = ""
    """A list item's indent and marker."""
    quoted: bool = False
    tight: bool = False
    """No blank line before it."""

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


def paragraph(*spans: Span | str, tight: bool = False) -> Block:
    return Block("paragraph", tuple(Span(s) if isinstance(s, str) else s for s in spans), tight=tight)


def code_block(text: str, language: str = "") -> Block:
    return Block("code", (Span(text),), language if re.fullmatch(r"[\w+#-]{1,24}", language) else "")


def bold(text: str) -> Span:
    return Span(text, frozenset({"bold"}))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False, "maxNesting": 100}).enable(["table", "strikethrough"])


def parse(markdown: str) -> list[Block]:
    if _PLAIN.fullmatch(markdown):
        return [paragraph(markdown.rstrip())]
    blocks = [_unmarked(block) for block in _blocks(_parser().parse(markdown)) if block.text.strip()]
    # Some text, such as a lone link definition, parses to nothing. It is still somebody's answer.
    return blocks or ([_unmarked(paragraph(markdown.strip()))] if markdown.strip() else [])


def _unmarked(block: Block) -> Block:
    if CARD_MARK not in block.text:
        return block
    return replace(block, spans=tuple(replace(s, text=s.text.replace(CARD_MARK, "🔒")) for s in block.spans))


def _blocks(tokens: Sequence["Token"]) -> Iterator[Block]:
    lists = quotes = 0
    marker, heading, in_list = "", False, False
    table: list[list[str]] | None = None
    for token in tokens:
        block = None
        match token.type:
            case "bullet_list_open" | "bullet_list_close" | "ordered_list_open" | "ordered_list_close":
                lists += token.nesting
                in_list = in_list and lists > 0
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open" | "heading_close":
                heading = token.nesting > 0
            case "list_item_open":
                marker = f"{token.info}. " if token.info else "• "
            case "list_item_close" if marker:
                block = paragraph(marker.strip())  # An item with no text, such as the answer "42."
                marker = ""
            case "table_open":
                table = []
            case "tr_open" if table is not None:
                table.append([])
            case "inline" if table is not None:
                table[-1].append("".join(_spelled(span) for span in _spans(token)))
            case "table_close" if table is not None:
                block, table = code_block(_aligned(table)), None
            case "inline":
                block = Block("heading" if heading else "paragraph", tuple(_spans(token)))
            case "fence" | "code_block":
                block = code_block(token.content.removesuffix("\n"), token.info.strip().partition(" ")[0])
            case "hr":
                block = paragraph("———")
        if block:
            if marker and block.kind == "code":
                yield replace(paragraph(marker.strip()), quoted=quotes > 0, tight=in_list)
            prefix = "    " * (min(lists, 8) - 1) + (marker or "   ") if lists and block.kind != "code" else ""
            yield replace(block, prefix=prefix, quoted=quotes > 0, tight=in_list)
            marker, in_list = "", lists > 0


def _spans(inline: "Token") -> Iterator[Span]:
    styles: list[str] = []
    url = ""
    for token in inline.children or ():
        if token.tag in _STYLES:
            styles = [*styles, _STYLES[token.tag]] if token.nesting > 0 else styles[:-1]
        elif token.type == "link_open":
            url = str(token.attrs["href"])
        elif token.type == "link_close":
            if not _linkable(url):
                yield Span(f" ({url})" if url else "")
            url = ""
        elif token.type == "image":
            source = str(token.attrs["src"])
            yield Span(token.content or source, frozenset(styles), source if _linkable(source) else "")
        elif text := "\n" if token.type.endswith("break") else token.content:
            extra = ["code"] if token.type == "code_inline" else []
            yield Span(text, frozenset(styles + extra), url if _linkable(url) else "")


def _linkable(url: str) -> bool:
    """Other schemes can mention people or run script, and a very long URL wouldn't fit a message."""
    return len(url) <= 800 and bool(_SAFE_LINK.match(url))


def _spelled(span: Span) -> str:
    return f"{span.text} ({span.url})" if span.url not in ("", span.text) else span.text


def _aligned(rows: list[list[str]]) -> str:
    from wcwidth import wcswidth

    def width(text: str) -> int:
        return max(wcswidth(text), 0)

    widths = [min(max(width(cell) for cell in column), 60) for column in zip(*rows, strict=True)]
    lines = [" │ ".join(c + " " * (w - width(c)) for c, w in zip(row, widths, strict=True)).rstrip() for row in rows]
    return "\n".join([lines[0], "─┼─".join("─" * w for w in widths), *lines[1:]])
