"""What a session is called, and who began it.

A session may be stored before anything is said in it, as by `/new`, and its row never changes afterwards. So one that
has no title of its own is called after the start of its journal.
"""

import contextlib
from dataclasses import dataclass
from pathlib import PurePath

from ..contracts.journal import Began, Direct, Entry, Notice, Said
from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Store
from ..store.unreadable import Unreadable
from ..text.markup import clip
from .endings import describe

TITLE_LENGTH = 60
_LOOKS = (2, 100)
"""How many entries are read, in turn. Most journals start with a turn and its message."""


@dataclass(frozen=True, slots=True)
class Opening:
    """How a session began."""

    title: str
    """Empty if nothing has happened in it."""
    person: Person | None = None
    """Whose its first turn was."""


async def opening_of(store: Store, session: Session) -> Opening:
    journal: list[Entry] = []
    with contextlib.suppress(Unreadable):  # A damaged session is still listed.
        for limit in _LOOKS:
            journal = [entry for _, entry in await store.journal(session.id, 0, limit)]
            if len(journal) < limit or (_starter(journal) and (session.title or _first_words(journal))):
                break
    return Opening(session.title or _first_words(journal) or _first_deed(journal), _starter(journal))


def _starter(journal: list[Entry]) -> Person | None:
    return next((entry.turn.person for entry in journal if isinstance(entry, Began)), None)


def _first_words(journal: list[Entry]) -> str:
    said = (clip(entry.text, TITLE_LENGTH) for entry in journal if isinstance(entry, Said))
    return next(filter(None, said), "")


def _first_deed(journal: list[Entry]) -> str:
    """The title of a session in which nobody has written: a file or a quote, a call such as `/run`'s, or a notice."""
    for entry in journal:
        match entry:
            case Said(attachments=[first, *_]):
                return clip(PurePath(first.path).name, TITLE_LENGTH)
            case Said(quote=quote) if quote:
                return clip(quote, TITLE_LENGTH)
            case Direct(call):
                return describe(call, TITLE_LENGTH)
            case Notice(text):
                return clip(text, TITLE_LENGTH)
    return ""
