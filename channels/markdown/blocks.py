"""Flattens the blocks that markdown-it finds into Sayso's own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from markdown_it.token import Token

from ..document import CARD_MARK, Block, Span, code_block, paragraph
from .inline import spans
from .rules import block_parser
from .tables import aligned, read_grid

_DEEPEST_INDENT = 8
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,.?!':;])*")
"""Text that can hold no markup, and so needs no parser."""
_OPERAND = re.compile(r"[$€£]?\d[\d.,]*+(?![\w:])|[-+*](?:[\s/]|$)")
"""Text before which a list's marker may be a sign, or a field of a schedule."""
_COUNTED = re.compile(r"[$€£]?\d[\d.,/%-]*+ +[^\W\d]")
"""Such as "2 eggs". A minus before it may be a sign, but a star is a bullet."""
_BOX = re.compile(r"\[([ xX])\] +\S")


def parse(markdown: str) -> list[Block]:
    """The blocks of a Markdown text."""
    if _PLAIN.fullmatch(markdown):
        return [paragraph(markdown.rstrip())]
    blocks = [_unmarked(block) for block in _read_blocks(markdown) if block.text.strip()]
    # Some text, such as an empty code block, parses to nothing. It is still somebody's answer.
    return blocks or ([_unmarked(paragraph(markdown.strip()))] if markdown.strip() else [])


def _unmarked(block: Block) -> Block:
    if CARD_MARK not in block.text:
        return block
    grid = block.grid and replace(block.grid, rows=tuple(tuple(map(_without_mark, row)) for row in block.grid.rows))
    return replace(block, spans=_without_mark(block.spans), grid=grid)


def _without_mark(marked: Sequence[Span]) -> tuple[Span, ...]:
    return tuple(replace(span, text=span.text.replace(CARD_MARK, "🔒")) for span in marked)


def _read_blocks(markdown: str) -> Iterator[Block]:
    tokens = block_parser().parse(markdown)
    # Beside a plus, a minus is no bullet: they are a diff, or pros and cons.
    signed = any(token.type == "bullet_list_open" and token.markup == "+" for token in tokens)
    bullets: list[str] = []  # One for each open list.
    quotes = 0
    marker, level, in_list = "", 0, False
    for index, token in enumerate(tokens):
        found: list[Block] = []
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                found = [paragraph()] if marker else []  # An item that holds only a list.
            case "bullet_list_close" | "ordered_list_close":
                bullets.pop()
                in_list = in_list and bool(bullets)
            case "blockquote_open" | "blockquote_close":
                quotes += token.nesting
            case "heading_open" | "heading_close":
                level = int(token.tag.removeprefix("h")) if token.nesting > 0 else 0
            case "list_item_open":
                marker = f"{token.info}{token.markup} " if token.info else f"{bullets[-1]} "
            case "list_item_close" if marker:
                found = [paragraph()]  # An item with no text, such as the answer "42."
            case "inline":
                box = _BOX.match(token.content) if marker else None
                checked = box[1] != " " if box else None
                found = [Block("heading" if level else "paragraph", spans(token.content), level=level, checked=checked)]
            case "table":
                header, divider, *body = token.content.split("\n")
                grid = read_grid(header, divider, body)
                found = [replace(code_block(aligned(grid)), grid=grid)]
            case "fence" | "code_block":
                found = _code(token)
            case "hr":
                found = [replace(paragraph("———"), is_rule=True)]
        for block in found:
            if marker and (block.kind == "code" or not block.text.strip()):
                yield replace(paragraph(marker.strip()), quoted=quotes > 0, tight=in_list)
            indent = "    " * (min(len(bullets), _DEEPEST_INDENT) - 1)
            prefix = indent + (marker or "   ") if bullets and block.kind != "code" else ""
            yield replace(block, prefix=prefix, quoted=quotes > 0, tight=in_list)
            marker, in_list = "", bool(bullets)
        if token.type.endswith("_list_open"):
            bullets.append(token.markup if signed or _may_be_a_sign(tokens, index) else "•")


def _may_be_a_sign(tokens: Sequence[Token], opening: int) -> bool:
    """Whether a list keeps its marker, as `- 3` must. The first item decides, so a preview never has to change it."""
    item, first, text = tokens[opening + 1 : opening + 4]
    if item.markup == "*" and _COUNTED.match(text.content):
        return False
    return first.type == "list_item_close" or (text.type == "inline" and bool(_OPERAND.match(text.content)))


def _code(token: Token) -> list[Block]:
    """Of a fence's first line only a language is markup. More, such as a file's name, stands above the code."""
    info, text = token.info.strip(), token.content.removesuffix("\n")
    block = code_block(text, re.split(r"[\s:{,]", info, maxsplit=1)[0])
    if not info or (info == block.language and info.isascii() and text.strip()):
        return [block]
    return [paragraph(info), block]
