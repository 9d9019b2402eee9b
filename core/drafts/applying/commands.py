"""The last commands that ran in a draft. They come from the journal, so the model's account can't colour them."""

import json
import re
from collections.abc import Callable

from ...contracts.calls import ToolCall
from ...contracts.journal import Reply, Result
from ...loop.state import State
from ...text.markup import clip

_SHOWN = 5
_LENGTH = 200
_ENDING = re.compile(r"^\[(?:exit code (\d+)\]$|stopped )", re.MULTILINE)


def last_commands(state: State, since: float, mask: Callable[[str], str]) -> list[str]:
    """A line for each, oldest first. It starts with how the command ended, where the command's text can't stand."""
    calls: dict[str, ToolCall] = {}
    ran: list[tuple[str, ToolCall]] = []
    for _, entry in state.history:
        if isinstance(entry, Reply):
            calls |= {call.id: call for call in entry.calls}
        elif isinstance(entry, Result) and entry.at >= since:
            call = calls.get(entry.call_id)
            if call and call.name == "shell" and (ending := _ending(entry)):
                ran.append((ending, call))
    return [f"{ending}  {_one_line(mask(json.loads(call.arguments)['command']))}" for ending, call in ran[-_SHOWN:]]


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
