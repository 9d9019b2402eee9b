"""Cuts a page's snapshot into the parts that the model reads one at a time."""

from ..contracts.tools import ToolError
from ..text.markup import clip
from .replies import PageText

PART = 12_000
"""The most characters of a snapshot in one result."""


def shown(page: PageText, snapshot: str, number: int) -> str:
    """One part of the page, under its title and address. `snapshot` is the page's, with secrets masked."""
    parts = _cut(snapshot) or ["(The page is empty.)"]
    if number > len(parts):
        raise ToolError(f"The page has only {len(parts)} part{'s' * (len(parts) > 1)}.")
    lines = [f"Page: {clip(page.title, 200)}", f"Address: {clip(page.url, 2000)}", parts[number - 1]]
    if len(parts) > 1:
        further = f' For the next, use action="read" with part={number + 1}.' if number < len(parts) else ""
        lines.append(f"[Part {number} of {len(parts)}.{further}]")
    return "\n".join(lines)


def _cut(text: str) -> list[str]:
    parts, start = [], 0
    while start < len(text):
        end = start + PART
        if end < len(text):
            end = text.rfind("\n", start + PART // 2, end) + 1 or end
        parts.append(text[start:end].rstrip("\n"))
        start = end
    return parts
