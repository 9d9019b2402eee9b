"""Keeps a tool's output that is too long for the journal, in a workspace file that the model can read."""

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from core.sandbox import nofollow
from core.spill import Spill

MAX_SAVED = 16_000_000
"""Bytes of a command's output that are saved. The file tools can read a file of this size."""
FILES_KEPT = 10
"""In one workspace. An older file is deleted to make room."""
_PREFIX = "output-"


@dataclass(frozen=True, slots=True)
class Overflow:
    workspace: Path
    home: Path

    def save(self, text: str) -> str:
        """Save text that is already masked. Returns a sentence that says where it is, or why it isn't."""
        name = Path(Spill.for_workspace(0, self.workspace, self.home).folder, f"{_PREFIX}{time.time_ns():x}.txt")
        target = self.workspace.resolve() / name
        try:
            nofollow.write(target.with_name(".gitignore"), b"*\n")
            nofollow.write(target, text.encode(errors="replace"))
            with nofollow.parent(target) as folder:
                for old in sorted(target.parent.glob(f"{_PREFIX}*.txt"))[:-FILES_KEPT]:
                    with contextlib.suppress(OSError):
                        os.unlink(old.name, dir_fd=folder)
        except OSError as error:
            return f"The rest could not be saved: {error.strerror}."
        return f"The rest is in {name}."
