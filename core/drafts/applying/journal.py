"""Applies a frozen copy whole or not at all. A journal says how far that has come, so any process can finish it.

The order is: git's objects, which harm nothing; the files; git's refs; and then, past the point of no return, git's
index and the record for `/undo`. A failure before that point takes everything back.
"""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ...contracts.ids import new_id
from ...contracts.tools import ToolError
from ...sandbox.protection.guard import guards_of
from ...sandbox.sandbox import Sandbox
from ...store.file_lock import is_locked, locked
from ...workspace.undo import remains
from ...workspace.undo.changes import Changes
from ...workspace.undo.kept import KeptFiles
from ...workspace.undo.recorder import Recorder
from ...workspace.undo.trees import short_hash
from ...workspace.undo.watched import TrackedFiles
from ..folders import DraftFolder, drafts_in, load, make_private, remove_tree, save
from ..git import applying as git_applying
from ..git.account import GitDelivery
from ..git.delivery import add_objects
from ..git.running import Git
from .progress import Phase, Progress
from .swaps import Swaps, is_same_mount

log = logging.getLogger(__name__)


@dataclass
class Receipt:
    """The proof that a call has applied a draft, for when that call is cut off before its result is stored."""

    call: str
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
    deliveries: list[GitDelivery]
    receipt: Receipt
    record: str
    """The name of the turn's record for `/undo`."""
    person: str
    protected: list[str] = field(default_factory=list)
    """The protected paths that the card named. The guards of running commands must let these change."""
    records_push: bool = False
    """It is only git's record of a push. No call waits for its receipt, and `/undo` leaves it, as it does the push."""


@dataclass(frozen=True)
class Applier:
    """Applies drafts to one workspace, one at a time. Its methods block."""

    sandbox: Sandbox
    recorder: Recorder
    workspace: Path

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        """For as long as the block lasts, no draft is half applied, and nobody else applies one or catches up."""
        with locked(self._queue_lock), locked(self._lock):
            if self._progress.folder.exists():
                self._resume()
            yield

    @contextlib.contextmanager
    def steady(self) -> Iterator[None]:
        """Like `settled`, for those who only read the workspace. They don't hold each other up."""
        while True:
            with contextlib.ExitStack() as stack:
                with locked(self._queue_lock):
                    stack.enter_context(locked(self._lock, shared=True))
                if not self._progress.folder.exists():
                    yield
                    return
            with self.settled():
                pass

    def finish_abandoned(self) -> None:
        """Finish or take back a draft that is half applied, unless a living process is still at it."""
        if not is_locked(self._lock):
            with self.settled():
                pass

    def unfinished(self) -> tuple[Phase, Plan] | None:
        """The draft that is being applied, or was when a process died or failed, and how far it has come."""
        return _unfinished(self._progress)

    def staging_folder(self) -> Path:
        """A new name on the workspace's disk. That is in the workspace itself only if Sayso's home is on another."""
        if is_same_mount(drafts_in(self.sandbox.config.home), self.workspace):
            return self._progress.folder / "slots"
        return self.workspace / f".sayso-apply-{new_id()}"

    def apply(self, plan: Plan) -> str:
        """Call it inside `settled`. Returns what the agent is told. Raises `ToolError` if it was not applied."""
        try:
            self._stage(plan)
        except (OSError, ToolError) as error:
            self._end(plan)
            raise _not_applied(error) from None
        self._swap_in(plan)
        try:
            self._finish(plan)
        except (OSError, ToolError) as error:
            log.error("A draft was applied to %s, but the last steps must be tried again: %s", self.workspace, error)
            return with_steps_left(plan.receipt, error)
        return plan.receipt.account

    def _resume(self) -> None:
        """Finish what a crash or a failure left."""
        unfinished = self.unfinished()
        if unfinished is None:
            remove_tree(self._progress.folder)
            return
        phase, plan = unfinished
        log.warning("Finishing a draft that was being applied to %s.", self.workspace)
        if phase in ("refs", "back", "finishing"):
            for delivery in plan.deliveries:
                git_applying.remove_own_locks(self.workspace, delivery, self._progress.entered_at(phase))
        if phase in ("staging", "over"):
            self._end(plan)
        elif phase == "finishing":
            self._finish(plan)
        elif not Path(plan.files.staging).exists():
            log.error("%s is gone, so the draft stays half applied. It still has the rest.", plan.files.staging)
            self._end(plan)
        elif phase == "back":
            self._take_back(plan, refs_too=True)
        else:
            with contextlib.suppress(_NotApplied):  # Its call starts again, and finds out why.
                self._swap_in(plan)
                self._finish(plan)

    def _stage(self, plan: Plan) -> None:
        """Do all that takes room on the disk, before anything that a person could notice."""
        draft = DraftFolder(Path(plan.draft))
        make_private(self._progress.folder)
        save(self._progress.file("staging"), plan)
        plan.files.stage(draft.frozen_files)
        for delivery in plan.deliveries:
            git_applying.wait_for_locks(self.workspace, delivery)
            if delivery.pack(draft.frozen).exists():
                add_objects(self._git(delivery), delivery.pack(draft.frozen))
        save(self._progress.file("staging"), plan)
        self._progress.enter("files")

    def _swap_in(self, plan: Plan) -> None:
        """Go on to the point of no return, or else take everything back and raise `ToolError`."""
        try:
            with self._changing_files(plan):
                plan.files.forward()
            for delivery in plan.deliveries:
                self._progress.enter("refs")
                git_applying.move(self._git(delivery), delivery)
        except (OSError, ToolError) as error:
            try:
                self._turn_back(plan)
            except (OSError, ToolError) as further:
                raise ToolError(cut_short(further)) from None
            raise _not_applied(error) from None
        self._progress.enter("finishing")

    def _turn_back(self, plan: Plan) -> None:
        phase = self._progress.phase
        assert phase is not None
        plan.files.turn_back()
        # On a full disk this fails. The way back takes no room, and after a crash on it the way leads forward again.
        with contextlib.suppress(OSError):
            save(self._progress.file(phase), plan)
            self._progress.enter("back")
        self._take_back(plan, refs_too=phase == "refs")

    def _take_back(self, plan: Plan, *, refs_too: bool) -> None:
        with self._changing_files(plan):
            only_copies = plan.files.back()
        if only_copies:
            shelf = KeptFiles.of(self.sandbox.config.home, self.workspace).new_shelf()
            for path, slot in only_copies.items():
                (shelf / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(slot, shelf / path)
            log.warning("Someone edited files of a draft that was taken back. The other versions are in %s.", shelf)
        if refs_too:
            for delivery in plan.deliveries:
                git_applying.move_back(self._git(delivery), delivery)
        self._end(plan)

    def _finish(self, plan: Plan) -> None:
        draft = DraftFolder(Path(plan.draft))
        for delivery in plan.deliveries:
            self._progress.enter("finishing")
            plan.receipt.account += git_applying.finish(self._git(delivery), delivery)
        if not plan.records_push:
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

    @contextlib.contextmanager
    def _changing_files(self, plan: Plan) -> Iterator[None]:
        """Keeps a command in the real folder from being blamed for these changes, by its guard or by `/undo`."""
        paths = [f"{self.workspace}/{path}" for path in plan.files.changes]
        tracked = TrackedFiles(self.sandbox.files_in(self.workspace))
        with (
            guards_of(self.sandbox.config.home).allowance([self.workspace / path for path in plan.protected]),
            self.recorder.history(self.workspace).apart(tracked, paths),
        ):
            yield

    def _end(self, plan: Plan) -> None:
        """Clear up. The slots go only once no journal could lead anyone to read a state from them."""
        if self._progress.phase:
            self._progress.enter("over")
        remove_tree(Path(plan.files.staging))
        remove_tree(self._progress.folder)

    def _git(self, delivery: GitDelivery) -> Git:
        return Git(self.sandbox, self.sandbox.own_commands(self.workspace, write=True), delivery.gitdir)

    @property
    def _progress(self) -> Progress:
        return Progress(journals_in(self.sandbox.config.home) / short_hash(str(self.workspace)))

    @property
    def _lock(self) -> Path:
        return drafts_in(self.sandbox.config.home).with_name("locks") / f"applying-{self._progress.folder.name}"

    @property
    def _queue_lock(self) -> Path:
        """Everyone passes it on the way to `_lock`, so that a stream of readers can't keep a draft from applying."""
        return self._lock.with_suffix(".queue")


class _NotApplied(ToolError):
    """Applying failed, and the workspace is as it was."""


def _not_applied(error: Exception) -> _NotApplied:
    return _NotApplied(f"Nothing was applied, and the draft is kept. {_cause(error)}")


def with_steps_left(receipt: Receipt, error: Exception) -> str:
    """What is said of a draft whose files and commits are in place, but not yet git's index or the undo record."""
    return f"{receipt.account} The last steps failed, and are tried again before the next call. {_cause(error)}"


def cut_short(error: Exception) -> str:
    """What is said of a draft that can for now be neither finished nor taken back."""
    return f"Applying was cut short. It is finished or taken back before the next call. {_cause(error)}"


def _cause(error: Exception) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) and error.strerror else str(error)


def journals_in(home: Path) -> Path:
    return drafts_in(home) / "applying"


def unfinished_workspaces(home: Path) -> list[Path]:
    """The workspaces to which a draft is being applied, or was when a process died."""
    found = (_unfinished(Progress(folder)) for folder in journals_in(home).glob("*"))
    return [Path(plan.files.workspace) for _, plan in filter(None, found)]


def _unfinished(progress: Progress) -> tuple[Phase, Plan] | None:
    while phase := progress.phase:
        plan = load(progress.file(phase), Plan)
        if plan:  # Otherwise the next phase has just begun.
            return phase, plan
    return None
