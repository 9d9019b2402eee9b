"""Reads a request's images from the workspace, and shrinks or omits them to suit the model."""

import asyncio
import base64
import functools
import io
import math
from dataclasses import replace
from pathlib import Path

from ..contracts.attachments import Attachment
from ..contracts.journal import Reply, Result
from ..contracts.models import ModelRequest
from .wire import Image, Images

LONGEST_SIDE = 1568
PIXELS = 1_150_000
"""The most pixels in an image that is sent, which is about 1,600 tokens. Providers shrink larger ones themselves."""
BYTES = 700_000
"""The most bytes in an image that is sent. Twenty of these, in base64, stay under Gemini's 20 MB a request."""
_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")


def pictures(request: ModelRequest) -> list[tuple[int, Attachment]]:
    """Each attached image, with the position of its message."""
    return [
        (position, attachment)
        for position, message in enumerate(request.messages)
        if not isinstance(message, Reply)
        for attachment in message.attachments
        if attachment.media_type.startswith("image/")
    ]


class Album:
    """Keeps recent images ready, since each is sent again with every later request."""

    def __init__(self) -> None:
        self._fitted = functools.lru_cache(32)(_fitted)

    async def attach(self, request: ModelRequest, limit: int) -> tuple[ModelRequest, Images]:
        """The latest images, at most `limit`, and the request with a note in place of each of the others."""
        if not (found := pictures(request)):
            return request, {}
        # Older ones go in batches, so that the cached prefix seldom changes.
        batch = max(1, limit // 2)
        dropped = math.ceil(max(0, len(found) - limit) / batch) * batch
        messages, images = list(request.messages), dict[int, list[Image]]()
        for number, (position, attachment) in enumerate(found):
            if number < dropped:
                why = "newer images took its place" if limit else "this model takes no images"
            elif image := await asyncio.to_thread(self._read, request.workspace, attachment):
                images.setdefault(position, []).append(image)
                continue
            else:
                why = "it can't be read as an image"
            message, note = messages[position], f"\n[Sayso: {attachment.path} is not shown: {why}.]"
            if isinstance(message, Result):
                messages[position] = replace(message, content=message.content + note)
            else:
                messages[position] = replace(message, text=message.text + note)
        return replace(request, messages=tuple(messages)), images

    def _read(self, workspace: Path | None, attachment: Attachment) -> Image | None:
        if workspace is None:
            return None
        try:
            path = (workspace / attachment.path).resolve()
            # A command may have put a link or a pipe in the file's place.
            if not path.is_relative_to(workspace.resolve()) or not path.is_file():
                return None
            return self._fitted(path, path.stat().st_mtime_ns)
        except (OSError, RuntimeError):
            return None


def _fitted(path: Path, _modified: int) -> Image | None:
    from PIL import Image as Pillow
    from PIL import ImageOps

    try:
        with Pillow.open(path, formats=_FORMATS) as source:
            scale = min(1, LONGEST_SIDE / max(source.size), math.sqrt(PIXELS / (source.width * source.height)))
            upright = source.getexif().get(0x0112, 1) == 1
            if scale == 1 and upright and source.format in ("JPEG", "PNG") and path.stat().st_size <= BYTES:
                source.load()  # A damaged file would make the provider refuse the whole conversation.
                return Image(f"image/{source.format.lower()}", base64.b64encode(path.read_bytes()).decode())
            source.thumbnail((max(1, source.width * scale), max(1, source.height * scale)))
            picture = ImageOps.exif_transpose(source).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        return None
    flat = Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture).convert("RGB")
    for quality in (85, 60, 30):
        flat.save(encoded := io.BytesIO(), "JPEG", quality=quality)
        if encoded.tell() <= BYTES:
            break
    return Image("image/jpeg", base64.b64encode(encoded.getvalue()).decode())
