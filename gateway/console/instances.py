"""Tells whose each instance's folder is, and what people call the instance.

A folder's name ends in a hash, so it can't be turned back into an id. The id is looked for once, and is then kept in
a small file in the folder.
"""

import asyncio
import contextlib
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from ...channels.protocol import ChannelError, Namer, SendError
from ...core.agents.spec import folder_name
from ...core.contracts.people import Address
from ...core.contracts.sessions import Session
from ...core.memory.folders import folders_of_instances
from ...core.store.listing import _latest_first
from ..daemon.app import App

_LABEL = ".instance"
"""The file that holds the id. It is empty if no session had an id that fits the folder."""
_LATEST = 500
"""The instances of so many of the latest sessions are known even if they have no folder."""
_PATIENCE = 1.5
"""Seconds that one listing waits for the platforms to name their chats. The next goes on where it stopped."""
_NAME_KEPT, _FAILURE_KEPT = 3600.0, 60.0


async def known_instances(app: App) -> list[Session]:
    """The latest sessions, and then a session without an id for each instance that has a folder."""
    latest = await app.store.sessions(limit=_LATEST)
    labels = await asyncio.to_thread(lambda: {folder: _label(folder) for folder in folders_of_instances(app.home)})
    if unknown := {folder: label for folder, label in labels.items() if not label}:
        people = await app.people.matching("")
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
        async for session in _latest_first(app.store, None, None, None):
            if (name := folder_name(session.instance_id)) in names:
                found[name] = session.instance_id
                if len(found) == len(names):
                    break
    return found


class InstanceNames:
    """Names instances, each given as `AGENT/ID`: a group's as its platform does, and any other as `People` does."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._groups: dict[str, tuple[str, float]] = {}
        """By room, its name and when to ask again."""

    async def of(self, instances: Collection[str]) -> dict[str, str]:
        await self._ask_platforms(instances)
        return {instance: self._of_group(instance) or await self._app.people.place(instance) for instance in instances}

    async def matching(self, instances: Collection[str], text: str) -> set[str]:
        """Those whose id, or the name of whose person or group, holds the text in any case."""
        await self._ask_platforms(instances)
        people, wanted = await self._app.people.matching(text), text.casefold()
        return {
            one
            for one in instances
            if _id_of(one).removeprefix("web:") in people or wanted in f"{self._of_group(one)}\n{one}".casefold()
        }

    def _of_group(self, instance: str) -> str:
        agent, _, room = instance.partition("/")
        name = self._groups.get(room, ("", 0.0))[0]
        return name if agent == "main" or not name else f"{name}, with {agent}"

    async def _ask_platforms(self, instances: Collection[str]) -> None:
        rooms = set(map(_id_of, instances)) - await self._app.people.matching("")
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                for room in rooms:
                    await self._ask_platform(room)

    async def _ask_platform(self, room: str) -> None:
        platform, _, chat = room.partition(":")
        link, (name, due) = self._app.links.get(platform), self._groups.get(room, ("", 0.0))
        if not (chat and link and isinstance(link.channel, Namer)) or time.monotonic() < due:
            return
        self._groups[room] = name, time.monotonic() + _FAILURE_KEPT
        with contextlib.suppress(SendError, ChannelError):
            name = await link.channel.name_of(link.outward(Address(platform, chat))) or name
            self._groups[room] = name, time.monotonic() + _NAME_KEPT


def _id_of(instance: str) -> str:
    return instance.partition("/")[2]
