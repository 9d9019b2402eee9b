"""Where drafts lie in Sayso's home."""

import json
import os
import stat
import subprocess
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

from ..contracts.sessions import Session
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..sandbox.view import real
from ..workspace.undo.trees import short_hash, walk

T = TypeVar("T")

LEDGER = "ledger.json"
"""The ledger's name in the folder of a draft, whether that is the current one or a dropped one."""
DISPLACED = Path("/displaced")
"""Where a draft's calls find `DraftFolder.displaced`, which they can only read."""


class DamagedRecord(ToolError):
    """A file in which Sayso keeps what it knows of a draft no longer holds that."""


@dataclass(frozen=True, slots=True)
class DraftFolder:
    """The folder of one session and its tasks, with their draft, their dropped drafts and their `/tmp`."""

    path: Path

    @classmethod
    def of(cls, home: Path, session: Session) -> "DraftFolder":
        return cls(drafts_in(home) / short_hash(session.root_id))

    @property
    def scratch(self) -> Path:
        """What the session's calls see as `/tmp`."""
        return self.path / "tmp"

    @property
    def current(self) -> Path:
        """The draft that the session works in. To drop it is to move this folder into `dropped`."""
        return self.path / "current"

    @property
    def dropped(self) -> Path:
        """Has a folder for each dropped draft, named after the time in nanoseconds."""
        return self.path / "dropped"

    @property
    def layer(self) -> Path:
        """The overlay's upper folder."""
        return self.current / "layer"

    @property
    def ledger(self) -> Path:
        return self.current / LEDGER

    @property
    def bases(self) -> Path:
        """Copies of the workspace's versions from which the draft's files descend, for merging."""
        return self.current / "bases"

    @property
    def displaced(self) -> Path:
        """The versions of others' files that a member's calls have overwritten or removed."""
        return self.current / "displaced"

    @property
    def frozen(self) -> Path:
        """The copy from which the latest card was drawn."""
        return self.current / "frozen"

    @property
    def frozen_files(self) -> Path:
        """The frozen copy's new versions of files."""
        return self.frozen / "files"

    @property
    def frozen_record(self) -> Path:
        """Says what the frozen copy would do. Without it, the copy is not complete."""
        return self.frozen / "frozen.json"

    @property
    def receipt(self) -> Path:
        """Says what was applied last, and by which call."""
        return self.path / "applied.json"

    @property
    def mount(self) -> Path:
        """Has the overlay's work folder and its mount point, which hold nothing of value."""
        return self.path / "mount"

    @property
    def lock(self) -> Path:
        """Locked by the process that is using the draft. The kernel would not refuse a second mount."""
        return self.path.parent.with_name("locks") / f"draft-{self.path.name}"

    def dropped_drafts(self) -> list[Path]:
        """The folder of each dropped draft, oldest first."""
        return sorted(self.dropped.glob("[0-9]*"), key=dropped_at)


def dropped_at(dropped: Path) -> float:
    """When the draft in this folder was dropped."""
    return int(dropped.name) / 1e9


def drafts_in(home: Path) -> Path:
    return real(home / "drafts")


def make_private(folder: Path) -> None:
    """Make a folder, and those above it, for Sayso's user alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(0o700, exist_ok=True)


def remove_tree(top: Path) -> None:
    """Remove a folder that commands have filled, however deep or closed its folders are."""
    for path, status in walk(str(top)):
        if stat.S_ISDIR(status.st_mode) and ~status.st_mode & stat.S_IRWXU:
            nofollow.set_mode(Path(path), stat.S_IRWXU)
    if os.path.lexists(top):
        removal = subprocess.run(["rm", "-rf", "--", top], env={"PATH": os.defpath}, capture_output=True)
        if removal.returncode:
            raise OSError(removal.stderr.decode(errors="replace").strip())


def save(path: Path, value: Any) -> None:
    """Store a dataclass as JSON, in one step. Python's own writer also takes file names that are not UTF-8."""
    nofollow.write(path, json.dumps(value, default=_by_field).encode())


def load(path: Path, shape: type[T]) -> T | None:
    """What `save` stored. None if there is no such file. Raises `DamagedRecord`."""
    try:
        value: T = _adapter(cast(type, shape)).validate_python(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except ValueError:
        raise DamagedRecord(f"{path} is damaged. Restore it from a backup, or move it away.") from None
    return value


def _by_field(value: Any) -> dict[str, Any]:
    """`asdict` would first copy all that the value holds."""
    return {name: getattr(value, name) for name in _field_names(value.__class__)}


@cache
def _field_names(shape: type) -> tuple[str, ...]:
    return tuple(field.name for field in fields(shape))


@cache
def _adapter(shape: type) -> TypeAdapter[Any]:
    return TypeAdapter(shape)
