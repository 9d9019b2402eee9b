"""Chooses each call's workplace, and keeps one `Draft` for each session that has one."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from weakref import WeakValueDictionary

from ..contracts.sessions import Session
from ..contracts.tools import Context, ToolError
from ..loop.engine import Engine, Run
from ..sandbox.sandbox import Sandbox
from ..sandbox.view import real
from ..workspace.real_folder import RealFolder
from ..workspace.workplace import Workplace
from .applying.journal import Applier, unfinished_workspaces
from .draft import Draft
from .folders import DraftFolder
from .layer.support import Obstacle, find_obstacle, obstacle_in
from .workplace import InDraft

log = logging.getLogger(__name__)

DRIVER = "draft"
"""The name of the driver of a turn that asks about a draft."""
AGENTS_OWN = ("model", DRIVER)
"""The drivers whose calls are the agent's. A person's or a program's given call works in the real folder."""
_CHECK_AGAIN = 300.0
"""Seconds for which it is taken as known whether a workspace can have drafts."""
_DRAFTS_REMEMBERED = 64


@dataclass
class Drafts:
    """The `Workplaces` of a Sayso. Other subjects reach drafts through it, as `App.drafts`."""

    engine: Engine
    sandbox: Sandbox
    real_folder: RealFolder
    _drafts: WeakValueDictionary[tuple[str, Path], Draft] = field(default_factory=WeakValueDictionary)
    _recent: deque[Draft] = field(default_factory=lambda: deque(maxlen=_DRAFTS_REMEMBERED))
    """Keeps the latest drafts in `_drafts`, with what they know of their ledgers."""
    _obstacles: dict[Path, tuple[float, asyncio.Future[Obstacle | None]]] = field(default_factory=dict)

    def draft_of(self, session: Session, workspace: Path) -> Draft:
        """The draft of the session, or of the session that it is a task of. It need not have anything yet."""
        workspace = real(workspace)
        draft = self._drafts.get((session.root_id, workspace))
        if draft is None:
            folder = DraftFolder.of(self.sandbox.config.home, session)
            draft = Draft(self.sandbox, self.real_folder.recorder, folder, workspace)
            self._drafts[session.root_id, workspace] = draft
            self._recent.append(draft)
        return draft

    def draft_for(self, work: Run | Context) -> Draft:
        """The draft in which this turn or call works."""
        return self.draft_of(work.session, work.workspace)

    async def of(self, context: Context, *, host: bool = False) -> Workplace:
        """A call that changes something runs where it was assessed or asked about, whatever has changed since."""
        passed = context.assessment
        mode = self.engine.gate.mode(context)
        wants_draft = mode in ("draft", "auto")
        if host or context.turn.driver not in AGENTS_OWN:
            return self.real_folder
        draft = self.draft_for(context)
        state = await draft.state()
        if self.sandbox.backend.kind != "bubblewrap":  # Nothing else keeps a command in a draft, even one that waits.
            in_draft = False
        elif passed and not passed.read_only:
            in_draft = passed.drafted
        elif context.asked_for_real_folder:
            in_draft = False
        else:  # A draft that has work in it stays in use until that is decided, even if the mode has changed.
            in_draft = state.has_changes or (wants_draft and not await self.obstacle(context.workspace))
        if in_draft:
            return InDraft(self.sandbox, self.real_folder.recorder, draft, state)
        return replace(self.real_folder, in_place_of_draft=wants_draft, edits_share_card=mode == "draft")

    async def once_applied(self, context: Context) -> Workplace:
        state = await self.draft_for(context).state()
        return await self.of(context) if state.has_changes and not state.elsewhere else self.real_folder

    async def obstacle(self, workspace: Path) -> str:
        """Why this workspace can't have drafts, as a phrase. Empty if it can."""
        workspace, instances = real(workspace), real(self.sandbox.config.home / "instances")
        if workspace.is_relative_to(instances):
            # The chats' own workspaces lie side by side, so one trial mount of an empty one speaks for them all.
            found = await self._remembered(instances, lambda: find_obstacle(self.sandbox, instances / ".none"))
            found = found or await self._remembered(workspace, lambda: obstacle_in(workspace))
        else:
            found = await self._remembered(workspace, lambda: find_obstacle(self.sandbox, workspace))
        return found.phrase if found else ""

    async def _remembered(self, folder: Path, check: Callable[[], Obstacle | None]) -> Obstacle | None:
        """What a blocking check of this folder found a short while ago, or else finds now."""
        now = time.monotonic()
        if folder not in self._obstacles or now > self._obstacles[folder][0]:
            self._obstacles = {path: known for path, known in self._obstacles.items() if now <= known[0]}
            self._obstacles[folder] = (now + _CHECK_AGAIN, asyncio.ensure_future(asyncio.to_thread(check)))
        return await asyncio.shield(self._obstacles[folder][1])

    def finish_applying(self) -> None:
        """Finish the drafts that were half applied when a process died. It blocks."""
        for workspace in unfinished_workspaces(self.sandbox.config.home):
            try:
                Applier(self.sandbox, self.real_folder.recorder, workspace).finish_abandoned()
            except (OSError, ToolError) as error:
                log.error("A draft is half applied to %s, and is tried again at the next call: %s", workspace, error)
