"""The record of one set of changes to a workspace, as it is stored."""

import json
import os
import time
from dataclasses import dataclass, field, fields
from pathlib import Path

from ...sandbox import nofollow
from .trees import Steps, Tree, differences


@dataclass(slots=True)
class Changes:
    """What a turn did. A revert is recorded in the same way, so reverting that in turn brings everything back."""

    person: str
    paths: Steps = field(default_factory=dict)
    """The entries before and after."""
    doubtful: list[str] = field(default_factory=list)
    """Paths that someone else may have changed."""
    open: dict[str, Tree] = field(default_factory=dict)
    """By call: how things last stood during one that has not ended, or that a crash cut off."""
    gaps: bool = False
    """Some of it was over the limits and was not recorded."""
    tried: bool = False
    """It was reverted, except for the paths that remain."""
    scopes: dict[str, list[str]] = field(default_factory=dict)
    """By open call: the only paths that it can change, where those are known."""
    remains: list[str] = field(default_factory=list)
    """What else the turn did, which no revert can take back. Each is a phrase for people."""
    kept: dict[str, str] = field(default_factory=dict)
    """By path: where the file that was there before lies, relative to the workspace's kept folder."""

    def add(self, before: Tree, after: Tree) -> list[str]:
        """Returns the paths that differ."""
        found = differences(before, after)
        for path, (old, new) in found.items():
            first, latest = self.paths.get(path, (old, old))
            if latest != old:
                self.doubtful.append(path)
            self.paths[path] = (first, new)
            if first == new:
                del self.paths[path]
        return list(found)

    @classmethod
    def load(cls, record: Path) -> "Changes":
        return cls(**json.loads(record.read_text()))

    def save(self, record: Path, at: int | None = None) -> None:
        """The file's time orders the records. Without `at`, this one becomes the latest, whatever the clock says."""
        record.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        at = at or max([time.time_ns(), *(other.stat().st_mtime_ns + 1000 for other in records_in(record.parent))])
        self.doubtful, self.remains = sorted(set(self.doubtful)), list(dict.fromkeys(self.remains))
        stored = {part.name: getattr(self, part.name) for part in fields(self)}  # `asdict` would copy each picture.
        nofollow.write(record, json.dumps(stored).encode())
        os.utime(record, ns=(at, at))


def records_in(folder: Path, prefix: str = "") -> list[Path]:
    """Newest first."""
    return sorted(folder.glob(f"{prefix}*.json"), key=lambda record: -record.stat().st_mtime_ns)
