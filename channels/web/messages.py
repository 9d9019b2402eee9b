"""What the console's chat holds, and what its adapter needs in order to keep it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ...core.contracts.people import Address
from ..protocol import Part


@dataclass(frozen=True, slots=True)
class FileNote:
    """The name and size of a message's file, for a page to show."""

    name: str
    size: int
    picture: tuple[int, int] | None = None
    """The width and height of a picture, for which a page keeps room, so that nothing moves as it loads."""
    is_kept: bool = False
    """Its content can be fetched from the transcript. That of Sayso's own files always can."""


@dataclass(frozen=True, slots=True)
class ChatMessage:
    """One message in the console's chat, from either side."""

    id: str
    at: float
    part: Part
    mine: bool = False
    """Written by the person, and not by Sayso."""
    quote: str = ""
    files: tuple[FileNote, ...] = ()

    @property
    def text(self) -> str:
        return "\n".join(block.plain for block in self.part.blocks)


class Transcript(Protocol):
    """Stands where another channel has its platform. Open pages hear of every change."""

    async def add(self, address: Address, message: ChatMessage, contents: Sequence[bytes] = ()) -> None:
        """Does nothing if the id is taken. `contents` has the bytes of each of its files, for download."""

    async def get(self, address: Address, message_id: str) -> ChatMessage | None: ...

    async def revise(self, address: Address, message_id: str, part: Part) -> bool:
        """False if there is no such message."""

    def draft(self, address: Address, part: Part | None) -> None:
        """Show the reply so far, or with None that work goes on. It is not kept."""
