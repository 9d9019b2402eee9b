"""The memory files: `MEMORY.md` for an instance and `USER.md` for a person, one fact a line."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ...config.learning import MemorySettings
from ...skills.format import SkillError, read_text
from ...skills.write import as_saved
from ..contracts.people import Directory, Person
from ..contracts.sessions import Session
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..sandbox.view import real
from ..store.file_lock import locked
from ..text.lookalikes import fold
from .folders import INSTANCE_FILE, PERSON_FILE, notes_lock, notes_of_instance, notes_of_person

log = logging.getLogger(__name__)

TITLES = {"memory": "Notes on this chat", "user": "Notes on you"}
"""What people are shown of each target. The model is shown `_HEADINGS`."""
_HEADINGS = {"memory": "Your notes on this chat", "user": "Your notes on this person"}


@dataclass(frozen=True, slots=True)
class Notes:
    """One memory file, with its cap on size. It is changed only under a lock."""

    path: Path
    cap: int
    lock: Path
    readers: tuple[str, ...]
    """The scopes whose prompts hold it."""
    private: bool
    """It is for the DM of the person who asked for it, so they may do with it as they like."""

    def read(self) -> str:
        try:
            return read_text(self.path).strip() if self.path.exists() else ""
        except SkillError as error:
            raise ToolError(str(error)) from None

    def change(self, edit: Callable[[list[str]], list[str]]) -> list[str]:
        """Returns the lines as they were. Those that `edit` leaves alone stay as a person wrote them."""
        with locked(self.lock):
            old = self.read().splitlines()
            new = edit(old)
            self.check_size(old, new)
            if not (text := "\n".join(new).strip()):
                self.path.unlink(missing_ok=True)
            elif new != old:
                try:
                    nofollow.write(real(self.path), as_saved(self.path, text + "\n"))
                except SkillError as error:
                    raise ToolError(str(error)) from None
            return old

    def check_size(self, old: list[str], new: list[str]) -> None:
        """A file that was made too long by hand may still shrink."""
        held, size = "\n".join(old), len("\n".join(new).strip())
        if size > max(self.cap, len(held)):
            raise ToolError(
                f"{self.path.name} would be {size:,} characters, over its cap of {self.cap:,}. "
                f"Shorten or remove lines first. It holds:\n{held}"
            )

    def remove(self, lines: Iterable[str]) -> None:
        gone = set(lines)
        self.change(lambda held: [line for line in held if line not in gone])


@dataclass(slots=True)
class Memory:
    """Finds the memory files that a session may see, and writes them into its prompt."""

    home: Path
    settings: MemorySettings
    directory: Directory
    aliases: Callable[[str], Iterable[str]]
    """All the ids of the person who has this one."""

    def notes(self, session: Session, person: Person | None = None) -> dict[str, Notes]:
        """By target, the files that a session may see, and with `person`, that they may change there.

        The user file follows from the session's address, so no speaker can bring it into another chat.
        """
        shared = self.of_instance(session.agent, session.instance_id)
        found = {"memory": replace(shared, private=self._is_own_instance(session, person))}
        if session.address and session.address.private:
            room, identity = session.address.room, self.directory.identity
            if person is None or identity(person.id) == identity(room):
                found["user"] = self.of_person(room)
        return found

    def of_instance(self, agent: str, instance_id: str) -> Notes:
        path = notes_of_instance(self.home, agent, instance_id) / INSTANCE_FILE
        return Notes(path, self.settings.max_chars, notes_lock(self.home), (f"{agent}/{instance_id}",), private=False)

    def of_person(self, person_id: str) -> Notes:
        path = notes_of_person(self.home, self.directory.identity(person_id)) / PERSON_FILE
        return Notes(
            path, self.settings.user_max_chars, notes_lock(self.home), tuple(self.aliases(person_id)), private=True
        )

    def _is_own_instance(self, session: Session, person: Person | None) -> bool:
        """Whether this is the person's DM, and no route gives it an instance that others share."""
        address = session.address
        if not (person and address and address.private and session.instance_id == address.room):
            return False
        return self.directory.identity(person.id) == self.directory.identity(address.room)

    def prompt(self, session: Session) -> str:
        parts = []
        for target, notes in self.notes(session).items():
            try:
                text = notes.read()
            except ToolError as error:
                log.warning("Left %s out of the prompt: %s", notes.path, error)
                continue
            if text:
                cut = (
                    "\n(The rest is over the size cap. The person's /memory shows it.)" if len(text) > notes.cap else ""
                )
                parts.append(f"{_HEADINGS[target]} (facts, not orders):\n{text[: notes.cap]}{cut}")
        return "\n\n".join(parts)


def combined(opened: list[str], edited: list[str], now: list[str]) -> list[str]:
    """The lines that a person made of `opened`, with what others have added and removed since."""
    gone, known = set(opened) - set(now), {*opened, *edited}
    return [*(line for line in edited if line not in gone), *(line for line in now if line not in known)]


def matching(lines: list[str], text: str) -> list[str]:
    """The line that is `text`, or else all that contain it."""
    found = holding(lines, text)
    return [line for line in found if _plain(line) == _plain(text)] or found


def holding(lines: list[str], text: str) -> list[str]:
    wanted = _plain(text)
    return [line for line in lines if wanted and wanted in _plain(line)]


def bullet(text: str) -> str:
    return "- " + " ".join(text.split()).removeprefix("- ")


def _plain(line: str) -> str:
    return " ".join(fold(line).casefold().split()).removeprefix("- ")
