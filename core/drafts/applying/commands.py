"""The last commands that ran in a draft. They come from the journal, so the model's account can't colour them."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ...contracts.calls import ToolCall
from ...contracts.journal import Entry, Reply, Result, Started
from ...contracts.sessions import Session
from ...loop.engine import Engine
from ...text.markup import clip
from ..draft import DraftState

_SHOWN = 5
_LENGTH = 200
_SESSIONS_SEARCHED = 200
"""How many of the instance's most recently used sessions are searched for the draft's tasks."""
_FIRST_READ = 100
"""How many of a journal's last entries are read at first."""
_ENDING = re.compile(r"^\[(?:exit code (\d+)\]$|stopped )", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class _Command:
    """A command that has run."""

    started_at: float
    ended_at: float
    ending: str
    call: ToolCall


async def last_commands(engine: Engine, session: Session, draft: DraftState, mask: Callable[[str], str]) -> list[str]:
    """A line for each, oldest first, from the draft's session and its tasks.

    A line starts with how the command ended, where the command's text can't stand.
    """
    root = session.root_id
    recent = await engine.store.sessions(instance=session.instance, limit=_SESSIONS_SEARCHED)
    tasks = [other.id for other in recent if other.root == root and other.updated >= draft.began]
    commands: list[_Command] = []
    for session_id in (root, *tasks):
        commands += await _of_session(engine, session_id, draft.began)
    commands = [command for command in commands if command.started_at >= draft.pushed_at]
    commands.sort(key=lambda command: command.ended_at)
    return [
        f"{command.ending}  {_one_line(mask(json.loads(command.call.arguments)['command']))}"
        for command in commands[-_SHOWN:]
    ]


async def _of_session(engine: Engine, session_id: str, since: float) -> list[_Command]:
    """It reads ever more of the journal's end, which still has what a summary has taken the place of."""
    end = (await engine.journals.state(engine.store, session_id)).seq
    length = _FIRST_READ
    while True:
        start = max(end - length, 0)
        entries = [entry for _, entry in await engine.store.journal(session_id, start)]
        commands = [command for command in _commands_in(entries) if command.ended_at >= since]
        if len(commands) >= _SHOWN or start == 0 or not entries or entries[0].at < since:
            return commands
        length *= 4


def _commands_in(entries: Iterable[Entry]) -> Iterator[_Command]:
    calls: dict[str, ToolCall] = {}
    starts: dict[str, float] = {}
    for entry in entries:
        if isinstance(entry, Reply):
            calls |= {call.id: call for call in entry.calls}
        elif isinstance(entry, Started):
            starts[entry.call_id] = entry.at
        elif isinstance(entry, Result):
            call, ending = calls.get(entry.call_id), _ending(entry)
            if call and call.name == "shell" and ending:
                yield _Command(starts.get(call.id, entry.at), entry.at, ending, call)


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
