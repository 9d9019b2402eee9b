"""The system prompt, built in layers and journalled as a snapshot."""

import asyncio
import hashlib
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..contracts.calls import ToolCall, ToolSpec
from ..contracts.journal import Mark, Reply, Snapshot
from ..contracts.store import Op
from ..loop.engine import LoopStep, Run
from ..store.table import Table
from ..store.upkeep import TheirsBy

ORDER = ("identity", "memory", "guidance", "draft", "skills", "subagents", "project", "role", "metadata")
"""The names of the prompt's layers, in the order in which the model reads them."""

TERMS = "prompt"
"""The mark that holds what the snapshot was taken for, beside its model and tools."""
OUTDATED = Table(
    "outdated",
    float,
    kept="until removed",
    on_erase_person=TheirsBy("key"),
    on_restore="kept",
    on_erase_session="by key",
)
"""By the `scope` of `outdate`. A record's version counts the calls, so it lasts as long as what it names."""


def outdate(scope: str) -> Op:
    """Have a new snapshot taken before the next model call.

    `scope` is a session's id, an instance (`Session.instance`), an agent's name, or a person's id for their DMs.
    """
    return OUTDATED.put(scope, time.time())


@dataclass(slots=True)
class SystemPrompt:
    """Builds a session's system prompt from `Hooks.prompt_layers`, and decides when its snapshot is stale."""

    idle: float = math.inf
    """Seconds without a model call, after which a snapshot is stale."""

    async def texts(self, run: Run, role: str | None = None) -> dict[str, str]:
        """The text of each layer that has any, by name and in order."""
        layers = run.engine.hooks.prompt_layers
        texts = {name: await layers[name](run) for name in ORDER if layers.get(name)}
        texts["role"] = await _role(run) if role is None else role
        return {name: texts[name] for name in ORDER if texts.get(name)}

    async def refresh(self, run: Run, model: str = "", terms: Mapping[str, Any] | None = None) -> LoopStep | None:
        """Take a new snapshot if the session needs one. Any change in `terms` needs one."""
        state, scrub, now = run.state, run.secrets.scrub, time.time()
        snapshot, tools, role = state.snapshot, await offered(run), None
        held = state.marks.get(TERMS, {})
        wanted = {**(terms or {}), "role": held.get("role")}
        if outdated := await _times_outdated(run):
            wanted["outdated"] = outdated
        opening = not run.tally.iterations and state.snapshot_turn != run.turn.id
        # Instructions that code computes may differ each time, so they are compared only as a turn opens.
        if opening or not snapshot:
            role = await _role(run)
            wanted["role"] = _digest(role)
        if snapshot:
            replied = next((entry.at for _, entry in reversed(state.history) if isinstance(entry, Reply)), 0.0)
            idle = opening and abs(now - max(snapshot.at, replied)) > self.idle
            had, has = (snapshot.model, snapshot.tools, held), (model, tools, wanted)
            if (had == has or had == (model, *scrub((tools, wanted)))) and not idle:  # Masking every schema is slow.
                return None
        system = "\n\n".join((await self.texts(run, role)).values())
        return LoopStep([Mark(TERMS, wanted), Snapshot(system, tools, model, at=now)])


async def offered(run: Run) -> tuple[ToolSpec, ...]:
    """The tools that the model is offered in this turn."""
    return tuple(tool.spec for tool in (await run.tools()).values() if not tool.hidden)


async def _role(run: Run) -> str:
    """What the agent's code says, and then what this turn is for."""
    coded = await run.agent.instructions(await run.context(ToolCall("", "", ""))) if run.agent.instructions else ""
    return "\n\n".join(filter(None, (coded, run.turn.role)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


async def _times_outdated(run: Run) -> int:
    """A count and not a time, so that it holds whatever the clock does."""
    session = run.session
    scopes = [session.id, session.instance, session.agent]
    if session.address and session.address.private:
        scopes.append(session.address.room)
    records = await asyncio.gather(*(run.engine.store.record(OUTDATED.kind, scope) for scope in scopes))
    return sum(record.version for record in records if record)
