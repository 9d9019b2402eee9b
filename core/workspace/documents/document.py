"""A document as text, in the parts by which a model asks for it."""

import re
from dataclasses import dataclass
from typing import Literal

MARK = re.compile(r"\{picture ([1-9]\d{0,5})\}")


def mark(number: int) -> str:
    """What stands in the text for one of a document's `pictures`."""
    return f"{{picture {number}}}"


@dataclass(frozen=True, slots=True)
class Part:
    """A page, a slide or a sheet, or the whole of a document that has none of those."""

    text: str
    name: str = ""
    """A sheet's name. Other parts go by their numbers."""
    remark: str = ""
    """What its heading adds, such as "hidden"."""
    is_scanned: bool = False
    """Its text, if it has any, is not what a reader sees on it."""
    header: tuple[int, ...] = ()
    """The lines that name a sheet's columns, counted from 0. They are shown again above its later rows."""


@dataclass(frozen=True, slots=True)
class Document:
    """What a parser makes of a file."""

    kind: str
    """Such as "a PDF"."""
    unit: Literal["page", "slide", "sheet", ""]
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()
    """Sentences that a reader needs, so as not to misread it."""
    is_cut: bool = False
    """It has more than was read. A note or a remark says where it ends."""
    pictures: tuple[str, ...] = ()
    """Where an office file keeps the pictures that its text marks, from the first on."""

    def address(self, index: int) -> str:
        """The value of `part` that asks for one of its parts."""
        return self.parts[index].name or str(index + 1)
