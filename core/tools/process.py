"""The `process` tool: commands that go on in the background, until they end, are killed, or Sayso stops."""

import asyncio
import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from ..contracts.ids import new_id
from ..contracts.inbox import Alarm, Note, Stop
from ..contracts.journal import Notice
from ..contracts.outgoing import Text
from ..contracts.sessions import Session
from ..contracts.store import Ingest, Op, Send, StoreError
from ..contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ..contracts.turns import Turn
from ..contracts.ways import HOSTS
from ..loop.engine import Engine, Run
from ..sandbox.command_call import CommandCall, Hosts
from ..sandbox.commands import CommandRunner
from ..sandbox.hints.choosing import Hints
from ..sandbox.running import RunningCommand
from ..store.table import Table
from ..store.unreadable import load_record
from ..store.upkeep import Work
from ..text.markup import clip, code, fence
from .declare import tool
from .process_wakes import wake_for

MAX_RUNNING = 8
"""The most background processes that one session may have running."""
PROCESS_GONE = "process_gone"
"""The name of the alarm that a session gets when one of its processes has ended in any way, after that of a wake."""
_ENDED_KEPT = 50
_FIRST_WORDS = 0.5
"""Seconds to wait for output after a start or a write, which usually saves the model a poll."""
_LAST_WORDS = 600
_LOST = "ended because Sayso stopped"
_NO_ACCESS = "was stopped, because whoever started it no longer has access"
_LOOK_FOR_LOST = 3.0

Action = Literal["start", "list", "poll", "write", "kill"]


@dataclass(frozen=True, slots=True)
class Launched:
    """The record of a background process.

    It is stored while that runs, so the chat hears of its end even after a crash.
    """

    session: Session
    command: str


LAUNCHED = Table(
    "process",
    Launched,
    kept="with its session",
    on_erase_person="with their sessions",
    on_restore="kept",
    work=Work("a background process", in_background=True),
)
"""Scoped to the chat's session. In a cluster it is tagged with the worker, which then gets that chat's turns."""
UNREAD = Table("process_output", str, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""What a poll of an ended process gives, until it is read. Its wake may be on another worker, or after a restart."""


@dataclass(slots=True)
class _Process:
    """A background process that this Sayso started."""

    id: str
    context: Context
    call: CommandCall
    running: RunningCommand
    watcher: asyncio.Task[None] = field(init=False)
    ending: str = ""
    unread: str = ""
    """The last of its output, once the watcher is done."""

    @property
    def chat(self) -> str:
        return self.context.session.root_id

    @property
    def report(self) -> str:
        """What the model is told of it once it has ended."""
        return f"Process {self.id} {self.ending}.\n{self.unread}".strip()

    def end(self, how: str) -> None:
        self.ending = self.ending or how
        self.running.over.set()


@dataclass
class Processes:
    """The `process` tool, and the background processes that it has started."""

    engine: Engine
    commands: CommandRunner
    hints: Hints
    _all: dict[str, _Process] = field(default_factory=dict)

    def tool(self) -> Tool:
        return tool("conditional", inspect=self._inspect)(self.process)

    async def process(
        self,
        context: Context,
        action: Action,
        command: str = "",
        id: str = "",
        text: str = "",
        hosts: Hosts = (),
        network: bool = False,
    ) -> str | Output:
        """Sandboxed background commands. poll gives new output; write sends text and a newline to stdin.

        In a chat you are woken when one ends, so end your turn rather than wait.
        """
        if action == "list":
            rows = (f"{p.id} {p.ending or 'running'}: {clip(p.call.command, 200)}" for p in self._here(context))
            return "\n".join(rows) or "(no processes)"
        if action == "poll" and id not in self._all:
            key = _unread_key(context.session, id)
            if stored := await UNREAD.get(self.engine.store, key):
                return Output(stored, ops=[UNREAD.delete(key)])
        if action == "start":
            found = await self._start(context, CommandCall(command, network, hosts=hosts, background=True))
        else:
            found = self._find(context, id)
        if action == "write":
            found.running.write(text.removesuffix("\n") + "\n")
        elif action == "kill":
            found.end("was killed")
        if action != "poll":
            await asyncio.wait([found.watcher], timeout=None if action == "kill" else _FIRST_WORDS)
        if not found.ending:
            output = await self._with_hint(found, await self._output(context, found.running))
            return f"Process {found.id} is running.\n{output}".strip()
        await asyncio.wait([found.watcher])  # So the open turn also hears of the end, and no wake follows.
        report, found.unread = found.report, ""
        return Output(report, ops=[UNREAD.delete(_unread_key(context.session, found.id))])

    async def stop(self, run: Run, stop: Stop) -> Iterable[Op]:
        for process in self._all.values():
            allowed = stop.person.role == "owner" or stop.person.id == process.context.person.id
            if process.chat == run.session.id and allowed:
                process.end("was stopped")
        return ()

    async def close(self) -> None:
        for process in self._all.values():
            process.end(_LOST)
        await asyncio.gather(*(process.watcher for process in self._all.values()))

    async def report_lost(self) -> None:
        """Tell chats of the processes that ended with an earlier Sayso.

        It looks once at the start, and in a cluster from then on, because another worker may die at any time.
        """
        runtime, store = self.engine.runtime, self.engine.store
        while True:
            for record in await store.records(LAUNCHED.kind):
                launched = load_record(store, LAUNCHED.codec, record)
                if launched and record.key not in self._all and not await runtime.elsewhere(record.tag):
                    await self.engine.commit(await self._farewell(record.key, launched, _LOST, ""))
            if not runtime.node:
                return
            await asyncio.sleep(_LOOK_FOR_LOST)

    async def _inspect(
        self, context: Context, action: Action, command: str, id: str, text: str, hosts: tuple[str, ...], network: bool
    ) -> Assessment:
        if action == "start":
            if sum(not process.ending for process in self._here(context)) >= MAX_RUNNING:
                raise ToolError(f"{MAX_RUNNING} processes are running, which is the limit. Kill one first.")
            return await self.commands.assess(context, CommandCall(command, network, hosts=hosts, background=True))
        if action in ("list", "poll"):
            return Assessment("allow", "it only looks", read_only=True)
        found = self._find(context, id)
        if context.person.role != "owner" and context.person.id != found.context.person.id:
            raise ToolError(f"Someone else started process {id}. Only they or an owner can {action}.")
        if action == "kill":
            return Assessment("allow", "it ends a process that this chat started")
        if found.ending:
            raise ToolError(f"Process {id} {found.ending}.")
        # The process may well be a shell, and it keeps the rights that it started with.
        as_command = replace(found.call, command=text, background=False)
        typed = await self.commands.assess(context, as_command) if text.strip() else None
        if typed and typed.action == "block":
            return typed
        started = found.context.assessment
        assert started is not None
        warnings = (f"Input to the running process: {clip(found.call.command, 200)}", *started.warnings)
        # Its free hosts can't be withheld any more, so rules must see them as if it had named them.
        widens = tuple(dict.fromkeys((*started.widens, *(HOSTS + host for host in started.free_hosts))))
        bound = replace(started, widens=widens, files=typed.files if typed else "", code=typed.code if typed else "")
        if typed and typed.after_draft:  # Applying the draft first would stop the very process, so a card asks instead.
            warnings += ("It could publish the draft, which is not applied first.",)
            bound = replace(bound, revertible=False)
        reason = "input can make a process do anything"
        return replace(bound, reason=reason, preview=Preview(text), warnings=warnings, parts=None, after_draft=False)

    def _here(self, context: Context) -> list[_Process]:
        return [process for process in list(self._all.values()) if process.chat == context.session.root_id]

    def _find(self, context: Context, id: str) -> _Process:
        if not (found := next((process for process in self._here(context) if process.id == id), None)):
            raise ToolError(f"This session has no process with the id {id!r}. action=list shows them.")
        return found

    async def _start(self, context: Context, call: CommandCall) -> _Process:
        key, notes = new_id()[:8], list[str]()
        async with contextlib.AsyncExitStack() as stack:
            running = await stack.enter_async_context(self.commands.run(context, call, notes, None))
            process = self._all[key] = _Process(key, context, call, running)
            process.watcher = asyncio.create_task(self._watch(process, stack.pop_all(), notes))
        for old in [other.id for other in self._all.values() if other.watcher.done()][:-_ENDED_KEPT]:
            del self._all[old]
        return process

    async def _watch(self, process: _Process, held: contextlib.AsyncExitStack, notes: list[str]) -> None:
        launched, ran_its_course = Launched(process.context.session, process.call.command), False
        try:
            async with held:
                stored = LAUNCHED.put(process.id, launched, scope=process.chat, tag=self.engine.runtime.node)
                await self.engine.commit([stored], patient=True)
                await self._until_over(process)
                running = process.running
                ran_its_course = not (process.ending or running.is_called_off)
                process.end(
                    f"was stopped {running.stopped}" if running.stopped else f"ended with exit code {running.code}"
                )
        except OSError as error:  # A protected file couldn't be put back.
            notes.append(str(error))
        # The workspace may have gained secrets since the process started, and no turn is there to mask them.
        now = await self.engine.with_secrets_of(process.context.session, process.context.workspace, self.engine.secrets)
        context = replace(process.context, mask=lambda text: process.context.mask(now.text(text)))
        output = "\n".join([await self._output(context, process.running), *notes]).strip()
        process.unread = await self._with_hint(process, output)
        if await self._written_off(process):
            return
        wakes = process.context.turn if ran_its_course else None
        ops = await self._farewell(process.id, launched, process.ending, output, wakes)
        if ran_its_course:
            ops.append(UNREAD.put(_unread_key(launched.session, process.id), process.report, scope=process.chat))
        await self.engine.commit(ops, patient=True)

    async def _output(self, context: Context, running: RunningCommand) -> str:
        return await running.take(context.mask, await self.commands.overflow(context))

    async def _with_hint(self, process: _Process, output: str) -> str:
        """Output is read only once, so each piece of it gets the hint that it calls for."""
        hinted = output and await self.hints.about_obstacle(process.context, process.call, output)
        return f"{output}\n{hinted}" if hinted else output

    async def _until_over(self, process: _Process) -> None:
        async def end_if_it_must() -> None:
            while not (ending := await self._why_it_must_end(process)):
                await asyncio.sleep(_LOOK_FOR_LOST)
            process.end(ending)

        # A task of its own, so that a store that is away can't hold up a kill.
        looking = asyncio.create_task(end_if_it_must())
        try:
            await process.running.over.wait()
        finally:
            looking.cancel()

    async def _why_it_must_end(self, process: _Process) -> str:
        """Empty if it may go on. Nobody could send /stop in the private chat of someone who has been removed."""
        if await self._written_off(process):
            return _LOST
        with contextlib.suppress(StoreError):
            if (await self.engine.directory.current(process.context.person)).role == "stranger":
                return _NO_ACCESS
        return ""

    async def _written_off(self, process: _Process) -> bool:
        """Whether its session has been erased, or another worker took this one for dead and has told the chat."""
        with contextlib.suppress(StoreError):
            return not await self.engine.store.record(LAUNCHED.kind, process.id)
        return False

    async def _farewell(
        self, key: str, launched: Launched, ending: str, output: str, wakes: Turn | None = None
    ) -> list[Op]:
        """Tell the chat now, and the model when it is next called. `wakes` is the turn that is owed a report."""
        command, ops = clip(launched.command, 120), list[Op]([LAUNCHED.delete(key)])
        if session := await self.engine.store.session(launched.session.root_id):
            ops.append(Ingest(session.id, Note((Notice(f"Background process {key} ({command}) {ending}."),))))
            ops += wake_for(key, wakes, session) if wakes else []
            ops.append(Ingest(session.id, Alarm(PROCESS_GONE, key)))
            if session.address:
                text = f"Process {key}, {code(command)}, {ending}."
                if len(output) > _LAST_WORDS:
                    text += " This is the end of its output. Ask me for the rest."
                if output:
                    text += f"\n{fence(output[-_LAST_WORDS:])}"
                ops.append(Send(session.address, Text(text)))
        return ops


def _unread_key(session: Session, process_id: str) -> str:
    return f"{session.root_id} {process_id}"
