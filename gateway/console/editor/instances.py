"""Tells whose each instance's folder is.

A folder's name ends in a hash, so it can't be turned back into an id. The id is looked for once, and is then kept in
a small file in the folder.
"""

import asyncio
import contextlib
from collections.abc import Iterable
from pathlib import Path

from ....core.agents.spec import folder_name
from ....core.contracts.sessions import Session
from ....core.memory.folders import folders_of_instances
from ....core.store.listing import latest_first
from ...daemon.app import App

_LABEL = ".instance"
"""The file that holds the id. It is empty if no session had an id that fits the folder."""
_LATEST = 500
"""The instances of so many of the latest sessions are known even if they have no folder."""


async def known_instances(app: App) -> list[Session]:
    """The latest sessions, and then a session without an id for each instance that has a folder."""
    latest = await app.store.sessions(limit=_LATEST)
    labels = await asyncio.to_thread(lambda: {folder: _label(folder) for folder in folders_of_instances(app.home)})
    if unknown := {folder: label for folder, label in labels.items() if not label}:
        people = await app.names.people_matching("")
        likely = [*(session.instance_id for session in latest), *people, *(f"web:{one}" for one in people)]
        ids = await asyncio.to_thread(_by_folder_name, likely)
        ids |= await _search(app, {folder.name for folder, label in unknown.items() if label is None} - ids.keys())
        found = {folder: ids.get(folder.name, "") for folder in unknown}
        await asyncio.to_thread(_write_labels, {folder: one for folder, one in found.items() if one != unknown[folder]})
        labels |= found
    instances = sorted({(folder.parent.name, label) for folder, label in labels.items() if label})
    return [*latest, *(Session("", agent, instance_id) for agent, instance_id in instances)]


def _label(folder: Path) -> str | None:
    """None if it has none, or one that doesn't fit its name."""
    with contextlib.suppress(OSError, UnicodeError):
        label = (folder / _LABEL).read_bytes().decode()
        if not label or folder_name(label) == folder.name:
            return label
    return None


def _write_labels(labels: dict[Path, str]) -> None:
    for folder, label in labels.items():
        with contextlib.suppress(OSError):  # It has just been erased, or the disk is full.
            (folder / _LABEL).write_bytes(label.encode())


def _by_folder_name(instance_ids: Iterable[str]) -> dict[str, str]:
    return {folder_name(instance_id): instance_id for instance_id in instance_ids}


async def _search(app: App, names: set[str]) -> dict[str, str]:
    """By these names of folders, the ids of their instances. It goes back through the sessions until it has all."""
    found: dict[str, str] = {}
    if names:
        async for session in latest_first(app.store, None, None, None):
            if (name := folder_name(session.instance_id)) in names:
                found[name] = session.instance_id
                if len(found) == len(names):
                    break
    return found
