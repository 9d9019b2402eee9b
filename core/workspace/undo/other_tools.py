"""Tells undo of calls to MCP servers and to an agent's own tools, which no sandbox confines and no record covers."""

import contextlib
from dataclasses import dataclass, field

from ...contracts.journal import Parked, Result
from ...contracts.store import Op
from ...contracts.tools import Context, ToolError
from ...loop.engine import LoopStep, Run
from ...sandbox.sandbox import Sandbox
from . import remains
from .recorder import Recorder


@dataclass
class OtherTools:
    """The hooks that note, for `/undo`, when a tool that it can't follow starts and ends."""

    sandbox: Sandbox
    recorder: Recorder
    _running: dict[tuple[str, str], contextlib.AsyncExitStack] = field(default_factory=dict)

    async def begin(self, run: Run, context: Context) -> None:
        name = context.call.name
        if (context.assessment and context.assessment.read_only) or not (
            name in run.agent.tools or name.startswith("mcp__")
        ):
            return
        await self._end(run, context.call.id)  # A step that lost a race is made again.
        stack = self._running[run.session.id, context.call.id] = contextlib.AsyncExitStack()
        with contextlib.suppress(ToolError):  # Such a tool needs neither a workspace nor a record to run.
            view = self.sandbox.files(context)
            await stack.enter_async_context(self.recorder.unrecorded(context, view, [remains.tool(name)]))

    async def observe(self, run: Run, step: LoopStep) -> list[Op]:
        for entry in step.entries:
            if isinstance(entry, Result | Parked):
                await self._end(run, entry.call_id)
        return []

    async def _end(self, run: Run, call_id: str) -> None:
        if stack := self._running.pop((run.session.id, call_id), None):
            await stack.aclose()
