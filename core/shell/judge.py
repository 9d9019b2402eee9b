"""Judges a whole command from its parts. What isn't understood is never read-only."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from ..contracts.tools import CommandPart, ToolError
from ..limits.capped_process import CappedProcess, TooCostly
from .blocks import hard_block
from .readonly import is_filter, is_read_only
from .syntax import Script, Word, parse
from .wrappers import unwrap

_DEEPEST = 12
_SHORT = 2000
"""The most characters of a command that is judged in the daemon's own process.

The time that parsing takes can grow with the square of the length.
"""
_SECONDS = 5
_HARMLESS_EXPORT = re.compile(r"(LC_[A-Z]+|LANG|TZ|NO_COLOR|COLUMNS|IFS)=[\w/.+-]*|(GIT_)?PAGER=(cat)?")
_OWN_VARIABLE = re.compile(r"[a-z_][a-z0-9_]*(?<!_proxy)=.*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Judgement:
    """What reading a command shows: its parts, and whether it is one that must never run."""

    parts: tuple[CommandPart, ...] | None
    """None if any of it was not understood."""
    block: str = ""
    """Why it must never run. Empty if it may."""
    literal: bool = True
    """No word depends on a variable or on another command's output, so the parts say exactly what will run."""

    @property
    def read_only(self) -> bool:
        return self.parts is not None and not self.block and all(part.read_only for part in self.parts)


def judge(command: str, folder: PurePath, home: PurePath, *, exposed: bool = False) -> Judgement:
    """Judge a command that would start in `folder`, without running it.

    An `exposed` command has no sandbox or holds a secret. Reading is then a risk too, and only filters pass.
    """
    # The grammar's scanner keeps here-documents in a buffer of fixed size, and a crash there must not be the daemon's.
    if len(command) <= _SHORT and "<<" not in command:
        return judge_in_this_process(command, folder, home, exposed)
    try:
        with CappedProcess(_SECONDS) as capped:
            return capped.call(judge_in_this_process, command, folder, home, exposed)
    except TooCostly as cap:
        raise ToolError(f"Checking the command takes over {cap}. Write it to a file and run that.") from None


def judge_in_this_process(command: str, folder: PurePath, home: PurePath, exposed: bool) -> Judgement:
    """The work of `judge`, with no cap on its time or memory."""
    whole = Script()
    parts: list[CommandPart] = []

    def add_script(text: str, depth: int) -> None:
        script = parse(text)
        whole.understood &= script.understood
        whole.forks_itself |= script.forks_itself
        whole.redirections += script.redirections
        for assignment, exported in script.assignments:
            add_assignment(assignment, exported)
        for words in script.commands:
            add_command(words, depth)
        for direction, target in script.redirections:
            if direction == ">" or exposed or target.text.startswith(("/dev/tcp/", "/dev/udp/")):
                parts.append(CommandPart((direction, target.text), read_only=False))

    def add_assignment(assignment: str, exported: bool) -> None:
        if not (_HARMLESS_EXPORT.fullmatch(assignment) or (not exported and _OWN_VARIABLE.fullmatch(assignment))):
            parts.append(CommandPart((assignment,), read_only=False))

    def add_command(words: Sequence[Word], depth: int) -> None:
        whole.commands.append(list(words))
        if depth > _DEEPEST or words[0].computed or words[0].glob or words[0].text in ("coproc", "{", "!"):
            whole.understood = False
            return
        found = unwrap(words)
        is_harmless = is_filter if exposed else is_read_only
        harmless = found.transparent or is_harmless(found.own)
        parts.append(CommandPart(tuple(word.text for word in found.own), harmless))
        for assignment in found.assignments:
            add_assignment(assignment, True)
        for inner in found.commands:
            add_command(inner, depth + 1)
        if found.script:
            whole.understood &= not (found.script.computed or found.script.glob)
            add_script(found.script.text, depth + 1)

    add_script(command, 0)
    words = [*(word for words in whole.commands for word in words), *(target for _, target in whole.redirections)]
    literal = not any(word.computed for word in words)
    return Judgement(tuple(parts) if whole.understood else None, hard_block(whole, folder, home), literal)
