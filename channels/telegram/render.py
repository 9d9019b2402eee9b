"""Blocks as Telegram's plain text with entities, which needs no escaping."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from ...core.contracts.outgoing import Button
from ..document import Block, Span, spell_links

TEXT_LIMIT = 4096
CAPTION_LIMIT = 1024
_HALF_A_ROW = 18  # The characters that a phone shows of a button which has another beside it.
_ENTITY_LIMIT = 100
_TYPES = {"bold": "bold", "italic": "italic", "strike": "strikethrough"}
_MENTION = re.compile(r"(?<![\w/])@\w{3,}")
_IN_NAME = r"(?:[^\W\u0e00-\U0010ffff]|[.~/@-])"  # Not the scripts that have no spaces to end a name.
_WEB_ENDINGS = "com|org|net|edu|gov|io|ai|eu|uk|de|fr|es|nl|ch|ru|ua|jp|cn|kr|br|ca|au"  # Rare in files and code.
_ADDRESS_OR_NAME = re.compile(
    rf"""://\S+ | www\.\S+
    | [A-Za-z0-9.-]+ \.(?:{_WEB_ENDINGS}) (?!\.?[A-Za-z0-9_-]) (?:[/?#:]\S*)?
    | (?P<name>{_IN_NAME}+)""",
    re.VERBOSE,
)
_ENDING = re.compile(r"\.(?<=[\w-]\.)(?!js\b)[A-Za-z]{2,}(?![A-Za-z0-9_])")  # Node.js is no address.
_WEB_LINK = re.compile(r"https?://[\w-]+(?:\.[\w-]+)+(?::\d{1,5})?(?:[/?#]|$)", re.IGNORECASE)
_CODE = frozenset({"code"})


def units(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def measure(block: Block) -> int:
    """Telegram ignores entities past the hundredth, so each takes up a hundredth of a message.

    There is room to write out every link, since Telegram may refuse one.
    """
    _, entities = render([block])
    return max(units(block.plain) + 2, len(entities) * (TEXT_LIMIT // _ENTITY_LIMIT + 1))


def render(blocks: Sequence[Block], *, links: bool = True) -> tuple[str, list[dict[str, Any]]]:
    """Without `links`, each address follows its label as text."""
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
        for span in _inert(list(spell_links(block.spans, lambda label, url: links and _can_link(label, url)))):
            add(span.text, *_kinds(span, heading=block.kind == "heading"))
        if block.quoted:
            entities.append({"type": "blockquote", "offset": start, "length": offset - start})
    return "".join(pieces), sorted(entities, key=lambda entity: (entity["offset"], -entity["length"]))


def keyboard(buttons: Sequence[Button]) -> list[list[dict[str, str]]]:
    """Two buttons share a row only if both labels are short, since Telegram cuts a label to fit."""
    rows: list[list[Button]] = []
    for button in buttons:
        if rows and len(rows[-1]) == 1 and max(len(rows[-1][0].label), len(button.label)) <= _HALF_A_ROW:
            rows[-1].append(button)
        else:
            rows.append([button])
    return [[{"text": button.label, "callback_data": button.data} for button in row] for row in rows]


def _can_link(label: str, url: str) -> bool:
    """Telegram refuses a link to `localhost` or to a mailbox, and a mention in a label has to be code."""
    return "@" not in label and bool(_WEB_LINK.match(url))


def _inert(spans: Sequence[Span]) -> Iterator[Span]:
    """Makes code of whatever Telegram would bring to life. It looks in the bare text, whatever the styles."""
    edges = _live_edges("".join(span.text for span in spans))
    end = 0
    for span in spans:
        start, at, end = end, end, end + len(span.text)
        if not edges or span.url or "code" in span.styles:  # Nothing comes to life in a link or in code.
            while edges and edges[0] <= end:
                edges.popleft()
            yield span
            continue
        while at < end:
            inside = len(edges) % 2
            until = edges.popleft() if edges and edges[0] <= end else end
            text, at = span.text[at - start : until - start], until
            yield Span(text, _CODE) if inside else Span(text, span.styles)


def _live_edges(text: str) -> deque[int]:
    """Where each mention, and each name such as README.md, starts and ends.

    Clients link a name whose ending is a top-level domain, as .md, .py, .sh and over a thousand others are. So only
    what is plainly a web address is left to them.
    """
    found = [mention.span() for mention in _MENTION.finditer(text)]
    words = _ADDRESS_OR_NAME.finditer(text) if _ENDING.search(text) else ()  # Most text has no such name.
    for word in words:
        name = (word["name"] or "").rstrip(".-")
        is_mailbox = "@" in name[1:]
        if not is_mailbox and _ENDING.search(text, word.start(), word.start() + len(name)):
            found.append((word.start(), word.start() + len(name)))
    edges = deque[int]()
    for start, end in sorted(found):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        else:
            edges += (start, end)
    return edges


def _kinds(span: Span, *, heading: bool) -> list[dict[str, Any]]:
    """Code can't be combined with other entities."""
    if "code" in span.styles and not span.url:
        return [{"type": "code"}]
    styles = span.styles | {"bold"} if heading else span.styles
    kinds: list[dict[str, Any]] = [{"type": _TYPES[style]} for style in sorted(styles) if style in _TYPES]
    return [*kinds, {"type": "text_link", "url": span.url}] if span.url else kinds
