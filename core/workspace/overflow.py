"""Keeps a tool's output that is too long for the journal, in a file that the model can read.

The file is compressed. Otherwise `grep -r` would find earlier outputs, and each search would be longer than the last.
"""

import contextlib
import gzip
import io
import os
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from ..context.spill import Spill
from ..contracts.tools import ToolError
from ..sandbox import nofollow

MAX_SAVED = 16_000_000
"""Bytes of a command's output that are saved. The file tools can read a file of this size."""
FILES_KEPT = 10
"""How many outputs one workspace keeps. An older file is deleted to make room."""
_NAME = "output-{}.txt.gz"


@dataclass(frozen=True, slots=True)
class Overflow:
    """Saves long outputs as files in one workspace, or in a session's own `/tmp`, and reads them back."""

    workspace: Path
    home: Path
    scratch: Path | None = None
    """Where the session's `/tmp` really is, if it has one."""

    def save(self, text: str) -> str:
        """Save text that is already masked. Returns a sentence that says where it is, or why it isn't."""
        spill = Spill.for_workspace(0, self.workspace, self.home, self.scratch)
        target = spill.real_folder(self.workspace) / _NAME.format(f"{time.time_ns():x}")
        try:
            nofollow.write(target.with_name(".gitignore"), b"*\n")
            nofollow.write(target, gzip.compress(text.encode(errors="replace"), compresslevel=1))
            with nofollow.parent(target) as folder:
                for old in sorted(target.parent.glob(_NAME.format("*")))[:-FILES_KEPT]:
                    with contextlib.suppress(OSError):
                        os.unlink(old.name, dir_fd=folder)
        except OSError as error:
            return f"The rest could not be saved: {error.strerror}."
        return f"The rest is in {spill.folder}/{target.name}, for read_file, search_files or zgrep."

    def unpacked(self, target: Path, data: bytes, limit: int) -> bytes:
        """A file's data, unpacked if it is one that `save` wrote."""
        folder = Spill.for_workspace(0, self.workspace, self.home).folder
        if target.suffix != ".gz" or not target.match(f"{folder}/{_NAME.format('*')}"):
            return data
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (OSError, EOFError, zlib.error):
            raise ToolError(f"{target.name} is damaged.") from None
        if len(data) > limit:
            raise ToolError(f"{target.name} unpacks to over the limit of {limit:,} bytes. Use zcat or zgrep on it.")
        return data
