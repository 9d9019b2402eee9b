"""Applies a frozen copy whole or not at all. A file says how far that has come, so that any process can finish it.

The order is: git's objects, which harm nothing; the files; git's refs; and then, past the point of no return, git's
index and the record for `/undo`. A failure before that point takes everything back.
"""

import contextlib
import logging
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ...contracts.ids import new_id
from ...contracts.tools import ToolError
from ...sandbox.sandbox import Sandbox
from ...store.file_lock import locked
from ...workspace.undo import remains
from ...workspace.undo.changes import Changes
from ...workspace.undo.kept import KeptFiles
from ...workspace.undo.recorder import Recorder
from ...workspace.undo.trees import short_hash
from ...workspace.undo.watched import TrackedFiles
from ..folders import DraftFolder, drafts_in, load, make_private, remove_tree, save
from ..git import applying as git_applying
from ..git.delivery import Delivery, add_objects
from ..git.running import Git
from .swaps import Swaps, is_same_mount

log = logging.getLogger(__name__)

Phase = Literal["staging", "files", "refs", "back", "finishing", "over"]


@dataclass
class Receipt:
    """The proof that a call has applied a draft, for when a crash makes that call start again."""

    call: str
    fingerprint: str
    account: str
    """What the agent is told."""
    absorbed: bool = False
    """The draft has taken the applied files as its new bases."""


@dataclass
class Plan:
    """All that is needed to finish applying one draft."""

    draft: str
    """The path of its `DraftFolder`."""
    files: Swaps
    deliveries: list[Delivery]
    receipt: Receipt
    record: str
    """The name of the turn's record for `/undo`."""
    person: str
    phase: Phase = "staging"
    git_began: float = 0.0
    """When a git command last began to change the real repository."""


@dataclass(frozen=True)
class Applier:
    """Applies drafts to one workspace, one at a time. Its methods block."""

    sandbox: Sandbox
    recorder: Recorder
    workspace: Path

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """For as long as the block lasts, no draft is half applied, and no other one is applied."""
        with locked(self._journal.parent.parent.with_name("locks") / f"applying-{self._journal.stem}"):
            plan = load(self._journal, Plan)
            if plan:
                self._resume(plan)
            yield

    def staging_folder(self, draft: DraftFolder) -> Path:
        """A new name on the workspace's disk. That is in the workspace itself only if Sayso's home is on another."""
        if is_same_mount(draft.path, self.workspace):
            return draft.path / f"staging-{new_id()}"
        return self.workspace / f".sayso-apply-{new_id()}"

    def apply(self, plan: Plan) -> str:
        """Call it inside `settled`. Returns what the agent is told. Raises `ToolError` if nothing was applied."""
        frozen = DraftFolder(Path(plan.draft)).frozen
        try:
            make_private(self._journal.parent)
            self._enter(plan, "staging")
            plan.files.stage(frozen / "files")
            for delivery in plan.deliveries:
                git_applying.wait_for_locks(self.workspace, delivery)
                if delivery.pack(frozen).exists():
                    add_objects(self._git(delivery), delivery.pack(frozen))
            self._enter(plan, "files")
        except (OSError, ToolError) as error:
            self._end(plan)
            raise _not_applied(error) from None
        return self._go_on(plan)

    def _resume(self, plan: Plan) -> None:
        """Finish what a crash or a failure left."""
        log.warning("Finishing a draft that was being applied to %s.", self.workspace)
        for delivery in plan.deliveries if plan.phase in ("refs", "back", "finishing") else ():
            git_applying.remove_own_locks(self.workspace, delivery, plan.git_began)
        if plan.phase in ("staging", "over"):
            self._end(plan)
        elif plan.phase == "back":
            self._take_back(plan)
        elif plan.phase == "finishing":
            self._finish(plan)
        else:
            with contextlib.suppress(_NotApplied):  # Its call starts again, and finds out why.
                self._go_on(plan)

    def _go_on(self, plan: Plan) -> str:
        try:
            if plan.phase == "files":
                with self._apart(plan):
                    plan.files.forward()
            for delivery in plan.deliveries:
                self._enter(plan, "refs")
                git_applying.move(self._git(delivery), delivery)
            self._enter(plan, "finishing")
        except (OSError, ToolError) as error:
            plan.files.turn_back()
            self._take_back(plan)
            raise _not_applied(error) from None
        try:
            self._finish(plan)
        except (OSError, ToolError) as error:
            log.error("A draft was applied to %s, but the last steps must be tried again: %s", self.workspace, error)
            return f"{plan.receipt.account} The last steps failed, and are tried again before the next call: {error}"
        return plan.receipt.account

    def _take_back(self, plan: Plan) -> None:
        refs_may_have_moved = plan.phase != "files"
        # On a full disk this may fail. The way back needs no room, and so is taken all the same.
        with contextlib.suppress(OSError):
            self._enter(plan, "back")
        for delivery in plan.deliveries if refs_may_have_moved else ():
            git_applying.move_back(self._git(delivery), delivery)
        with self._apart(plan):
            edited = plan.files.back()
        if edited:
            kept = KeptFiles.of(self.sandbox.config.home, self.workspace)
            shelf = kept.new_shelf()
            for path, slot in edited.items():
                (shelf / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(slot, shelf / path)
            log.warning("A draft was taken back after someone had changed its files. Theirs are kept in %s.", shelf)
        self._end(plan)

    def _finish(self, plan: Plan) -> None:
        draft = DraftFolder(Path(plan.draft))
        for delivery in plan.deliveries:
            self._enter(plan, "finishing")
            plan.receipt.account += git_applying.finish(self._git(delivery), delivery)
        self._record_for_undo(plan)
        if draft.path.exists():  # Its session may have been erased.
            save(draft.receipt, plan.receipt)
        self._end(plan)

    def _record_for_undo(self, plan: Plan) -> None:
        top, history = self.workspace, self.recorder.history(self.workspace)
        steps = {f"{top}/{path}": (change.before, change.after) for path, change in plan.files.changes.items()}
        changes = Changes(plan.person, steps, remains=[remains.COMMITS] if plan.deliveries else [])
        displaced = {f"{top}/{path}": place for path, place in plan.files.displaced().items()}
        history.adopt(history.folder / plan.record, changes, displaced, KeptFiles.of(self.sandbox.config.home, top))

    def _apart(self, plan: Plan) -> contextlib.AbstractContextManager[None]:
        """Keeps `/undo` from blaming these changes on a command that is running in the real folder."""
        paths = [f"{self.workspace}/{path}" for path in plan.files.changes]
        return self.recorder.history(self.workspace).apart(TrackedFiles(self.sandbox.files_in(self.workspace)), paths)

    def _enter(self, plan: Plan, phase: Phase) -> None:
        plan.git_began = time.time()
        earlier, plan.phase = plan.phase, phase
        try:
            save(self._journal, plan)
        except OSError:
            plan.phase = earlier
            raise

    def _end(self, plan: Plan) -> None:
        """Clear up. The slots go only once no journal could lead anyone to read a state from them."""
        try:
            self._enter(plan, "over")
        except OSError:
            self._journal.unlink(missing_ok=True)
        remove_tree(Path(plan.files.staging))
        self._journal.unlink(missing_ok=True)

    def _git(self, delivery: Delivery) -> Git:
        return Git(self.sandbox, self.sandbox.own_commands(self.workspace, write=True), delivery.gitdir)

    @property
    def _journal(self) -> Path:
        return journals_in(self.sandbox.config.home) / f"{short_hash(str(self.workspace))}.json"


class _NotApplied(ToolError):
    """Applying failed, and the workspace is as it was."""


def _not_applied(error: Exception) -> _NotApplied:
    cause = f"{error.strerror}." if isinstance(error, OSError) and error.strerror else str(error)
    return _NotApplied(f"Nothing was applied, and the draft is kept. {cause}")


def journals_in(home: Path) -> Path:
    return drafts_in(home) / "applying"


def unfinished_workspaces(home: Path) -> list[Path]:
    """The workspaces to which a draft is being applied, or was when a process died."""
    plans = (load(journal, Plan) for journal in journals_in(home).glob("*.json"))
    return [Path(plan.files.workspace) for plan in plans if plan]
