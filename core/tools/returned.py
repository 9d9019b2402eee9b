"""Turns what a tool's code returned into an `Output`."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

from ..contracts.attachments import Attachment, Picture
from ..contracts.tools import Context, Output, ToolError

MAX_PICTURES = 20
"""The most pictures in one result, which is as many as a request holds."""


async def as_output(context: Context, value: Any) -> Output:
    """Anything but text and pictures is written as JSON."""
    if isinstance(value, Output):
        return value
    parts = value if isinstance(value, list | tuple) else [value]
    has_pictures = any(isinstance(part, Picture) for part in parts)
    return await joined(context, parts) if has_pictures else Output(_text(value))


async def joined(context: Context, parts: Sequence[Any]) -> Output:
    """A line for each part, with the pictures kept. The tool has run by now, so a bad picture only gets a sentence."""
    lines, kept = [], list[Attachment]()
    for part in parts:
        if not isinstance(part, Picture):
            lines.append(_text(part))
        elif len(kept) == MAX_PICTURES:
            lines.append(f"[{part.name} is not shown: a result holds at most {MAX_PICTURES} pictures.]")
        else:
            try:
                kept.append(await context.keep(part))
                lines.append(f"[Picture: {kept[-1].path}]")
            except ToolError as error:
                lines.append(f"[{error}]")
    return Output("\n".join(lines), attachments=tuple(kept))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value, fallback=str).decode()
