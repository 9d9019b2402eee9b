"""A file's bytes as the editor's text and version, and that text as bytes again."""

import hashlib
from pathlib import Path

from ....config.decoding import BOM, NotText, Unsavable, decode
from ....core.sandbox import nofollow
from ....skills.format import MAX_BYTES
from ....skills.write import in_place_of
from ...http.wire import Refusal

CHANGED, UNSAVABLE = 409, 422
"""The statuses by which the page knows to show the other version, or to offer UTF-8."""


def read_bytes(path: Path) -> bytes | None:
    """None if there is no such file."""
    try:
        with nofollow.reader(path) as file:
            return file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        return None


def version_of(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()


def check_version(path: Path, data: bytes | None, seen: str) -> None:
    if version_of(data) != seen:
        raise Refusal(CHANGED, f"{path.name} has changed since it was opened, so nothing was done.")


def text_of(path: Path, data: bytes | None) -> tuple[str, str]:
    """The text as the agent reads it, and the name of its encoding."""
    if len(data or b"") > MAX_BYTES:
        raise Refusal(400, f"{path.name} is over the limit of {MAX_BYTES:,} bytes.")
    try:
        decoded = decode(data or b"")
    except NotText as problem:
        raise Refusal(400, f"{path.name} {problem}.") from None
    return decoded.plain.replace("\r", "\n"), decoded.encoding


def encoded(path: Path, source: bytes, text: str, *, as_utf8: bool) -> bytes:
    """The bytes to save in place of `source`, which are sure to be read as this text."""
    try:
        data = in_place_of(decode(source).raw.encode(errors="replace") if as_utf8 else source, text)
    except Unsavable as problem:
        raise Refusal(UNSAVABLE, f"{path.name} {problem}.") from None
    if len(data) > MAX_BYTES:
        raise Refusal(413, f"The text has {len(data):,} bytes, over the limit of {MAX_BYTES:,}.")
    try:
        if decode(data).plain.replace("\r", "\n") == text.removeprefix(BOM):
            return data
    except NotText:
        raise Refusal(400, "The text has control characters, with which it would be taken for a binary file.") from None
    raise Refusal(UNSAVABLE, f"Saved as {decode(source).encoding}, this text would be read as another encoding.")
