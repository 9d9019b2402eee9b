"""Erases the notes and skills that were removed in the console, once `undo.keep` has passed."""

import asyncio
import logging
from pathlib import Path

from ...core.clock.leaps import expiry
from ...core.memory.folders import folders_of_instances, folders_of_notes
from ...core.workspace.removed import Bin
from ..daemon.app import App

log = logging.getLogger(__name__)

_CHECK = 3600


def install(app: App) -> None:
    async def expire() -> None:
        while True:
            await asyncio.to_thread(_expire, app.home, await expiry(app.store, app.settings.undo.keep))
            await asyncio.sleep(_CHECK)

    app.hooks.services.add(expire)


def _expire(home: Path, before: float) -> None:
    for folder in {home, *folders_of_instances(home), *folders_of_notes(home)}:
        try:
            Bin(home, folder).expire(before)
        except OSError as error:
            log.warning("Couldn't erase what was removed from %s: %s", folder, error)
