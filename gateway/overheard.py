"""Keeps a bounded tail of what was said around the bot, and who takes part in its threads."""

from dataclasses import dataclass, replace

from core.markup import clip
from core.store.table import Table

MAX_LINES = 20
MAX_THREAD_LINES = 100
MAX_LINE = 1000


@dataclass(frozen=True, slots=True)
class Nearby:
    lines: tuple[str, ...] = ()
    """Overheard since the last request."""
    speakers: tuple[str, ...] = ()
    """The first two people to write since the bot was first addressed here."""

    def hearing(self, line: str) -> "Nearby":
        return replace(self, lines=(*self.lines, clip(line, MAX_LINE))[-MAX_LINES:])

    def joined_by(self, person_id: str) -> "Nearby":
        return replace(self, speakers=tuple(dict.fromkeys((*self.speakers, person_id)))[:2])


NEARBY = Table("nearby", Nearby)
"""By address."""
