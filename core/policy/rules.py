"""Whether a rule matches a call. Doubt widens ask and deny rules, and narrows allow rules."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...config.rules import Rule
from ..contracts.people import Role
from ..contracts.tools import Assessment, CommandPart
from ..sandbox.view import MAX_PATH
from .programs import COMMAND_TOOLS, program, runs_others

_SEPARATORS = re.compile(r"[\s;&|()<>`=]+")
_QUOTING = re.compile(r"\\\n|\$?['\"]|\\")


@dataclass(frozen=True, slots=True)
class RuledCall:
    """A call, as rules see it."""

    tool: str
    arguments: Mapping[str, Any]
    """As JSON values."""
    assessment: Assessment
    agent: str
    role: Role
    workspace: Path


def matches(rule: Rule, request: RuledCall, part: CommandPart | None) -> bool:
    """`part` is one simple command of the call. None stands for the whole call."""
    strict = rule.action != "allow"
    # What is typed into a live shell is as much a command as what starts one.
    tools = COMMAND_TOOLS if strict and rule.command and request.tool in COMMAND_TOOLS else (request.tool,)
    if not any(fnmatchcase(tool, rule.tool) for tool in tools):
        return False
    if rule.agent not in ("", request.agent) or rule.role not in (None, request.role):
        return False
    if not all(_argument(request, name, pattern, strict) for name, pattern in rule.arguments.items()):
        return False
    patterns = map(shlex.split, rule.command)
    if not strict:
        commanded = not rule.command or (part is not None and any(_is(words, part.words) for words in patterns))
        return commanded and names_all(rule, request.assessment.widens)
    if rule.uses and not any(names_all(rule, [use]) for use in request.assessment.widens):
        return False
    return not rule.command or any(_may_run(words, request, part) for words in patterns)


def plainly(rule: Rule, request: RuledCall, part: CommandPart | None) -> bool:
    """Whether an ask rule that matches does so beyond doubt. Only then do its approvers replace the owners."""
    patterns = ([*words[: -1 if words[-1] == "*" else None], "*"] for words in map(shlex.split, rule.command))
    commanded = not rule.command or (part is not None and any(_is(words, part.words) for words in patterns))
    return commanded and all(_argument(request, name, want, strict=False) for name, want in rule.arguments.items())


def names_all(rule: Rule, widens: Sequence[str]) -> bool:
    """The host has the network too."""
    named = (*rule.uses, "network") if "host" in rule.uses else rule.uses
    return all(any(fnmatchcase(use, pattern) for pattern in named) for use in widens)


def _argument(request: RuledCall, name: str, pattern: str | bool, strict: bool) -> bool:
    if name not in request.arguments:
        return False
    value = request.arguments[name]
    if isinstance(pattern, bool):
        return value is pattern
    if name == "path" and isinstance(value, str) and "\0" not in value and len(value) <= MAX_PATH:
        real = os.path.realpath(request.workspace / value)
        inside = os.path.relpath(real, os.path.realpath(request.workspace))
        if strict:
            return any(fnmatchcase(form, pattern) for form in (value, real, inside, f"{inside}/"))
        return fnmatchcase(real if pattern.startswith("/") else inside, pattern)
    texts = [v if isinstance(v, str) else json.dumps(v) for v in (value if isinstance(value, list) else [value])]
    return (any if strict else all)(fnmatchcase(text, pattern) for text in texts)


def _is(pattern: Sequence[str], words: Sequence[str]) -> bool:
    """Word for word. A last `*` stands for any further words; no other `*` climbs out of a folder."""
    if pattern[-1] == "*":
        pattern, words = pattern[:-1], words[: len(pattern) - 1]
    return len(pattern) == len(words) and all(
        want == word or (fnmatchcase(word, want) and ".." not in word.split("/"))
        for want, word in zip(pattern, words, strict=True)
    )


def _may_run(pattern: Sequence[str], request: RuledCall, part: CommandPart | None) -> bool:
    """The program, by any path and under any wrapper, with the pattern's other words in any order."""
    if part is not None and not runs_others(part.words):
        programs, others = part.words[:1], part.words[1:]
    elif part is not None:
        programs = others = (*part.words, *_loosely(part.words))
    elif request.tool in COMMAND_TOOLS:  # Not understood, so any of its words may end up anywhere.
        programs = others = _loosely([value for value in request.arguments.values() if isinstance(value, str)])
    else:
        return False
    named = any(fnmatchcase(program(word), program(pattern[0])) for word in programs)
    return named and all(want == "*" or any(fnmatchcase(word, want) for word in others) for want in pattern[1:])


def _loosely(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(_SEPARATORS.split(_QUOTING.sub("", " ".join(texts))))
