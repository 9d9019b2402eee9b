"""A file or a picture that comes with a message or a result."""

from dataclasses import dataclass
from os import PathLike

from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file in the workspace, or a kept picture, that goes with a message, a tool's result or a card."""

    path: Verbatim
    """Relative to the workspace. For a picture that a tool made, only its name."""
    media_type: Verbatim
    size: int
    voice: bool = False
    """Someone speaking, to be transcribed."""
    kept: Verbatim = ""
    """For a picture, the key of its fitted copy in the store."""
    strips: int = 0
    """How many strips of a tall picture follow the whole of it, so that its text can be read."""
    remark: str = ""
    """What a model is told of a picture: what its kept copy lacks, or why there is none."""

    @property
    def image_count(self) -> int:
        """How many images it adds to a request. A picture in an older journal has no kept copy, and no remark."""
        is_older = self.media_type.startswith("image/") and self.media_type != "image/svg+xml" and not self.remark
        return 1 + self.strips if self.kept or is_older else 0


@dataclass(frozen=True, slots=True)
class Image:
    """A PNG or JPEG image that every provider and platform takes: a whole picture, or a strip of one."""

    media_type: Verbatim
    base64: Verbatim
    width: int
    height: int

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


class Picture:
    """A picture for the model to look at, which a tool returns alone or in a list with text.

    `source` is the bytes of an image file, or its path. A relative path starts at the workspace.
    """

    def __init__(self, source: bytes | str | PathLike[str], name: str = "") -> None:
        if not isinstance(source, bytes | bytearray | memoryview | str | PathLike):
            raise TypeError(f"A Picture takes the bytes of an image file or a path, not {type(source).__name__}.")
        self.source = source if isinstance(source, str | PathLike) else bytes(source)
        self.name = name or ("picture" if isinstance(self.source, bytes) else str(source))

    def __str__(self) -> str:
        """What the model reads where a tool has put it deep inside other data."""
        return f"({self.name} is not shown: a tool must return a Picture alone, or in a flat list)"
