"""Blocks as a message's HTML, and as the plain text that simpler apps and notifications show."""

import json
import re
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from ..document import Block, Span, spell_links
from .events import Json

TEXT_LIMIT = 32_000
"""An event takes 65,536 bytes in all. Encryption adds a third, and buttons and signatures need room too."""

_TAGS = {"code": "code", "bold": "strong", "italic": "em", "strike": "del"}
_SCHEMES = ("https://", "http://", "mailto:")
_LONGEST_URL = 2000
_ADDRESS = re.compile(
    r"""((?:https?://|(?<![\w-])(?:[\w-]{1,63}\.){1,10}[^\W\d]{2,63}(?::\d+)?(?=[/?#]))[^\s<>"]*[^\s<>".,:;!?')\]])""",
    re.IGNORECASE,
)
"""What an app would make a link of, and then have the homeserver fetch for a preview."""
_NO_PINGS_OR_PREVIEWS: Json = {"m.mentions": {}, "m.url_previews": [], "com.beeper.linkpreviews": []}


def measure(block: Block) -> int:
    """Both forms count, as JSON with its escapes, since that is what is encrypted."""
    return len(json.dumps(_html(block))) + len(json.dumps(_plain(block))) + len("<blockquote><p></p></blockquote>")


def content(blocks: Sequence[Block]) -> Json:
    html = "".join(
        f"<blockquote>{_paragraphs(list(run))}</blockquote>" if quoted else _paragraphs(list(run))
        for quoted, run in groupby(blocks, lambda block: block.quoted)
    )
    body = "".join(("\n" if block.tight else "\n\n") + _plain(block) for block in blocks).strip("\n")
    return {"msgtype": "m.text", "body": body, "format": "org.matrix.custom.html", "formatted_body": html} | (
        _NO_PINGS_OR_PREVIEWS
    )


def _plain(block: Block) -> str:
    text = block.plain
    if block.kind == "code":
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
        text = f"{fence}{block.language}\n{text}\n{fence}"
    return "\n".join(f"> {line}" for line in text.split("\n")) if block.quoted else text


def _paragraphs(blocks: Sequence[Block]) -> str:
    """Lines with no gap between them, such as a list's items, share a paragraph."""
    pieces: list[str] = []
    for block in blocks:
        if block.kind != "paragraph":
            pieces.append(_html(block))
        elif block.tight and pieces and pieces[-1] == "</p>":
            pieces[-1:] = ["<br>", _html(block), "</p>"]
        else:
            pieces += ["<p>", _html(block), "</p>"]
    return "".join(pieces)


def _html(block: Block) -> str:
    if block.kind == "code":
        language = f' class="language-{escape(block.language)}"' if block.language else ""
        return f"<pre><code{language}>{escape(block.text, quote=False)}\n</code></pre>"
    indent = len(block.prefix) - len(block.prefix.lstrip(" "))
    text = "&nbsp;" * indent + escape(block.prefix[indent:]) + "".join(_pieces(block.spans)).replace("\n", "<br>")
    return f"<h4>{text}</h4>" if block.kind == "heading" else text


def _pieces(spans: Sequence[Span]) -> Iterator[str]:
    for (styles, url), run in groupby(spell_links(spans, _can_link), lambda span: (span.styles, span.url)):
        text = "".join(span.text for span in run)
        if url:
            html = _link(text, url)
        elif "code" in styles:
            html = escape(text, quote=False)
        else:
            parts = _ADDRESS.split(text)
            html = "".join(_link(p, p) if index % 2 else escape(p, quote=False) for index, p in enumerate(parts))
        for tag in (tag for style, tag in _TAGS.items() if style in styles):
            html = f"<{tag}>{html}</{tag}>"
        yield html


def _can_link(label: str, url: str) -> bool:
    return url.lower().startswith(_SCHEMES) and len(url) <= _LONGEST_URL


def _link(label: str, url: str) -> str:
    """Inside `code`, where Element previews nothing. A preview would fetch an address that a model wrote."""
    text = escape(label, quote=False)
    return f'<code><a href="{escape(url)}">{text}</a></code>' if _can_link(label, url) else f"<code>{text}</code>"
