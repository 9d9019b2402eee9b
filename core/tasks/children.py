"""A task's life: a child session that runs the same loop, and settles its parent's call when it ends."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...config.tasks import TaskSettings
from ...skills import tool_limits
from ..contracts.ids import new_id
from ..contracts.inbox import Ask, Note, Settled, Stop
from ..contracts.journal import Mark, Notice, Said
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Open
from ..contracts.tools import Context, Output, ToolError
from ..contracts.turns import Source, Wait
from ..loop.advance import load
from ..loop.drivers import step_cap
from ..loop.endings import end
from ..loop.engine import Engine, LoopStep, Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import ends, stops
from ..providers.registry import MARK
from ..store.table import Table
from ..store.upkeep import Work
from ..text.markup import clip
from .subagents import Subagent

ROLE = (
    "You are doing a task for another agent, which wrote the message below on the person's behalf. "
    "Nobody will answer a question. Your last message is all that it gets, so put the whole result there."
)

TaskState = Literal["running", "done", "failed", "capped", "stopped"]


@dataclass(frozen=True, slots=True)
class Task:
    """The record of a piece of work that an agent has handed to a child session."""

    id: str
    """Its session's id."""
    title: str
    wait: Wait
    """The parent's call."""
    origin: str
    """The conversation's turn that it descends from."""
    began: float
    state: TaskState = "running"


TASKS = Table(
    "task",
    Task,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="stopped with its session",
    on_erase_session="by key",
    work=Work("a running task", tag="running"),
)
"""By the task's own session. Scoped to the root session, and tagged with their state."""


@dataclass(slots=True)
class Tasks:
    """Starts tasks, notes how they end, and stops them along with their parent."""

    engine: Engine
    settings: TaskSettings

    async def start(
        self, context: Context, prompt: str, name: str, terms: Subagent, wanted: Sequence[str] | None
    ) -> Output:
        """Nothing happens until the output is committed, so a crash can't start a task twice."""
        run, wait = await load(self.engine, context.session.id), context.wait("task")
        assert run is not None
        child, record, ask = await self.plan(run, new_id(), wait, prompt, name, terms, wanted)
        return Output(ops=[Open(child), record, Ingest(child.id, ask)], park=wait)

    async def plan(
        self, run: Run, task_id: str, wait: Wait, prompt: str, name: str, terms: Subagent, wanted: Sequence[str] | None
    ) -> tuple[Session, Op, Ask]:
        """A task under the open turn. A `wait` with no `ref` is code's, which follows the task by itself."""
        parent, person = run.turn, await self.engine.directory.current(run.turn.person)
        root, depth = run.session.root_id, parent.lineage.task_depth + 1
        await self._check_limits(root, depth, parent.origin)
        task = Task(task_id, clip(f"{name}: {prompt}" if name else prompt, 60), wait, parent.origin, time.time())
        turn = replace(
            parent.child(),
            person=person,
            source=Source("task", task.title),
            lineage=replace(parent.lineage, task_depth=depth, first_turn=parent.origin),
            tools=await _narrowed(run, terms.tools, wanted),
            withheld=(*parent.withheld, *terms.withheld),
            max_iterations=min(terms.max_iterations or run.agent.max_iterations, step_cap(run)),
            role=f"{ROLE}\n\n{terms.role}".strip(),
            report_to=wait if wait.ref else None,
        )
        ask = Ask(turn, (Mark(MARK, terms.model or run.state.marks.get(MARK)), Said(person, prompt)))
        session = replace(run.session, id=task.id, root=root, title=task.title, kind="task")
        return session, _put(task, root, 0), ask

    async def _check_limits(self, root: str, depth: int, origin: str) -> None:
        limits, store = self.settings, self.engine.store
        if depth > limits.max_depth:
            raise ToolError(f"Tasks may nest only {limits.max_depth} deep. Do this work yourself.")
        if len(await store.records(TASKS.kind, scope=root, tag="running")) >= limits.max_running:
            raise ToolError(f"{limits.max_running} tasks are running, which is the limit. Start this one later.")
        recent = await TASKS.find(store, scope=root, limit=limits.max_per_turn + limits.max_running)
        if sum(task.origin == origin for task in recent.values()) >= limits.max_per_turn:
            raise ToolError(f"This turn has started {limits.max_per_turn} tasks, which is the limit.")

    async def note_ending(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """Note how a task ended. `stop` notes the stopped ones."""
        if not run.session.root or turn_end.ending == "waiting" or turn_end.ending == "stopped":
            return []
        task, version = await TASKS.versioned(self.engine.store, run.session.id)
        if task is None or run.turn.driver == "draft":  # Asking about its draft changes nothing in how it ended.
            return []
        return [_put(replace(task, state=turn_end.ending), run.session.root, version)]

    async def check(self, run: Run) -> LoopStep | None:
        """A result that was already on its way must not set a stopped task going again."""
        task = await TASKS.get(self.engine.store, run.session.id) if run.session.root else None
        return end(run, "stopped", "") if task and task.state == "stopped" else None

    async def stop(self, run: Run, stop: Stop) -> list[Op]:
        """End every task under the session, and tell the parent if the session is a task that was stopped alone."""
        root, me = run.session.root_id, run.session.id
        ops: list[Op] = []
        ending = {me}
        for task_id in await TASKS.find(self.engine.store, scope=root, tag="running"):  # Parents come first.
            task, version = await TASKS.versioned(self.engine.store, task_id)
            if not task or task.state != "running" or not stops(stop.person, task.wait.turn):
                continue
            stopped = _put(replace(task, state="stopped"), root, version)
            text = f"{stop.person.label} stopped the task “{task.title}”. What it had already done stays done."
            if task.id == me:
                told = Ingest(task.wait.session, Settled(task.wait, "cancelled", text))
                # A parent that is being stopped too, as by a restore, must not be set going again by the news.
                queued = (row.input for row in await self.engine.store.inbox(task.wait.session))
                also_stopping = any(isinstance(v, Stop) and ends(v, task.wait.turn) for v in queued)
                ops += [stopped, told] if task.wait.ref and not also_stopping else [stopped]
            elif me == root or task.wait.session in ending:
                ending.add(task.id)
                ops += [stopped, Ingest(task.id, stop)]
                if task.wait.session == me:
                    ops.append(Ingest(me, Note((Notice(text),))))
        return ops


async def _narrowed(run: Run, declared: Sequence[str] | None, wanted: Sequence[str] | None) -> tuple[str, ...] | None:
    """The tools that the parent, the subagent's file and the call all allow. A file may name some that aren't here."""
    own = [name for name, tool in (await run.tools()).items() if not tool.hidden]
    lacking = [name for name in wanted or () if name not in own]
    if declared and not tool_limits.common(declared, own):
        lacking += declared
    if lacking:
        raise ToolError(f"A task can have only your own tools: {', '.join(own)}. Not {', '.join(lacking)}.")
    if any(name.startswith("mcp__") for name in wanted or ()):
        wanted = [*(wanted or ()), "mcp_tools"]  # The task loads them afresh.
    return tool_limits.common(run.turn.tools, declared, wanted)


def _put(task: Task, root: str, version: int) -> Op:
    return TASKS.put(task.id, task, scope=root, tag=task.state, at=task.began, expect=version)
