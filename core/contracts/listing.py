"""What a draft's card shows, taken apart so that a page can show it file by file."""

from dataclasses import dataclass
from typing import Literal

from .verbatim import Verbatim

BETWEEN_PIECES = "\n\n"
"""Stands between the lists and the diffs in the body of a draft's card. None of those has an empty line."""


@dataclass(frozen=True, slots=True)
class PictureChange:
    """Says how to find the two versions of a picture. The card holds neither."""

    path: str
    """In the workspace, quoted as in a URL, since a name need not be UTF-8."""
    before: Verbatim = ""
    """The SHA-256 of the old version. Empty if there is none, or if it is no picture."""
    after: Verbatim = ""


@dataclass(frozen=True, slots=True)
class ListedFile:
    """One path on a draft's card."""

    name: str
    """As the card writes it."""
    change: Literal["new", "changed", "deleted"]
    version: Verbatim
    """A digest of the change, by which the cards of one draft are compared."""
    counts: tuple[int, int] | None = None
    """The lines added and removed."""
    remarks: tuple[str, ...] = ()
    piece: int | None = None
    """Which piece of the card's body is its diff. None if it has none."""
    is_protected: bool = False
    stands_out: bool = False
    """One of the card's warnings is about it."""
    is_moved: bool = False
    """It is one end of a rename: a new file has exactly the content of a deleted one."""
    picture: PictureChange | None = None


@dataclass(frozen=True, slots=True)
class ListedCommit:
    """One commit that a draft would deliver."""

    id: Verbatim
    author: str
    message: str


@dataclass(frozen=True, slots=True)
class ListedHistory:
    """What a draft would do to one repository's history."""

    heading: str
    commits: tuple[ListedCommit, ...]
    """Newest first."""
    unlisted: int
    """How many older commits there are."""
    notes: tuple[str, ...]
    """The card's other lists about the repository, such as that of the branches which move."""


@dataclass(frozen=True, slots=True)
class DraftListing:
    """The index to the body of a draft's card. It has no diff of its own, so the two can't disagree."""

    totals: str
    files: tuple[ListedFile, ...]
    unlisted: int
    """How many more files the body has."""
    bulk: tuple[str, ...]
    """A line for each folder whose files are only counted."""
    histories: tuple[ListedHistory, ...]
    pieces: int
    """How many pieces the body has, apart from the call that is to follow the draft."""
    began: float
    """When the work on the card began. The cards that replace one another have the same."""
    pushed_at: float
    """When the latest push began that has gone with an earlier card."""
