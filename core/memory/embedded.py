"""How much of each session has been embedded for search by meaning."""

from dataclasses import dataclass

from ..contracts.verbatim import Verbatim
from ..store.table import Table


@dataclass(frozen=True, slots=True)
class EmbeddedUpTo:
    """The place in a session's journal up to which one model's embeddings are in one index."""

    model: str
    seq: int = 0
    updated: float = 0.0
    """The session's `updated` when its journal was last read to the end."""
    index: Verbatim = ""
    """The id of an outside index. Empty for the store's own."""


EMBEDDED = Table(
    "embedded", EmbeddedUpTo, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""By session, scoped to it, and tagged with its instance."""

GIVEN = Table("given_to_index", bool, kept="until removed", on_erase_person="nothing personal", on_restore="kept")
"""The sessions of which an index may hold something. Keyed by the index's id and the session's, and tagged with the
former. They are not scoped to their sessions, so that erasing those leaves them.
"""
