"""The table of the sessions whose model has read outside text."""

from dataclasses import dataclass

from ..contracts.verbatim import Verbatim
from ..store.table import Table


@dataclass(frozen=True, slots=True)
class Exposure:
    """The record that a session's model has read outside text."""

    what: str
    """The latest outside text, such as "a web page"."""
    turn: Verbatim = ""
    """The conversation's turn that read it. Empty if it came by way of another session."""


EXPOSURES = Table(
    "exposure",
    Exposure,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="kept",
    if_unreadable=lambda _: Exposure("outside text"),
)
"""By session, and scoped to it. A conversation shares one with its tasks, since text passes both ways."""
