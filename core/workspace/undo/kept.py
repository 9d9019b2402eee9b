"""The folder in which Sayso keeps every file that it took out of a workspace, under the file's own name.

Nothing here expires, because any of it may be the only copy. A file leaves only by going back to the workspace.
"""

import contextlib
import os
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ...sandbox.view import real
from .trees import short_hash


@dataclass(frozen=True, slots=True)
class KeptFiles:
    """The files that reverts have taken out of one workspace.

    Each revert puts its own on a shelf, which is a subfolder.
    """

    workspace: Path
    folder: Path

    @classmethod
    def of(cls, home: Path, workspace: Path) -> "KeptFiles":
        return cls(workspace, real(home / "kept") / short_hash(str(workspace)))

    @property
    def undone(self) -> Path:
        """The folder of the records that `/redo` reverts."""
        return self.folder / ".undone"

    def held(self, guard: str) -> Path:
        """The record of the protected files that this guard moved here."""
        return self.folder / ".held" / guard / "record.json"

    def new_shelf(self) -> Path:
        """An empty folder, named after the time, for the files of one revert."""
        self.folder.parent.mkdir(0o700, exist_ok=True)
        self.folder.mkdir(exist_ok=True)
        name = time.strftime("%Y-%m-%d-%H%M%S")
        for number in count(1):
            shelf = self.folder / (name if number == 1 else f"{name}-{number}")
            with contextlib.suppress(FileExistsError):
                shelf.mkdir()
                break
        return shelf

    def place(self, shelf: Path, path: str) -> str:
        """Where on the shelf the workspace's file goes, relative to `folder`."""
        return f"{shelf.name}/{path.removeprefix(f'{self.workspace}/').lstrip('/')}"

    def tidy(self, place: str) -> None:
        """Remove the folders above a place that holds no file, as far as they are empty."""
        with contextlib.suppress(OSError):
            for above in Path(place).parents[:-1]:
                with contextlib.suppress(FileNotFoundError):
                    os.rmdir(self.folder / above)

    def holds_files(self) -> bool:
        return any(self.folder.glob("[0-9]*"))
