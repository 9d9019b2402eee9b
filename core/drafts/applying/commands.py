"""The last commands that ran in a draft. They come from the journal, so the model's account can't colour them."""

import json
import math
import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, replace

from ...contracts.calls import ToolCall
from ...contracts.journal import Began, Direct, Entry, Reply, Result, Started
from ...contracts.sessions import Session
from ...loop.engine import Engine
from ...text.markup import clip
from ..draft import DraftState
from ..drafts import AGENTS_OWN

_SHOWN = 5
_LENGTH = 200
_SESSIONS_SEARCHED = 200
"""How many of the instance's most recently used sessions are searched for the draft's tasks."""
_FIRST_READ = 100
"""How many of a journal's last entries are read at first."""
_LONGEST_READ = 500
_ENDING = re.compile(r"^\[(?:exit code (\d+)\]$|stopped )", re.MULTILINE)
_PROCESS = re.compile(r"Process (\w+) (?:(is running)|ended with exit code (\d+))?")
"""How the process tool starts each of its reports."""


@dataclass(frozen=True, slots=True)
class Command:
    """A command that has run."""

    session: str
    started_at: float
    ending: str
    call: ToolCall
    result: Result

    @property
    def text(self) -> str:
        return str(json.loads(self.call.arguments).get("command", ""))


@dataclass(frozen=True, slots=True)
class Period:
    """The time in which the commands of one card ran."""

    began: float
    pushed_at: float
    """A command that started earlier belongs to the card before, whenever it ended."""
    until: float = math.inf

    def covers(self, command: Command) -> bool:
        return self.began <= command.result.at <= self.until and command.started_at >= self.pushed_at


async def last_commands(engine: Engine, session: Session, draft: DraftState, mask: Callable[[str], str]) -> list[str]:
    """A line for each, oldest first. It starts with how the command ended, where the command's text can't stand."""
    commands = await commands_in(engine, session, Period(draft.began, draft.pushed_at), _SHOWN, ("shell",))
    return [f"{command.ending}  {_one_line(mask(command.text))}" for command in commands]


async def commands_in(
    engine: Engine, session: Session, period: Period, most: int, tools: Container[str]
) -> list[Command]:
    """The period's last so many commands of these tools, oldest first, from the draft's session and its tasks."""
    root = session.root_id
    recent = await engine.store.sessions(instance=session.instance, limit=_SESSIONS_SEARCHED)
    tasks = [other.id for other in recent if other.root == root and other.updated >= period.began]
    commands: list[Command] = []
    for session_id in (root, *tasks):
        commands += await _of_session(engine, session_id, period, most, tools)
    commands.sort(key=lambda command: command.result.at)
    return commands[-most:]


async def _of_session(
    engine: Engine, session_id: str, period: Period, most: int, tools: Container[str]
) -> list[Command]:
    """It reads ever more of the journal's end, which still has what a summary has taken the place of."""
    start = (await engine.journals.state(engine.store, session_id)).seq
    read: list[Entry] = []
    length = _FIRST_READ
    while True:
        end, start = start, max(start - length, 0)
        read[:0] = [entry for _, entry in await engine.store.journal(session_id, start, end - start)]
        commands = [one for one in _commands_among(session_id, read) if one.call.name in tools and period.covers(one)]
        if len(commands) >= most or start == 0 or not read or read[0].at < period.began:
            return commands
        length = min(4 * length, _LONGEST_READ)


def _commands_among(session_id: str, entries: Iterable[Entry]) -> Iterator[Command]:
    """A command that was approved after its turn had ended is a direct call. So is `/run`, which is in no draft."""
    calls: dict[str, ToolCall] = {}
    starts: dict[str, float] = {}
    processes: dict[str, Command] = {}
    is_agents_turn = False
    for entry in entries:
        if isinstance(entry, Began):
            is_agents_turn = entry.turn.driver in AGENTS_OWN
        elif isinstance(entry, Reply):
            calls |= {call.id: call for call in entry.calls}
        elif isinstance(entry, Direct) and is_agents_turn:
            calls[entry.call.id] = entry.call
        elif isinstance(entry, Started):
            starts[entry.call_id] = entry.at
        elif isinstance(entry, Result):
            call = calls.get(entry.call_id)
            if call and call.name == "shell" and (ending := _ending(entry)):
                yield Command(session_id, starts.get(call.id, entry.at), ending, call, entry)
            elif call and call.name == "process" and entry.status == "ok":
                _note_report(processes, Command(session_id, starts.get(call.id, entry.at), "", call, entry))
    yield from processes.values()


def _note_report(processes: dict[str, Command], report: Command) -> None:
    """A background process is one command, whose output is all that later calls have read of it and written to it."""
    found = _PROCESS.match(report.result.content)
    if found is None:
        return
    process_id, is_running, code = found.groups()
    ending = f"exit {code}" if code else "stopped"
    if is_running:
        ending = "background"
    arguments = json.loads(report.call.arguments)
    if arguments["action"] == "start":
        processes[process_id] = replace(report, ending=ending)
    elif started := processes.get(process_id):
        written = [f"Input: {arguments.get('text', '')}"] if arguments["action"] == "write" else []
        output = "\n".join([started.result.content, *written, report.result.content])
        processes[process_id] = replace(started, ending=ending, result=replace(started.result, content=output))


def _ending(result: Result) -> str:
    """Empty if the command did not run. The shell tool writes its line below the output, so the last one is its own."""
    if result.status == "ok":
        return "exit 0"
    codes = _ENDING.findall(result.content) if result.status == "error" else []
    if not codes:
        return ""
    return f"exit {codes[-1]}" if codes[-1] else "stopped"


def _one_line(command: str) -> str:
    return clip(command.strip().replace("\n", " ⏎ "), _LENGTH)
