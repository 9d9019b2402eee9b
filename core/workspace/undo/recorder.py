"""Records what a tool call changes in its workspace, within the configured limits."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ....config.sandbox import UndoSettings
from ...contracts.tools import Context, ToolError
from ...sandbox.view import View
from . import remains
from .history import ChangingCall, History
from .trees import short_hash
from .watched import SCRATCH, TrackedFiles

log = logging.getLogger(__name__)


@dataclass
class Recorder:
    """What tools tell of their changes, so that `/undo` can revert them. It has a `History` for each workspace."""

    folder: Path
    settings: UndoSettings
    _histories: dict[str, History] = field(default_factory=dict)

    def history(self, workspace: Path) -> History:
        return self._history(short_hash(str(workspace)))

    def covers_file(self, target: Path) -> bool:
        return not target.exists() or target.stat().st_size <= self.settings.max_megabytes * 1_000_000

    @contextlib.asynccontextmanager
    async def command(self, context: Context, view: View, lasting: Sequence[str]) -> AsyncIterator[None]:
        """`lasting` says what the command may do that undo can't take back."""
        history, work, watched = self.history(view.workspace), self._work(context, view), TrackedFiles(view)
        with contextlib.ExitStack() as held:
            await _begin(lambda: history.begin(work, watched, lasting, held, pictured=True))
            refs = await asyncio.to_thread(remains.refs, watched)
            try:
                yield
            finally:
                await _finish(lambda: history.finish(work, watched, lambda: remains.after_command(watched, refs)))

    @contextlib.asynccontextmanager
    async def unrecorded(
        self, context: Context, view: View, lasting: Sequence[str], *, background: bool = False
    ) -> AsyncIterator[None]:
        """For work that can't be undone. Meanwhile, no other turn's command is sure to be the cause of a change."""
        history, work, watched = self.history(view.workspace), self._work(context, view, background), TrackedFiles(view)
        with contextlib.ExitStack() as held:
            await _begin(lambda: history.begin(work, watched, lasting, held, pictured=False))
            try:
                yield
            finally:
                await _finish(lambda: history.finish(work, watched))

    async def note(self, context: Context, view: View, lasting: Sequence[str]) -> None:
        """For what a command turns out to have done that undo can't take back."""
        await _finish(lambda: self.history(view.workspace).note(self._work(context, view), lasting))

    async def edit(self, context: Context, view: View, target: Path, write: Callable[[], None]) -> None:
        """Have `write` change `target`, and make the folders above it."""
        if scratch := [name for name in SCRATCH if target.is_relative_to(view.workspace / name)]:
            async with self.unrecorded(context, view, [remains.untracked(scratch[0])]):
                return await asyncio.to_thread(write)
        paths = [str(path) for path in (target, *target.parents) if path.is_relative_to(view.workspace)]
        history = self.history(view.workspace)
        await asyncio.to_thread(history.edit, self._work(context, view), TrackedFiles(view), paths, write)

    def expire(self, before: float) -> None:
        for folder in self.folder.glob("*"):
            self._history(folder.name).expire(before)

    def _history(self, name: str) -> History:
        return self._histories.setdefault(name, History(self.folder / name, self.settings))

    def _work(self, context: Context, view: View, background: bool = False) -> ChangingCall:
        turn = context.turn
        while turn.report_to:
            turn = turn.report_to.turn
        record = self.history(view.workspace).record_of(
            context.session.root_id, turn.origin if turn.driver == "draft" else turn.id
        )
        return ChangingCall(record, turn.person.id, f"{context.session.id}/{context.call.id}", background)


async def _begin(begin: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(begin)
    except OSError as error:
        raise ToolError(f"Nothing was done, because the record for /undo couldn't be saved: {error}.") from None


async def _finish(finish: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(finish)
    except OSError as error:  # The call did run, and `/undo` treats it like one that a crash cut off.
        log.warning("Couldn't note what a call changed: %s", error)
