"""Blocks as Discord's Markdown, with everything that is text escaped."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import quote

from ..document import Block, Span, spell_links
from ..excerpt import excerpt
from ..protocol import Part

TEXT_LIMIT = 2000
SUPPRESS_EMBEDS = 1 << 2

_GAP = "\u200b"  # Discord has no escape inside code, so this keeps backticks from adding up to a fence.
_SHORT_LABEL = 30
_MARKS = {"bold": "**", "italic": "*", "strike": "~~"}
_BUTTON_STYLES = {"primary": 1, "plain": 2, "danger": 4}
_NOT_IN_URL = (
    r"\s<>`\\\u3000-\u303f\uff00-\uff65"  # With Chinese and Japanese punctuation, which has no space after it.
)
_URL = re.compile(rf"""(https?://[^{_NOT_IN_URL}]*[^{_NOT_IN_URL}.,:;!?"')\]])""")
# A colon can start an emoji's name, and one of those is the mark of a card. A link would take in the backslashes.
_SPECIAL = re.compile(r"[\\`*_~|\[\]]|<(?=\S)|:(?=//|[\w+-]+(?::|$))")
_LINE_START = re.compile(r"^( *)([#>-])|^( *\d+)(\.)(?= |$)", re.MULTILINE)
_UNFIT_FOR_LABEL = re.compile(rf"{_SPECIAL.pattern}|{_LINE_START.pattern}|\n")
_ESCAPED = re.compile(r"(```.*?```|``.*?``|`[^`]*`)|\\([^\w\s]|_)", re.DOTALL)


def measure(block: Block) -> int:
    return len(_block(block).encode("utf-16-le")) // 2 + 2


def render(blocks: Sequence[Block]) -> str:
    return "".join(("\n" if block.tight else "\n\n") + _block(block) for block in blocks).strip()


def payload(part: Part) -> dict[str, object]:
    """The same for a new message and an edit, because Discord reads an edit's mentions and links afresh."""
    buttons = [
        {"type": 2, "style": _BUTTON_STYLES[button.style], "label": excerpt(button.label, 80), "custom_id": button.data}
        for button in part.buttons[:25]
    ]
    # Long labels are spread over the five rows that a message may have.
    in_a_row = 5 if all(len(button.label) <= _SHORT_LABEL for button in part.buttons) else math.ceil(len(buttons) / 5)
    return {
        "content": render(part.blocks),
        "components": [{"type": 1, "components": buttons[i : i + in_a_row]} for i in range(0, len(buttons), in_a_row)],
        "allowed_mentions": {"parse": []},
        "flags": SUPPRESS_EMBEDS,
    }


def unescape(content: str) -> str:
    """A message that `render` made, as someone would quote it."""
    return _ESCAPED.sub(lambda match: match[1] or match[2], content)


def _block(block: Block) -> str:
    if block.kind == "code":
        body = re.sub("`{3,}", lambda run: _GAP.join(run[0]), block.text)
        return f"```{block.language if block.language.isascii() else ''}\n{body}\n```"
    text = _escape(block.prefix)
    for piece in _pieces(block.spans):
        touching = text.endswith(("*", "~", "`")) and piece.startswith(("*", "~", "`"))
        text += _GAP + piece if touching else piece
    if block.kind == "heading":
        text = f"### {text}{_GAP if text.rstrip().endswith('#') else ''}"  # Discord drops a last #, even if escaped.
    # Discord trims a message, so an empty last line of a quote would show its marker.
    return "\n".join(f"> {line}" for line in text.rstrip().split("\n")) if block.quoted else text


def _pieces(spans: Sequence[Span]) -> Iterator[str]:
    for (styles, url), run in groupby(spell_links(spans, _can_link), lambda span: (span.styles, span.url)):
        text = "".join(span.text for span in run)
        if not (core := text.strip()):
            yield text
            continue
        # A mark next to a space doesn't count as one.
        before, _, after = text.partition(core)
        marked = _code(core) if "code" in styles else _escape(core)
        if url:
            marked = f"[{marked}](<{_target(url)}>)"
        for mark in [mark for style, mark in _MARKS.items() if style in styles and not _would_close(mark, marked)]:
            marked = f"{mark}{marked}{mark}"
        yield before + marked + after


def _can_link(label: str, url: str) -> bool:
    """Discord links only to the web, and in a label it shows the backslashes that would keep marks from counting."""
    fits = len(_target(url)) <= TEXT_LIMIT // 2
    return fits and url.startswith(("http://", "https://")) and not _UNFIT_FOR_LABEL.search(label)


def _target(url: str) -> str:
    return quote(url, safe="%/:?#@!$&'+,;=", errors="replace")


def _would_close(mark: str, marked: str) -> bool:
    """Code and URLs have no escapes, and a mark in them ends the style around them."""
    return mark in re.sub(r"\\.", " ", marked)


def _code(text: str) -> str:
    text = text.replace("\n", " ")
    if "`" not in text:
        return f"`{text}`"
    # Discord takes off a space only where it stands between backticks.
    return "``" + re.sub("^(?=`)|(?<=`)$", " ", re.sub("`(?=`)", "`" + _GAP, text)) + "``"


def _escape(text: str) -> str:
    """A backslash would become part of a URL, so URLs go between angle brackets instead."""
    pieces = [f"<{s}>" if index % 2 else _SPECIAL.sub(r"\\\g<0>", s) for index, s in enumerate(_URL.split(text))]
    return _LINE_START.sub(r"\1\3\\\2\4", "".join(pieces))
