"""Turns a picture's file into upright, flat, small images. Only a confined process imports this."""

import base64
import io
import math
from collections.abc import Iterator

from PIL import ExifTags, ImageOps, ImageStat
from PIL import Image as Pillow

from ..contracts.attachments import Image
from ..contracts.tool_error import ToolError
from .formats import format_of

LONGEST_SIDE = 1568
PIXELS = 1_150_000
"""The most pixels in a fitted image, which is about 1,600 tokens. Providers shrink larger ones themselves."""
BYTES = 700_000
"""The most bytes in a fitted image. Twenty of these, in base64, stay under Gemini's 20 MB a request."""
MAX_MEGAPIXELS = 65
"""The most that is decoded. A larger JPEG is decoded at a fraction of its size."""
MAX_STRIPS = 5
_TALL = 2.5
"""A picture is tall if its height is over this many widths. A phone's screen is not."""
_OVERLAP = 40
"""The rows that a strip shares with the next, so that one of them has each line of text whole."""
_ON_ITS_SIDE = (5, 6, 7, 8)
_FRAMES = {"GIF": "frames", "PNG": "frames", "WEBP": "frames", "AVIF": "frames", "TIFF": "pages"}
"""What a format's further images are. Those in a phone's photo are only aids, such as a map of depth."""


def fit(name: str, data: bytes) -> tuple[tuple[Image, ...], str]:
    """The images for a model, and sentences on what they lack."""
    kind = format_of(data)
    try:
        source = _open(name, data)
        width, height = _upright_size(source)
        frames = getattr(source, "n_frames", 1) if kind in _FRAMES else 1
        is_tall = height > max(LONGEST_SIDE, width * _TALL)
        if not is_tall:
            source.draft(None, (2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
        _check_pixels(name, source)
        ImageOps.exif_transpose(source, in_place=True)
        picture = _flat(source)
    except (OSError, ValueError, SyntaxError, EOFError):
        raise ToolError(f"{name} can't be shown: the file is damaged or incomplete.") from None
    is_photo = kind in ("JPEG", "HEIF")
    whole = _encoded(picture, is_photo)
    strips = [_encoded(strip, is_photo) for strip in _strips(picture)] if is_tall else []
    remarks = []
    if whole.width < width or whole.height < height:
        remarks.append(f"It is {width:,} by {height:,} pixels, shrunk to {whole.width:,} by {whole.height:,}.")
    if frames > 1:
        remarks.append(f"This is only the first of its {frames:,} {_FRAMES[kind]}.")
    return (whole, *strips), " ".join(remarks)


def measure(data: bytes) -> tuple[int, int]:
    """The width and height as it is seen. Raises if it is damaged."""
    source = _open("", data)
    size = _upright_size(source)
    source.draft(None, (1, 1))
    source.load()
    return size


def _open(name: str, data: bytes) -> Pillow.Image:
    Pillow.MAX_IMAGE_PIXELS = None  # It would refuse a phone's largest photos. The process has a cap on its memory.
    kind = format_of(data)
    if kind == "HEIF":
        try:
            from pillow_heif import register_heif_opener
        except ImportError:
            raise ToolError(
                f"{name} can't be shown: it is a HEIC photo, which needs Sayso's `heic` extra. A JPEG copy would work."
            ) from None
        register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    source = Pillow.open(io.BytesIO(data), formats=[kind])
    if kind != "JPEG":  # Even to read the tags of a PNG decodes it.
        _check_pixels(name, source)
    return source


def _check_pixels(name: str, source: Pillow.Image) -> None:
    if source.width * source.height > MAX_MEGAPIXELS * 1_000_000:
        size = f"{source.width:,} by {source.height:,} pixels"
        raise ToolError(f"{name} can't be shown: at {size}, it is over the limit of {MAX_MEGAPIXELS} megapixels.")


def _upright_size(source: Pillow.Image) -> tuple[int, int]:
    is_turned = source.format != "TIFF" and source.getexif().get(ExifTags.Base.Orientation) in _ON_ITS_SIDE
    return (source.height, source.width) if is_turned else source.size  # Pillow turns a TIFF as it opens it.


def _flat(source: Pillow.Image) -> Pillow.Image:
    """In 8-bit RGB, with no metadata, on a ground against which it stands out."""
    if source.mode.startswith(("I", "F")):  # To convert these would cut off every value over 255.
        source = source.convert("F")
        lowest, highest = source.getextrema()
        assert isinstance(lowest, float) and isinstance(highest, float)
        floor = min(lowest, 0)
        scale = 255 / (highest - floor or 1)
        source = source.point(lambda value: (value - floor) * scale).convert("L")
    if not source.has_transparency_data:
        flat = source.convert("RGB")
        flat.info.clear()
        return flat
    source = source.convert("RGBA")
    alpha = source.getchannel("A")
    ink = ImageStat.Stat(source.convert("L"), alpha)
    is_light = ink.count[0] and ink.extrema[0][0] > 200
    flat = Pillow.new("RGB", source.size, "black" if is_light else "white")
    flat.paste(source, mask=alpha)
    return flat


def _strips(picture: Pillow.Image) -> Iterator[Pillow.Image]:
    count = min(math.ceil(picture.height / max(LONGEST_SIDE, 2 * picture.width)), MAX_STRIPS)
    step = math.ceil(picture.height / count)
    for top in range(0, picture.height, step):
        yield picture.crop((0, top, picture.width, min(top + step + _OVERLAP, picture.height)))


def _encoded(picture: Pillow.Image, is_photo: bool) -> Image:
    """Drawings and text stay sharp as PNG, wherever that is small enough."""
    scale = min(1, LONGEST_SIDE / max(picture.size), math.sqrt(PIXELS / (picture.width * picture.height)))
    width, height = (max(1, int(side * scale)) for side in picture.size)
    picture = picture.resize((width, height), Pillow.Resampling.LANCZOS, reducing_gap=3)
    choices = [("jpeg", {"quality": quality}) for quality in (85, 60, 30)]
    for kind, options in choices if is_photo else [("png", {"compress_level": 3}), *choices]:
        picture.save(file := io.BytesIO(), kind, **options)
        if file.tell() <= BYTES:
            break
    return Image(f"image/{kind}", base64.b64encode(file.getvalue()).decode(), width, height)
