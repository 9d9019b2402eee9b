"""Everything that `advance` works with, and the one way to commit."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...config.approvals import Mode
from ..agents.spec import AgentSpec
from ..contracts.calls import ToolCall
from ..contracts.cards import Verdict
from ..contracts.events import Interrupt, Posted
from ..contracts.inbox import Note, Stop
from ..contracts.journal import Entry
from ..contracts.outgoing import Text
from ..contracts.people import Directory, Person
from ..contracts.runtime import Runtime
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Send, Store, StoreError
from ..contracts.tools import Context, Tool, ToolError
from ..contracts.turns import Tally, Turn
from ..limits.parsers import Parsers
from ..pictures.kept import Pictures
from ..secrets.masking import Secrets
from .hooks import Hooks
from .journals import Journals
from .state import OpenCall, State

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LoopStep:
    """One commit: journal entries, and the other changes that they cause."""

    entries: Sequence[Entry] = ()
    ops: Sequence[Op] = ()
    verdict: Verdict | None = None
    """Set where the step carries out the gate's answer about `State.next_call`."""

    def __add__(self, other: "LoopStep") -> "LoopStep":
        return LoopStep((*self.entries, *other.entries), (*self.ops, *other.ops), self.verdict or other.verdict)


@dataclass(frozen=True, slots=True)
class Following:
    """A call that is to be decided on the card of the call before it, with the gate's verdict on it."""

    call: ToolCall
    verdict: Verdict
    depends: bool = False
    """It runs only if the call before it succeeds."""


class Gate(Protocol):
    """What the loop asks before every tool call. `PolicyGate` is the one that Sayso runs with."""

    def mode(self, context: Context) -> Mode:
        """The approval mode that holds for the call."""

    async def check(self, run: "Run", tool: Tool, context: Context, arguments: dict[str, object]) -> Verdict:
        """Whether the call may run, must ask, or is refused."""

    async def ask(self, run: "Run", context: Context, verdict: Verdict, following: Sequence[Following]) -> LoopStep:
        """Park the call on a card, which decides the `following` calls too."""

    async def covers(self, card_id: str, verdict: Verdict) -> bool:
        """Whether that approved card is enough for what the gate asks now."""


@dataclass(slots=True)
class Engine:
    """The parts that all sessions share: the store, the runtime, the gate, the agents and the features' hooks."""

    store: Store
    runtime: Runtime
    directory: Directory
    secrets: Secrets
    agents: dict[str, AgentSpec]
    gate: Gate = field(init=False)
    find_secrets: Callable[[Session, Path], Secrets] = field(init=False)
    """The secrets that a workspace holds, with those in the session's draft of it. It blocks."""
    zone: str = "UTC"
    """The IANA zone for people who have none of their own."""
    journals: Journals = field(default_factory=Journals)
    hooks: Hooks = field(default_factory=Hooks)
    parsers: Parsers = field(default_factory=Parsers)

    @property
    def pictures(self) -> Pictures:
        return Pictures(self.store, self.parsers)

    def zone_of(self, person: Person) -> str:
        """The zone in which this person's times are read and shown."""
        return person.zone or self.zone

    async def with_secrets_of(self, session: Session, workspace: Path, known: Secrets) -> Secrets:
        """`known`, and the secrets that the workspace holds now."""
        with contextlib.suppress(ToolError, OSError):  # No tool can read this workspace.
            if workspace.is_dir():
                return known | await asyncio.to_thread(self.find_secrets, session, workspace)
        return known

    async def commit(self, ops: Sequence[Op], *, patient: bool = False) -> None:
        """Store `ops` with secrets masked, then wake whatever they concern.

        A `patient` commit outlasts a full disk, for facts that exist nowhere else.
        """
        ops = self.secrets.scrub(ops)
        if patient:  # Only a shutdown cuts these off, and the next start wakes everything.
            return await self.commit_masked(ops, patient=True)
        # A cancelled caller's write may land all the same, so its wakes must not end with the caller.
        commit = asyncio.create_task(self.commit_masked(ops))
        commit.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await asyncio.shield(commit)

    async def commit_masked(self, ops: Sequence[Op], *, advancing: str = "", patient: bool = False) -> None:
        """Store operations whose secrets are masked already, then wake whatever they concern.

        This is for the loop, which masks a step before anything sees it, and needs no wake for the session `advancing`.
        """
        delay = 0.25
        while True:
            try:
                await self.store.commit(ops)
                break
            except StoreError as error:
                if not patient:
                    raise
                log.error("%s", error)
                delay = min(delay * 2, 10)
                await asyncio.sleep(delay)
        for op in ops:
            if isinstance(op, Send):
                self.runtime.publish(Posted(op.session, op.address))
            elif isinstance(op, Ingest) and op.session != advancing:
                if isinstance(op.input, Stop) or (isinstance(op.input, Note) and op.input.awaited_by):
                    self.runtime.publish(Interrupt(op.session))
                await self.runtime.wake(op.session, op.due)


@dataclass(slots=True)
class Run:
    """One session while `advance` has it."""

    engine: Engine
    session: Session
    agent: AgentSpec
    state: State
    unfinished_reply: list[str] = field(default_factory=list, kw_only=True)
    """What people have been shown of the reply that the model is writing. It is emptied at each commit."""
    _secrets: Secrets | None = None

    @property
    def secrets(self) -> Secrets:
        """Sayso's own, and those that the workspace has held since this run began."""
        return self._secrets or self.engine.secrets

    async def look_for_secrets(self) -> None:
        """Add the workspace's secrets to those that are masked. Call it whenever its `.env` files may have changed."""
        self._secrets = await self.engine.with_secrets_of(self.session, self.workspace, self.secrets)

    @property
    def tally(self) -> Tally:
        """How far the open turn has come. Only for code that runs while a turn is open."""
        assert self.state.tally is not None
        return self.state.tally

    @property
    def turn(self) -> Turn:
        return self.tally.turn

    @property
    def workspace(self) -> Path:
        return self.agent.workspace_of(self.session)

    @property
    def seconds_left(self) -> float:
        return self.agent.turn_seconds - self.tally.seconds

    async def tools(self) -> dict[str, Tool]:
        """The tools that this turn may call."""
        tools = {tool.name: tool for tool in self.engine.hooks.tools} | self.agent.tools
        for source in self.engine.hooks.tool_sources:
            tools.update((tool.name, tool) for tool in await source(self))
        return {
            name: tool
            for name, tool in tools.items()
            if tool.hidden or (self.agent.offers(name) and self.turn.may_use(name))
        }

    async def context(self, call: ToolCall) -> Context:
        """What a tool is given for this call, with the role that the turn's person has now."""
        person = await self.engine.directory.current(self.turn.person)
        open_call = self.state.calls.get(call.id, OpenCall(call))
        return Context(
            person,
            self.session,
            self.turn,
            self.workspace,
            call,
            dict(self.state.marks),
            self.agent.env,
            mask=self.secrets.text,
            card_id=open_call.card_id,
            card_place=open_call.place,
            keeper=self.engine.pictures.keep_returned,
        )

    def say(self, markdown: str) -> list[Op]:
        """Operations that post in the session's chat, unless the open turn is quiet."""
        if not markdown.strip() or not self.session.address or (self.state.tally and self.turn.quiet):
            return []
        return [Send(self.session.address, Text(markdown), self.session.id)]
