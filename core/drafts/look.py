"""Shows a draft as it is now, without asking about it. A waiting card, and its frozen copy, stay as they are."""

from collections.abc import Callable, Sequence
from copy import copy as shallow_copy
from dataclasses import dataclass
from pathlib import Path

from ..contracts.tools import Preview
from ..loop.advance import load
from ..loop.engine import Engine
from .applying import card
from .applying.commands import last_commands
from .applying.frozen import freeze
from .draft import Draft
from .folders import DraftFolder
from .layer.working_copy import WorkingCopy


@dataclass(frozen=True, slots=True)
class Look:
    """A draft as a card would show it. The preview is empty if it has nothing to show."""

    preview: Preview
    warnings: tuple[str, ...] = ()
    obstacles: tuple[str, ...] = ()
    """A sentence for each thing that keeps it from being applied."""


class _FolderForLooking(DraftFolder):
    """The same draft, with a place of its own for the frozen copy."""

    @property
    def frozen(self) -> Path:
        return self.current / "look"


async def look_at(engine: Engine, session_id: str, draft: Draft) -> Look:
    """It works beside any turn, task or process that is using the draft. Raises `ToolError` or `OSError`."""
    run = await load(engine, session_id)
    if run is None:
        return Look(Preview(""))
    async with draft.visit(None) as visit:
        await run.look_for_secrets()
        mask = run.secrets.text
        commands = await last_commands(engine, run.session, await draft.state(), mask)
        return await draft.with_ledger(lambda: _look(visit.working, commands, mask))


def _look(working: WorkingCopy, commands: Sequence[str], mask: Callable[[str], str]) -> Look:
    if working.ledger.excess:
        return Look(Preview(""), obstacles=(f"The draft {working.ledger.excess}, which is over the limit.",))
    aside = shallow_copy(working)
    aside.folder = _FolderForLooking(working.folder.path)
    aside.thaw()  # A crash may have left an earlier look.
    try:
        frozen, obstacles = freeze(aside, with_packages=False)
        has_content = bool(frozen.changes or frozen.deliveries)
        drawn = card.draw(frozen, aside.folder.frozen_files, aside.ledger, commands if has_content else (), mask)
    finally:
        aside.thaw()
    return Look(drawn.preview, drawn.warnings, tuple(map(mask, obstacles)))
