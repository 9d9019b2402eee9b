"""Telegram's rich messages as text that keeps their structure."""

from collections.abc import Iterator, Sequence
from typing import Any

from .. import shown
from ..shown import label, lines

Json = dict[str, Any]

_MARKS = {
    "strikethrough": ("~~", "~~"),
    "code": ("`", "`"),
    "subscript": ("_(", ")"),
    "superscript": ("^(", ")"),
    "reference_link": ("[^", "]"),
}
"""The styles without which a text would say something else."""
_TARGETS = ("url", "email_address", "phone_number")
_FILES = {"photo": "Photo", "video": "Video", "animation": "Animation", "audio": "Audio", "voice_note": "Voice note"}
_MAX_COLUMNS = 20  # Telegram's own limit.


def rich_blocks(blocks: Sequence[Json]) -> str:
    return lines(*(lines(_block(block), _caption(block)) for block in blocks))


def _block(block: Json) -> str:
    text, inner = _text(block.get("text")), rich_blocks(block.get("blocks", ()))
    match kind := block.get("type"):
        case "paragraph" | "footer" | "thinking" | "collage" | "slideshow" | "anchor":
            return lines(text, inner)
        case "heading":
            return f"{'#' * min(block.get('size', 1), 6)} {text}"
        case "pre":
            return f"```{block.get('language', '')}\n{text}\n```"
        case "divider":
            return "---"
        case "mathematical_expression":
            return f"$${block['expression']}$$"
        case "list":
            return lines(*map(_item, block["items"]))
        case "blockquote" | "pullquote":
            return shown.quoted(lines(text, inner, _credit(block)))
        case "table":
            return shown.table(_rows(block["cells"]))
        case "details":
            return lines(_text(block["summary"]), inner)
        case "map":
            return label("Map", block["location"]["latitude"], block["location"]["longitude"])
    return label(_FILES[kind]) if kind in _FILES else lines(shown.unknown(kind), text, inner)


def _caption(block: Json) -> str:
    """A table's is rich text. Any other block's holds that, and a credit."""
    caption = block.get("caption", {})
    return _text(caption) if block.get("type") == "table" else lines(_text(caption.get("text")), _credit(caption))


def _credit(holder: Json) -> str:
    return f"— {_text(holder['credit'])}" if holder.get("credit") else ""


def _item(item: Json) -> str:
    box = f"[{'x' if item.get('is_checked') else ' '}] " if item.get("has_checkbox") else ""
    body = rich_blocks(item["blocks"]).replace("\n", "\n  ")
    # A quotation keeps a line of its own, where it can't pass for the sender's words.
    gap = "\n  " if body.startswith(">") else ""
    return f"{item.get('label') or '-'} {box}{gap}{body}"


def _rows(rows: Sequence[Sequence[Json]]) -> Iterator[list[str]]:
    """A cell that spans others leaves them empty, so that every value stays under its heading."""
    free_from: dict[int, int] = {}  # By column, the first row that no cell above reaches into.
    for y, cells in enumerate(rows):
        row: list[str] = []
        for cell in cells:
            while free_from.get(len(row), 0) > y:
                row.append("")
            across = min(cell.get("colspan", 1), _MAX_COLUMNS)
            free_from |= dict.fromkeys(range(len(row), len(row) + across), y + cell.get("rowspan", 1))
            row += [_text(cell.get("text")), *[""] * (across - 1)]
        yield row


def _text(node: Any) -> str:
    if isinstance(node, list):
        return "".join(map(_text, node))
    if not isinstance(node, dict) or not node:
        return node or ""
    if "expression" in node:
        return f"${node['expression']}$"
    if "alternative_text" in node:
        return str(node["alternative_text"])
    if "text" not in node:
        return "" if node.get("type") == "anchor" else shown.unknown(node.get("type"))
    text = _text(node["text"])
    target = shown.moment(node["unix_time"]) if "unix_time" in node else next(filter(None, map(node.get, _TARGETS)), "")
    before, after = _MARKS.get(node.get("type", ""), ("", ""))
    return f"{before}{text}{after}" + (f" ({target})" if target and target != text else "")
