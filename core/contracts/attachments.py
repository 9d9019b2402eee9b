"""A file that comes with a message or a result."""

from dataclasses import dataclass

from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file in the workspace that goes with a message or a tool's result."""

    path: Verbatim
    """Relative to the workspace."""
    media_type: Verbatim
    size: int
    voice: bool = False
    """Someone speaking, to be transcribed."""
    kept: Verbatim = ""
    """For a picture, the key of its fitted copy in the store."""
