"""The call behind `/undo`. It is a tool, so it passes the gate, waits for the open turn, and the model hears of it."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from core.contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from core.sandbox import protected
from core.sandbox.guard import Guards
from core.sandbox.sandbox import Sandbox
from core.sandbox.view import View
from core.tools.declare import tool
from core.undo.history import Changes
from core.undo.recorder import Recorder, chat_of, tracked

_NAMES_SHOWN = 30


@dataclass(frozen=True)
class Undo:
    sandbox: Sandbox
    recorder: Recorder
    guards: Guards

    def tool(self) -> Tool:
        return tool("conditional", inspect=self._inspect, hidden=True)(self.undo)

    async def undo(self, context: Context, force: bool = False) -> Output:
        """Put back what the last turn changed in the workspace."""
        view, record, changes = await asyncio.to_thread(self._last, context, force)
        history = self.recorder.history(view.workspace)
        async with self.guards.allowing(await asyncio.to_thread(self._protected, view, changes)):
            done = await asyncio.to_thread(history.undo, record, lambda: tracked(view), force=force)
        lines = [
            _listed(view, "Restored", done.restored),
            _listed(view, "Removed", done.removed),
            _listed(view, "Left alone, since they may hold later edits (/undo force overwrites them)", done.edited),
            *(
                f"Couldn't restore {view.name(Path(path))}: {why}."
                for path, why in [*done.failed.items()][:_NAMES_SHOWN]
            ),
            "Some of that turn can't be undone: the files were over the limits in [undo]." if done.gaps else "",
        ]
        return Output("\n".join(filter(None, lines)) or "Undone.", failed=bool(done.failed))

    def _inspect(self, context: Context, force: bool) -> Assessment:
        view, record, changes = self._last(context, force)
        if not (names := list(map(view.name, self._protected(view, changes)))):
            return Assessment("allow", "it only reverts the last turn")
        preview = Preview("\n".join(view.name(Path(path)) for path in changes.paths))
        warnings = (protected.warning(names),)
        return Assessment("ask", "it reverts protected files", preview, warnings, record.name, protected=True)

    def _protected(self, view: View, changes: Changes) -> list[Path]:
        return list(filter(protected.matcher(view.workspace, self.sandbox.agent_dirs), map(Path, changes.paths)))

    def _last(self, context: Context, force: bool) -> tuple[View, Path, Changes]:
        view = self.sandbox.files(context)
        if not (found := self.recorder.history(view.workspace).last(chat_of(context), force=force)):
            raise ToolError("There is nothing to undo in this session.")
        if context.person.role != "owner" and found[1].person != context.person.id:
            raise ToolError("The last changes were someone else's. Only they or an owner can undo them.")
        return view, *found


def _listed(view: View, heading: str, paths: list[str]) -> str:
    names = [view.name(Path(path)) for path in sorted(paths)[:_NAMES_SHOWN]]
    more = f" and {len(paths) - len(names):,} more" if len(paths) > len(names) else ""
    return f"{heading}: {', '.join(names)}{more}" if paths else ""
