"""Records what a tool call changes in its workspace, within the configured limits."""

import asyncio
import contextlib
import logging
import stat
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from pathlib import Path

from config.sandbox import UndoSettings
from core.contracts.tools import Context, ToolError
from core.sandbox.view import View
from core.undo.history import History, short_hash
from core.undo.trees import Listing, alone, walk

log = logging.getLogger(__name__)

SCRATCH = (".sayso", ".sayso-results")
_REBUILT = ("node_modules", ".venv", ".tox", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")
UNTRACKED = frozenset((".git", *SCRATCH, *_REBUILT))
"""Git's own history, Sayso's scratch files, and folders that a build makes again."""


def tracked(view: View) -> Listing:
    hidden = set(map(str, view.hidden))
    return walk(str(view.workspace), lambda path, name: name in UNTRACKED or path in hidden)


def chat_of(context: Context) -> str:
    """A task's changes belong to the chat that started it."""
    return context.session.root or context.session.id


@dataclass
class Recorder:
    folder: Path
    settings: UndoSettings
    _histories: dict[str, History] = field(default_factory=dict)

    def history(self, workspace: Path) -> History:
        return self._history(short_hash(str(workspace)))

    def covers_file(self, target: Path) -> bool:
        return not target.exists() or target.stat().st_size <= self.settings.max_megabytes * 1_000_000

    def survey(self, view: View) -> Listing | None:
        """All that a command could change, or None if that is over the limits."""
        listing, size, files = [], 0, 0
        for path, status in tracked(view):
            listing.append((path, status))
            if not stat.S_ISDIR(status.st_mode):
                size, files = size + status.st_size, files + 1
            if size > self.settings.max_megabytes * 1_000_000 or files > self.settings.max_files:
                return None
        return listing

    def command(self, context: Context, view: View) -> contextlib.AbstractAsyncContextManager[None]:
        return self._recording(context, view, lambda: self.survey(view), lambda: tracked(view))

    def edit(self, context: Context, view: View, target: Path) -> contextlib.AbstractAsyncContextManager[None]:
        def listing() -> Listing:
            paths = (path for path in (target, *target.parents) if path.is_relative_to(view.workspace))
            return [found for path in paths for found in alone(str(path))]

        if any(target.is_relative_to(view.workspace / name) for name in SCRATCH):
            return contextlib.nullcontext()
        return self._recording(
            context, view, lambda: listing() if self.covers_file(target) else None, listing, lasts=False
        )

    def expire(self) -> None:
        for folder in self.folder.glob("*"):
            self._history(folder.name).expire()

    def _history(self, name: str) -> History:
        return self._histories.setdefault(name, History(self.folder / name, self.settings))

    @contextlib.asynccontextmanager
    async def _recording(
        self,
        context: Context,
        view: View,
        before: Callable[[], Listing | None],
        after: Callable[[], Listing],
        lasts: bool = True,
    ) -> AsyncIterator[None]:
        turn = context.turn
        while turn.report_to:
            turn = turn.report_to.turn
        history, call = self.history(view.workspace), f"{context.session.id}/{context.call.id}"
        record = history.record_of(chat_of(context), turn.id)

        def sent_meanwhile(path: str) -> bool:
            return lasts and f"{path}/".startswith(f"{view.workspace}/inbox/")

        try:
            await asyncio.to_thread(lambda: history.begin(record, turn.person.id, call, before()))
        except OSError as error:
            raise ToolError(f"Nothing was done, because the copy for /undo couldn't be saved: {error}.") from None
        try:
            yield
        finally:
            try:
                await asyncio.to_thread(lambda: history.finish(record, call, after(), sent_meanwhile))
            except OSError as error:  # The call did run, and `/undo` treats it like one that a crash cut off.
                log.warning("Couldn't note what a call changed: %s", error)
