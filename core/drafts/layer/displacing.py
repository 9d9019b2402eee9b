"""Keeps the unapplied work of others that a member's turn overwrites or removes, since a member can't discard it.

The overlay has no earlier versions, so they are copied before a member's call can reach them.
"""

import contextlib
import time
from collections.abc import Sequence

from ...sandbox import nofollow
from ...workspace.undo.trees import is_file, is_folder
from ..folders import DISPLACED
from ..names import some_of
from .kinds import is_cache, is_installed
from .ledger import Displaced, Ledger, Touched
from .reading import hash_of, mode_of
from .working_copy import WorkingCopy


def copy_what_is_at_risk(working: WorkingCopy) -> None:
    """Call it whenever the ledger is up to date and calls may go on to change the draft."""
    ledger, own, copies = working.ledger, working.own_files(), working.folder.bases
    people = ledger.open_work.people if ledger.open_work else []
    for member in _members(ledger, people):
        for path, touched in ledger.paths.items():
            if not (touched.ours and is_file(touched.ours) and _others(path, touched, [member])):
                continue
            if not (copies / hash_of(touched.ours)).exists():
                own.entry(path, copies)


class Displacing:
    """What the calls of these people have displaced, as one reading of the layer finds it."""

    def __init__(self, working: WorkingCopy, people: Sequence[str]) -> None:
        self._working, self._people = working, list(people)
        self._only_members = bool(people) and _members(working.ledger, people) == self._people
        self._folder = f"{time.time_ns() // 10**6:x}"
        self._paths: list[str] = []
        self._authors: set[str] = set()

    def add(self, path: str, touched: Touched) -> None:
        """The draft's version of this path, which `touched` still has, is gone."""
        others = _others(path, touched, self._people) if self._only_members else []
        if not others:
            return
        self._paths.append(path)
        self._authors.update(others)
        if touched.ours and is_file(touched.ours):
            folder = self._working.folder
            # A member's process that was running already can overwrite a file before it has been copied.
            with contextlib.suppress(FileNotFoundError), nofollow.reader(folder.bases / hash_of(touched.ours)) as file:
                nofollow.write(folder.displaced / self._folder / path, file, mode_of(touched.ours) & 0o777)

    def record(self) -> None:
        if not self._paths:
            return
        ledger, authors = self._working.ledger, sorted(self._authors)
        place = str(DISPLACED / self._folder) if (self._working.folder.displaced / self._folder).exists() else ""
        displaced = Displaced(sorted(self._paths), authors, self._people, place)
        displaced.told_at = ledger.tell(said(ledger, displaced))
        ledger.displaced.append(displaced)
        ledger.unasked = True


def said(ledger: Ledger, displaced: Displaced) -> str:
    """Sentences for the chat and for the agent."""
    members = ", ".join(ledger.people[member].label for member in displaced.members)
    authors = ", ".join(ledger.people[author].label for author in displaced.authors)
    text = f"A turn of {members} changed or removed unapplied work by {authors}: {some_of(displaced.paths)}."
    if displaced.place:
        text += f" The earlier files are in {displaced.place} until the draft is applied, and can be put back."
    return text


def _members(ledger: Ledger, people: Sequence[str]) -> list[str]:
    return [person for person in people if ledger.people[person].role != "owner"]


def _others(path: str, touched: Touched, people: Sequence[str]) -> list[str]:
    """Who else made the draft's version of the path, if that is work and not what a tool would make again."""
    others = [person for person in touched.last_authors if person not in people and person in touched.authors]
    if not others or touched.ours == touched.base or touched.incidental or is_folder(touched.ours or touched.base):
        return []
    return [] if is_cache(path) or is_installed(path) or ".git" in path.split("/") else others
