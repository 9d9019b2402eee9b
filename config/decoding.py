"""Turns the bytes of a person's file into text, and back. Settings are the lowest layer that reads such a file."""

import codecs
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass

import chardet

BOM = "\ufeff"
STRAY = re.compile("[\udc80-\udcff]")
"""In `Decoded.raw`, a byte that is no character in the file's encoding."""
_SAMPLE = 16_384
_LEAD_IN = 64
_NOT_ASCII = re.compile(rb"[\0\x80-\xff]")
_TERMINAL_CODES = bytes.maketrans(b"\a\b\x1b", b"   ")
_NAMES = {
    "cp874": "Windows-874",
    "cp932": "Shift-JIS",
    "shift_jis_2004": "Shift-JIS",
    "euc_jis_2004": "EUC-JP",
    "cp949": "Windows-949",
    "big5hkscs": "Big5",
    "utf-16-le": "UTF-16",
    "utf-16-be": "UTF-16",
    "utf-32-le": "UTF-32",
    "utf-32-be": "UTF-32",
}


class NotText(ValueError):
    """The bytes are those of a binary file. The message follows the file's name in a sentence."""


class Unsavable(ValueError):
    """The text can't be saved as its file was. The message follows the file's name in a sentence."""


@dataclass(frozen=True, slots=True)
class Decoded:
    """A file's text, and the codec that writes it back."""

    raw: str
    """With its byte order mark, its line endings and its stray bytes."""
    codec: str

    @property
    def plain(self) -> str:
        """With no byte order mark, with LF, and with U+FFFD for each stray byte."""
        return readable(self.raw.removeprefix(BOM).replace("\r\n", "\n"))

    @property
    def encoding(self) -> str:
        """The codec's name as people know it."""
        return _NAMES.get(self.codec) or self.codec.upper().replace("CP125", "Windows-125").replace("_", "-")

    @property
    def is_wide(self) -> bool:
        """Whether even an ASCII character takes several bytes."""
        return _is_wide(self.codec)

    @property
    def is_unicode(self) -> bool:
        return self.codec.startswith("utf")

    def with_endings(self, text: str) -> str:
        """`text` with the line ending that most of this file has."""
        if "\n" not in self.raw:
            return text
        mostly_crlf = self.raw.count("\r\n") * 2 > self.raw.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n" if mostly_crlf else "\n")

    def rewritten(self, text: str) -> "Decoded":
        """Other text, with this file's byte order mark and line endings."""
        bom = BOM if self.raw.startswith(BOM) else ""
        return Decoded(bom + self.with_endings(text.removeprefix(bom)), self.codec)

    def encode(self, source: bytes) -> bytes:
        """The bytes to save in place of `source`, in which every unchanged line keeps its own. Raises `Unsavable`."""
        try:
            if source.decode(self.codec, "replace").encode(self.codec, "replace") == source:
                return self.raw.encode(self.codec)
            if self.is_wide:
                raise Unsavable(f"is damaged {self.encoding}, and an edit would lose bytes")
            return b"\n".join(self._lines_as_in(source))
        except UnicodeEncodeError as error:
            char = error.object[error.start]
            raise Unsavable(f"is saved as {self.encoding}, which has no {char} (U+{ord(char):04X})") from None

    def _lines_as_in(self, source: bytes) -> Iterator[bytes]:
        """For a file that has stray bytes, or spells a character in the rarer of two ways, as Shift-JIS can."""
        own: dict[str, deque[bytes]] = defaultdict(deque)
        for line in source.split(b"\n"):
            if not line.isascii():
                own[readable(line.decode(self.codec, "surrogateescape"))].append(line)
        for text in self.raw.split("\n"):
            # A line with its stray bytes still in it encodes to the right ones, even among lines that look the same.
            same = None if STRAY.search(text) else own.get(text)
            yield same.popleft() if same else text.encode(self.codec, "surrogateescape")


def decode(data: bytes) -> Decoded:
    """Raises `NotText`."""
    found = chardet.detect(_sample(data), encoding_era=chardet.EncodingEra.MODERN_WEB, compat_names=False)
    if found["encoding"] is None:
        kind = "" if found["mime_type"] == "application/octet-stream" else f" ({found['mime_type']})"
        raise NotText(f"is a binary file{kind}, not text")
    codec = _writing_back(found["encoding"], data)
    return Decoded(data.decode(codec, "replace" if _is_wide(codec) else "surrogateescape"), codec)


def decode_later(data: bytes, earlier: Decoded) -> Decoded:
    """A later version of a file. It keeps the earlier one's code page, so that unchanged lines read the same."""
    found = decode(data)
    if found.is_unicode or earlier.is_unicode:
        return found
    return Decoded(data.decode(earlier.codec, "surrogateescape"), earlier.codec)


def resaved(source: bytes, text: str) -> bytes:
    """`text` saved in the way that `source` was. Raises `NotText` or `Unsavable`."""
    return decode(source).rewritten(text).encode(source)


def readable(raw: str) -> str:
    return raw if raw.isascii() else STRAY.sub("\ufffd", raw)


def _sample(data: bytes) -> bytes:
    """The part of a file that tells its encoding. Of an ASCII file that is nothing, which chardet calls UTF-8.

    chardet weighs only the start of what it is given, and takes a log's colours for signs of a binary file.
    """
    if data.isascii() and b"\0" not in data:
        return b""
    start = max(next(_NOT_ASCII.finditer(data)).start() - _LEAD_IN, 0) // 4 * 4  # Wide characters stay whole.
    return data[start : start + _SAMPLE].translate(_TERMINAL_CODES)


def _writing_back(codec: str, data: bytes) -> str:
    """The form of a codec that keeps a byte order mark as a character, and so writes back the same bytes."""
    if codec in ("utf-16", "utf-32"):
        return f"{codec}-le" if data.startswith(codecs.BOM_UTF16_LE) else f"{codec}-be"
    return "utf-8" if codec in ("ascii", "utf-8-sig") else codec


def _is_wide(codec: str) -> bool:
    return codec.startswith(("utf-16", "utf-32"))
