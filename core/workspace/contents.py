"""Loads a workspace file for reading, as the kind of thing that its first bytes show it to be."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..contracts.tools import ToolError
from ..pictures import formats as pictures
from ..sandbox import nofollow
from .documents import formats as documents
from .overflow import Overflow
from .text import MAX_FILE, load


class TooLarge(ToolError):
    """The file is over the limit for its kind."""

    def __init__(self, name: str, limit: int) -> None:
        super().__init__(f"{name} is over the limit of {limit:,} bytes. Use the shell on it.")
        self.limit = limit


@dataclass(frozen=True, slots=True)
class Contents:
    """A file's bytes. What is neither a document nor a picture counts as text, until it is decoded."""

    kind: Literal["document", "picture", "text"]
    data: bytes


def contents(target: Path, name: str, overflow: Overflow, *, with_pictures: bool = True) -> Contents:
    """Raises `ToolError`, which calls the file `name`. Without `with_pictures`, a picture has no data. It blocks."""
    if target.is_file():
        with nofollow.reader(target) as file:
            head = file.read(documents.HEAD)
            is_document = documents.is_document(name, head)
            if is_document or pictures.is_picture(head):
                if not is_document and not with_pictures:
                    return Contents("picture", b"")
                limit = documents.MAX_BYTES if is_document else pictures.MAX_BYTES
                if target.stat().st_size > limit:
                    raise TooLarge(name, limit)
                file.seek(0)
                return Contents("document" if is_document else "picture", file.read(limit))
        if target.stat().st_size > MAX_FILE:
            raise TooLarge(name, MAX_FILE)
    return Contents("text", overflow.unpacked(target, load(target, name), MAX_FILE))
