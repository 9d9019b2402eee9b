"""The calls behind `/undo` and `/redo`. As tools, they pass the gate, wait for the open turn, and the model hears."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...contracts.journal import Began, Direct, Reply, Said, Started
from ...contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ...loop.advance import load
from ...loop.endings import describe
from ...loop.engine import Engine
from ...loop.journals import entries
from ...sandbox.protection import protected, upstreams
from ...sandbox.protection.guard import Guards
from ...sandbox.sandbox import Sandbox
from ...sandbox.view import View, real
from ...text.markup import clip
from ...tools.declare import tool
from ...tools.names import CHANGING_TOOLS
from . import remains
from .account import account, name_of
from .changes import Changes, records_in
from .history import History, record_name
from .kept import KeptFiles
from .recorder import Recorder
from .trees import are_files_of_one_mode, short_hash
from .watched import TrackedFiles

_ENTRIES_SEARCHED = 2000
_OWN = ("undo", "redo", "discard_draft")
_RECORDED = (*CHANGING_TOOLS, "task", "apply_draft")


class UnappliedWork(Protocol):
    """What `/undo` and `/redo` must know of the work that is not in the workspace, which is that in drafts."""

    async def check_none_waits(self, context: Context) -> None:
        """Raises `ToolError` if the session's latest changes have not been applied, so that none can be undone."""

    async def dropped_at(self, context: Context) -> float | None:
        """When the session last dropped work that is still kept."""

    async def bring_back(self, context: Context) -> str:
        """Bring that work back, and say so. Raises `ToolError`."""


@dataclass(frozen=True, slots=True)
class _Choice:
    """The record that a call would revert."""

    view: View
    history: History
    kept: KeptFiles
    record: Path
    changes: Changes
    protected: list[Path]

    @property
    def fingerprint(self) -> str:
        return short_hash(repr((self.record.name, self.changes.paths, self.protected)))


@dataclass(slots=True)
class _Turn:
    """A turn as the journal shows it."""

    words: str = ""
    """What it began with."""
    tools: list[str] = field(default_factory=list)
    """Those that it ran, unless they only read."""


@dataclass(frozen=True)
class Undo:
    """The hidden tools `undo` and `redo`."""

    engine: Engine
    sandbox: Sandbox
    recorder: Recorder
    guards: Guards
    unapplied: UnappliedWork

    def tools(self) -> list[Tool]:
        return [tool("conditional", inspect=self._inspect, hidden=True)(call) for call in (self.undo, self.redo)]

    async def undo(self, context: Context, force: bool = False) -> Output:
        """Put back what the last turn changed in the workspace."""
        turns = await self._turns(context)
        choice, lines, failed = await self._revert(context, force)
        turn = turns.get(choice.record.name, _Turn())
        if not choice.changes.paths:
            found = "Nothing was undone." if choice.changes.gaps else "That turn changed no files that undo follows."
            lines = [f"{found} Send /undo again to go back to the turn before it."]
        if choice.record.name != next(reversed(turns), None):
            quoted = f": “{clip(turn.words, 80)}”" if turn.words else "."
            lines.insert(0, f"This goes back past the last turn, to an earlier one{quoted}")
        stays = [*choice.changes.remains, *(remains.tool(name) for name in turn.tools if name not in _RECORDED)]
        if choice.changes.gaps:
            stays.append("whatever commands changed while the workspace was over the limits in [undo]")
        if stays:
            lines += ["This can't be undone, and stays:", *(f"- {what}" for what in dict.fromkeys(stays))]
        return Output("\n".join(lines), failed)

    async def redo(self, context: Context, force: bool = False) -> Output:
        """Bring back what the last /undo replaced or removed, or the draft that was dropped since."""
        if await self._redoes_a_draft(context):
            return Output(await self.unapplied.bring_back(context))
        _, lines, failed = await self._revert(context, force)
        return Output("\n".join(lines), failed)

    async def _revert(self, context: Context, force: bool) -> tuple[_Choice, list[str], bool]:
        """Returns the record that was reverted, the account of it, and whether any of it failed."""
        name, choice = context.call.name, await asyncio.to_thread(self._choose, context, force)
        if context.assessment and context.assessment.fingerprint != choice.fingerprint:
            raise ToolError(f"More changed just now, so nothing was done. Send /{name} again.")
        history, view, kept = choice.history, choice.view, choice.kept
        way_back = (kept.undone if name == "undo" else history.folder) / choice.record.name
        async with self.guards.allowing(choice.protected):
            arguments = (choice.record, way_back, context.person.id, TrackedFiles(view), kept, force)
            result = await asyncio.to_thread(history.revert, *arguments)
        lines = await asyncio.to_thread(account, view, kept, choice.changes, result, f"/{name}")
        if result.done:
            lines.append("/redo brings it back." if name == "undo" else "/undo takes it back again.")
        return choice, lines or ["The files were already so."], bool(result.failed)

    async def _redoes_a_draft(self, context: Context) -> bool:
        dropped_at = await self.unapplied.dropped_at(context)
        if dropped_at is None:
            return False
        kept = KeptFiles.of(self.sandbox.config.home, real(context.workspace))
        undone = await asyncio.to_thread(records_in, kept.undone, short_hash(context.session.root_id))
        return not undone or undone[0].stat().st_mtime < dropped_at

    async def _inspect(self, context: Context, force: bool) -> Assessment:
        if context.call.name == "undo":
            await self.unapplied.check_none_waits(context)
        elif await self._redoes_a_draft(context):
            return Assessment("allow", "it only brings back a draft")
        return await asyncio.to_thread(self._assess, context, force)

    def _assess(self, context: Context, force: bool) -> Assessment:
        choice = self._choose(context, force)
        view, warnings = choice.view, []
        if choice.protected:
            warnings.append(protected.warning(name_of(view, str(path)) for path in choice.protected))
        if force and context.person.role != "owner":
            shared = choice.history.changed_by_others(context.person.id) & choice.changes.paths.keys()
            if names := ", ".join(name_of(view, path) for path in sorted(shared)):
                warnings.append(f"It may take back someone else's work: {names}.")
        if not warnings:
            return Assessment("allow", "it only reverts the last turn", fingerprint=choice.fingerprint)
        return Assessment(
            "ask",
            "it reverts protected files" if choice.protected else "it may revert someone else's work",
            Preview("\n".join(name_of(view, path) for path in choice.changes.paths)),
            tuple(warnings),
            choice.fingerprint,
            protected=bool(choice.protected),
        )

    def _choose(self, context: Context, force: bool) -> _Choice:
        name, person, view = context.call.name, context.person, self.sandbox.files(context)
        history, kept = self.recorder.history(view.workspace), KeptFiles.of(self.sandbox.config.home, view.workspace)

        def mine(changes: Changes) -> bool:
            return person.role == "owner" or changes.person == person.id

        def wanted(changes: Changes) -> bool:
            """Only `force` returns to what was left alone. Someone else's turn is in the way if it changed files."""
            return (force or not changes.tried) and (mine(changes) or bool(changes.paths or changes.open))

        folder = history.folder if name == "undo" else kept.undone
        if not (found := history.latest(folder, context.session.root_id, TrackedFiles(view), wanted)):
            elsewhere = f" Files that were taken out earlier are in {kept.folder}" if kept.holds_files() else ""
            raise ToolError(f"There is nothing to {name} in this session.{elsewhere if name == 'redo' else ''}")
        record, changes = found
        if not mine(changes):
            raise ToolError(f"The last changes were someone else's. Only they or an owner can {name} them.")
        if history.is_running(record):
            raise ToolError("A task of that turn is still running a command. Wait for it, or send /stop first.")
        reverted = sorted(changes.paths.keys() - (() if force else changes.doubtful))
        guarded = filter(self.sandbox.protection(view.workspace), map(Path, reverted))
        asking = [path for path in guarded if not _reverts_only_upstreams(path, changes, history, kept)]
        return _Choice(view, history, kept, record, changes, asking)

    async def _turns(self, context: Context) -> dict[str, _Turn]:
        """The session's latest turns by the names of their records, oldest first, without those of these commands."""
        chat, turns, calls = context.session.root_id, dict[str, _Turn](), dict[str, str]()
        run, name, turn = await load(self.engine, chat), "", _Turn()
        start = max(0, run.state.seq - _ENTRIES_SEARCHED) if run else 0
        async for _, entry in entries(self.engine.store, chat, start):
            match entry:
                case Began():
                    name = record_name(chat, entry.turn.origin)  # A draft's question counts with the turn before it.
                    turn = turns.setdefault(name, _Turn())
                case Said():
                    turn.words = turn.words or entry.text
                case Reply():
                    calls.update((call.id, call.name) for call in entry.calls)
                case Direct(call) if call.name in _OWN:
                    turns.pop(name, None)
                case Direct(call):
                    calls[call.id], turn.words = call.name, turn.words or describe(call)
                case Started(call_id, repeatable=repeatable) if call_id in calls:
                    turns[name] = turns.pop(name, turn)  # A card may be approved after later turns have come and gone.
                    if not repeatable:
                        turn.tools.append(calls[call_id])
        return turns


def _reverts_only_upstreams(path: Path, changes: Changes, history: History, kept: KeptFiles) -> bool:
    """Whether this is a repository's config, and to revert it would change nothing but upstreams."""
    wanted, place = changes.paths[str(path)][0], changes.kept.get(str(path))
    if not (wanted and upstreams.is_config(path) and are_files_of_one_mode(wanted, history.contents.now(str(path)))):
        return False
    copy = kept.folder / place if place else history.contents.copy_of(wanted)
    return upstreams.are_all_that_changed(upstreams.read(path), upstreams.read(real(copy)))
