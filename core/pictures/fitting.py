"""Decodes a picture and fits it to what models take. It reads strangers' files, so it runs in a child process."""

import io
import math
from typing import NamedTuple

from PIL import Image, ImageOps

LONGEST_SIDE = 1568
PIXELS = 1_150_000
"""The most pixels in a fitted picture, which is about 1,600 tokens. Providers shrink larger ones themselves."""
BYTES = 700_000
"""The most bytes in a fitted picture. Twenty of these, in base64, stay under Gemini's 20 MB a request."""
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")


class Fitted(NamedTuple):
    """A picture that every provider and platform takes."""

    media_type: str
    data: bytes


def fit(data: bytes) -> Fitted | str:
    """The picture, upright and small enough, or why it can't be had."""
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as source:
            scale = min(1, LONGEST_SIDE / max(source.size), math.sqrt(PIXELS / (source.width * source.height)))
            source.thumbnail((max(1, source.width * scale), max(1, source.height * scale)))
            picture = ImageOps.exif_transpose(source).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return "it is damaged, or is not a picture"
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("RGB")
    flat.save(encoded := io.BytesIO(), "PNG")
    if encoded.tell() <= BYTES:
        return Fitted("image/png", encoded.getvalue())
    for quality in (85, 60, 30):
        flat.save(encoded := io.BytesIO(), "JPEG", quality=quality)
        if encoded.tell() <= BYTES:
            break
    return Fitted("image/jpeg", encoded.getvalue())
