"""Has a confined process decode a picture, since it may be a stranger's. The daemon itself never loads Pillow."""

from dataclasses import dataclass

from ..contracts.attachments import Image
from ..contracts.tool_error import ToolError
from ..limits.parsers import Parsers
from .formats import IN_CHATS, MAX_BYTES, format_of


@dataclass(frozen=True, slots=True)
class Fitted:
    """A picture, upright and small enough for any model."""

    images: tuple[Image, ...]
    """All of it, and then its strips from the top down if it is tall."""
    remark: str
    """What the images lack, in sentences for the model."""


async def fit(parsers: Parsers, name: str, data: bytes) -> Fitted:
    """Raises `ToolError`, which names the picture and the cause."""
    if len(data) > MAX_BYTES:
        raise ToolError(f"{name} can't be shown: it is over the limit of {MAX_BYTES // 1_000_000} MB.")
    if not format_of(data):
        cause = "it is not a PNG, JPEG, GIF, WebP, AVIF, HEIC, BMP or TIFF picture" if data else "it is empty"
        raise ToolError(f"{name} can't be shown: {cause}.")
    return await parsers.run(name, _fit_in_child, name, data)


async def size_in_chats(parsers: Parsers, data: bytes) -> tuple[int, int] | None:
    """The width and height of a picture that chats can show. None for any other file, and for a damaged one."""
    if format_of(data) not in IN_CHATS:
        return None
    try:
        return await parsers.run("The picture", _measure_in_child, data)
    except ToolError:
        return None


def _fit_in_child(name: str, data: bytes) -> Fitted:
    from . import decoding

    return Fitted(*decoding.fit(name, data))


def _measure_in_child(data: bytes) -> tuple[int, int]:
    from . import decoding

    return decoding.measure(data)
