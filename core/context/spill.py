"""Text that is too long for a request: the model sees its ends, and can page through the rest in a file."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..sandbox import nofollow
from ..sandbox.view import TMP

log = logging.getLogger(__name__)

_WIDTH = 400  # Files are paged by line, so no line may be longer than the smallest page.


@dataclass(frozen=True, slots=True)
class Spill:
    """The rule for long texts in a request: the size over which one is cut, and the folder that has it whole."""

    over: int = 2**62
    """Bytes."""
    folder: str = ""
    """As the model names it: relative to the workspace, or in `/tmp`."""
    scratch: str = ""
    """For a folder in `/tmp`, where the session's `/tmp` really is."""

    @classmethod
    def for_workspace(cls, over: int, workspace: Path, home: Path, scratch: Path | None = None) -> "Spill":
        """A session with a `/tmp` of its own uses that, since the texts may show a draft that no other may see."""
        # In a user's home folder, `.sayso` is Sayso's own home, which tools can't read.
        folder = ".sayso-results" if workspace / ".sayso" == home else ".sayso/results"
        return cls(over, f"{TMP}/{folder}", str(scratch)) if scratch else cls(over, folder)

    def real_folder(self, workspace: Path) -> Path:
        """Where the daemon finds the folder."""
        if self.scratch:
            return Path(self.scratch) / Path(self.folder).relative_to(TMP)
        return workspace.resolve() / self.folder

    def exceeded_by(self, text: str) -> bool:
        return len(text) * 4 > self.over and len(text.encode()) > self.over

    def path(self, text: str) -> str:
        return f"{self.folder}/{hashlib.sha256(text.encode()).hexdigest()[:16]}.txt"

    def shown(self, text: str, page_of: tuple[str, int] | None = None) -> str:
        """The text as the model sees it.

        `page_of` is the spill file and the line that `text` was read from, which saves a file of a file.
        """
        if not self.exceeded_by(text):
            return text
        lines = _lines(text)
        room = min(self.over, 16_000) if page_of is None else self.over
        head = _within(lines, room * 2 // 3) or lines[:1]
        if page_of:
            more = f"[Sayso: read_file {page_of[0]} from line {page_of[1] + len(head)} for more.]"
            return "\n".join([*head, more])
        tail = _within(reversed(lines[len(head) :]), room // 6)[::-1]
        gap = (
            f"[Sayso: this is too long to show. All {len(lines):,} lines are in {self.path(text)}. "
            f"To go on, read_file from line {len(head) + 1}, or search the file.]"
        )
        return "\n".join([*head, gap, *tail])

    def save(self, texts: Iterable[str], workspace: Path) -> None:
        """Write the files that are missing. The journal has the text, so they may be deleted at any time."""
        folder = self.real_folder(workspace)
        for text in texts:
            try:
                if not (target := folder / Path(self.path(text)).name).exists():
                    nofollow.write(target.parent / ".gitignore", b"*\n")
                    nofollow.write(target, "\n".join([*_lines(text), ""]).encode())
            except OSError as error:
                log.warning("A long text could not be saved under %s: %s", folder, error.strerror)


def _lines(text: str) -> list[str]:
    """Every piece of a quoted line keeps the mark, so that none can pass for a person's or Sayso's own words."""
    pieces = []
    for line in text.splitlines():
        mark = "> " if line.startswith("> ") else ""
        pieces += [line[:_WIDTH], *(mark + line[at : at + _WIDTH] for at in range(_WIDTH, len(line), _WIDTH))]
    return pieces


def _within(lines: Iterable[str], room: int) -> list[str]:
    taken = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        taken.append(line)
    return taken
