"""Tells a picture by its first bytes, with no decoding."""

import re

MAX_BYTES = 50_000_000
"""The largest file that is read as a picture."""
HEAD = 32
"""How many of a file's first bytes tell its format."""
IN_CHATS = {"PNG": (".png",), "JPEG": (".jpg", ".jpeg"), "GIF": (".gif",), "WEBP": (".webp",)}
"""The formats that chats show without being opened, and the endings by which some of them tell."""
_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(avi[fs]|m[is]f1(....)+?avi[fs])",
    "HEIF": rb"....ftyp(he[iv][cxms]|m[is]f1)",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
}


def format_of(head: bytes) -> str:
    """The format, as Pillow names it. Empty for any other file, such as SVG, which is text."""
    return next((name for name, start in _SIGNATURES.items() if re.match(start, head[:HEAD], re.DOTALL)), "")


def is_picture(head: bytes) -> bool:
    return bool(format_of(head))
