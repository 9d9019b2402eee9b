"""Puts an unpacked backup in the place of what a home holds. A crash midway is finished by the next command."""

import contextlib
import os
import time
from pathlib import Path

from ...channels.registration import CHANNEL_DEVICES, CHANNEL_SECRETS
from ...core.browser.folder import PROFILES
from ...core.mcp.logins.folder import LOGINS
from ...core.providers.table import KEPT_ROWS
from ...core.store.file_lock import is_locked
from ..daemon.lock import lock_home

STAGE = "restoring"
REPLACED = "replaced"
DRAFTS = "drafts"
ALERTS = "alerts.json"
"""Which faults the owners have been told of. No backup holds it, and a restore or a repair ends it."""
LOCAL = frozenset(
    {"http-token", "http-token.lock", "daemon.json", "sayso.lock", "nodes", "guards", "locks", "logs", STAGE, REPLACED}
    | {CHANNEL_DEVICES, KEPT_ROWS}
)
"""What belongs to this machine: no backup holds it, and no restore touches it."""


def is_bulk(name: str) -> bool:
    """A model or an earlier backup. No backup holds such a file, so a restore leaves it where it is."""
    return name.endswith(".gguf") or (name.startswith("sayso-backup-") and name.endswith(".tar.gz"))


def is_secrets(name: str) -> bool:
    """Of a name at the top of home: `.env`, a copy such as `.env.bak`, or a folder of logins or keys."""
    return name.startswith(".env") or name in (PROFILES, LOGINS, CHANNEL_SECRETS)


def is_staged(home: Path) -> bool:
    return _is_offered(home) or is_half_swapped(home)


def is_half_swapped(home: Path) -> bool:
    """The home is then part old and part new, and nothing may use it until `swap_in` has finished."""
    return any((home / STAGE / step).exists() for step in ("accepted", "entering"))


def _is_offered(home: Path) -> bool:
    """Only while `sayso restore` waits. One that was interrupted must not take effect at some later start."""
    return (home / STAGE / "ready").exists() and is_locked(home / STAGE / "sayso.lock")


def place_for_replaced(home: Path) -> Path:
    """A new folder's path. The names sort by time."""
    return home / REPLACED / f"{time.strftime('%Y%m%d-%H%M%S')}-{time.time_ns() % 10**6:06}"


def swap_in(home: Path) -> Path:
    """Returns the folder that now holds what was replaced. Raises `HomeBusy`."""
    ready, accepted, entering, leaving = (home / STAGE / step for step in ("ready", "accepted", "entering", "leaving"))
    aside = place_for_replaced(home)
    with lock_home(home):
        if _is_offered(home):
            with contextlib.suppress(FileNotFoundError):  # It has just been called off.
                ready.rename(accepted)
        if accepted.exists():
            leaving.mkdir(exist_ok=True)
            for path in list(home.iterdir()):
                kept = is_secrets(path.name) and not os.path.lexists(accepted / path.name)
                if not (kept or path.name in LOCAL):
                    path.rename(leaving / path.name)
            _carry_bulk(leaving, accepted)
            accepted.rename(entering)
        if entering.exists():
            for path in list(entering.iterdir()):
                path.rename(home / path.name)
            if leaving.exists():
                aside.parent.mkdir(0o700, exist_ok=True)
                leaving.rename(aside)
            entering.rmdir()
    return aside


def _carry_bulk(old: Path, new: Path) -> None:
    """No link is followed on either side, since it may lead out of home."""
    for folder, folders, names in os.walk(old):
        if Path(folder) == old and DRAFTS in folders:  # A backup holds each draft whole.
            folders.remove(DRAFTS)
        for name in filter(is_bulk, names):
            target = new.resolve() / Path(folder, name).relative_to(old)
            with contextlib.suppress(OSError, RuntimeError):  # It then stays with what was replaced.
                if target.resolve() == target and not target.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    Path(folder, name).rename(target)
