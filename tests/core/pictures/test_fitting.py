"""Pictures as cameras, scanners and programs save them, through the real confined process."""

import struct
import sys
import zlib

import pillow_heif
import pytest
from PIL import Image

from sayso.core.contracts.tools import ToolError
from sayso.core.limits.parsers import Parsers
from sayso.core.pictures import decoding
from sayso.core.pictures.fitting import fit, size_in_chats
from sayso.core.pictures.formats import format_of
from tests.core.pictures.samples import BLACK, BLUE, RED, WHITE, opened, plain, saved

pillow_heif.register_heif_opener()


def halves(size=(80, 40)):
    """Red on the left, and blue on the right."""
    image = Image.new("RGB", size, RED)
    image.paste(BLUE, (size[0] // 2, 0, *size))
    return image


def turned(kind):
    """As a phone saves it: on its side, with a tag that says so and another that says where it was taken."""
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "at home"
    return saved(halves().transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())


def corners(image):
    shown = opened(image.base64)
    assert (f"image/{shown.format.lower()}", shown.size) == (image.media_type, (image.width, image.height))
    assert not shown.getexif()
    return [*shown.getpixel((2, 2)), *shown.getpixel((shown.width - 3, shown.height - 3))]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
async def test_a_turned_photo_is_shown_upright_and_without_its_tags(kind):
    data = turned(kind)
    fitted = await fit(Parsers(), "photo", data)
    (image,) = fitted.images
    assert (format_of(data), image.width, image.height, fitted.remark) == (kind, 80, 40, "")
    assert corners(image) == pytest.approx([*RED, *BLUE], abs=12)


def sixteen_bit():
    image = Image.new("I;16", (80, 40), 60_000)
    image.paste(Image.new("I;16", (40, 40), 30_000))
    return saved(image)


def on_nothing(colour):
    image = Image.new("RGBA", (80, 40))
    image.paste((*colour, 255), (0, 0, 40, 40))
    return saved(image)


def animated(kind):
    return saved(halves(), kind, save_all=True, append_images=[Image.new("RGB", (80, 40), c) for c in (WHITE, BLACK)])


KINDS = {
    "CMYK": (lambda: saved(halves().convert("CMYK"), "JPEG"), RED + BLUE, ""),
    "palette": (lambda: saved(halves().convert("P")), RED + BLUE, ""),
    "BMP": (lambda: saved(halves(), "BMP"), RED + BLUE, ""),
    "fax": (lambda: saved(Image.new("1", (80, 40), 1), "TIFF", compression="group4"), WHITE + WHITE, ""),
    "16-bit": (sixteen_bit, (127, 127, 127, *WHITE), ""),
    "black on nothing": (lambda: on_nothing(BLACK), BLACK + WHITE, ""),
    "white on nothing": (lambda: on_nothing(WHITE), WHITE + BLACK, ""),
    "nothing": (lambda: saved(Image.new("RGBA", (9, 9))), WHITE + WHITE, ""),
    "GIF": (lambda: animated("GIF"), RED + BLUE, "This is only the first of its 3 frames."),
    "pages": (lambda: animated("TIFF"), RED + BLUE, "This is only the first of its 3 pages."),
    "with a depth map": (lambda: animated("MPO"), RED + BLUE, ""),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_picture_looks_as_it_does_in_a_viewer(kind):
    make, colours, remark = KINDS[kind]
    (image,), said = decoding.fit("picture", make())
    assert corners(image) == pytest.approx(list(colours), abs=12) and said == remark


def test_a_large_picture_is_shrunk_and_a_tall_one_is_also_cut_into_strips():
    (image,), remark = decoding.fit("noise", saved(Image.effect_noise((1600, 1200), 80), compress_level=0))
    assert image.width * image.height <= 1_150_000 and len(image.base64) <= 700_000 * 4 / 3 + 4
    assert remark == f"It is 1,600 by 1,200 pixels, shrunk to {image.width:,} by {image.height}."
    (whole, *strips), _ = decoding.fit("page", saved(halves((4000, 600)).transpose(Image.Transpose.ROTATE_270)))
    assert whole.height == 1568 and [strip.width for strip in strips] == [600] * 3
    assert corners(strips[0]) == [*RED, *RED] and corners(strips[-1]) == [*BLUE, *BLUE]
    assert sum(strip.height for strip in strips) > 4000
    assert len(decoding.fit("line", plain(RED, (1, 60_000)))[0]) == 1 + decoding.MAX_STRIPS
    assert len(decoding.fit("screen", plain(RED, (1080, 2400)))[0]) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "size"), [("JPEG", (16_320, 12_240)), ("PNG", (8000, 8000))])
async def test_the_largest_pictures_fit_the_process(kind, size):
    image = Image.new("L" if kind == "JPEG" else "RGBA", size, "white")
    assert f"{size[0]:,} by {size[1]:,} pixels" in (await fit(Parsers(), "large", saved(image, kind))).remark


def claiming(width, height):
    data = plain(RED)
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


BAD = {
    "it is empty": lambda: b"",
    "it is not a PNG": lambda: b'<svg xmlns="http://www.w3.org/2000/svg"/>',
    "the file is damaged or incomplete": lambda: saved(Image.effect_noise((90, 90), 80), "JPEG")[:2000],
    "at 50,000 by 50,000 pixels, it is over the limit of 65 megapixels": lambda: claiming(50_000, 50_000),
    "it is over the limit of 50 MB": lambda: plain(RED) + bytes(50_000_000),
}


@pytest.mark.parametrize("cause", BAD)
async def test_a_picture_that_cannot_be_shown_names_the_cause(cause):
    with pytest.raises(ToolError, match=f"^x.png can't be shown: {cause}"):
        await fit(Parsers(), "x.png", BAD[cause]())


def test_a_heic_photo_names_the_extra_where_that_is_missing(monkeypatch):
    data = turned("HEIF")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ToolError, match="HEIC photo, which needs Sayso's `heic` extra"):
        decoding.fit("IMG_1.HEIC", data)


async def test_only_a_sound_picture_of_a_common_format_is_one_for_chats():
    files = (turned("JPEG"), turned("TIFF"), BAD["the file is damaged or incomplete"](), b"BMW,Audi\n" * 9)
    assert [await size_in_chats(Parsers(), data) for data in files] == [(80, 40), None, None, None]
    assert not format_of(files[-1])
