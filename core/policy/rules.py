"""Whether a rule matches a call. Doubt widens ask and deny rules, and narrows allow rules."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ...config.rules import Rule
from ..contracts.people import Role
from ..contracts.tools import Assessment, CommandPart
from ..contracts.ways import HOST, HOST_VIEW, HOSTS, NETWORK, hosts_among, is_narrow
from ..sandbox.view import MAX_PATH
from ..shell.programs import COMMAND_TOOLS, program, runs_others
from ..text.lookalikes import fold
from ..tools.names import EDITING_TOOLS
from .ways import include_all, touch_any

_SEPARATORS = re.compile(r"[\s;&|()<>`=]+")
_QUOTING = re.compile(r"\\\n|\$?['\"]|\\")


@dataclass(frozen=True, slots=True)
class ChangedPath:
    """A path that a draft changes, relative to the workspace. Whatever changed it, rules see an edit of that path."""

    path: str


Part = CommandPart | ChangedPath | None
"""What is ruled on alone: one simple command, one changed path, or with None the whole call."""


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
    """Its real path."""
    opened: tuple[str, ...] = ()
    """The narrow ways out that it uses and that need no further say-so."""

    @property
    def unopened(self) -> tuple[str, ...]:
        """The ways out for which something must still answer."""
        return tuple(way for way in self.assessment.widens if way not in self.opened)


def matches(rule: Rule, call: RuledCall, part: Part) -> bool:
    """Whether the rule applies to this part of the call."""
    if not _is_about_requester(rule, call) or _only_opens(rule):
        return False
    if not rule.command and any(map(is_narrow, rule.uses)) and not call.assessment.widens:
        return False  # A rule that lends a host with its secret is not about edits and drafts.
    if isinstance(part, ChangedPath):
        return _binds_path(rule, call, part.path) if "path" in rule.arguments else matches(rule, call, None)
    if rule.action == "allow":
        return _surely_matches(rule, call, part)
    return _may_match(rule, call, part)


def matches_beyond_doubt(rule: Rule, call: RuledCall, part: Part) -> bool:
    """Whether an ask rule that matches does so beyond doubt. Only then do its approvers replace the owners."""
    if isinstance(part, ChangedPath):
        return True
    patterns = [_with_any_further_words(shlex.split(command)) for command in rule.command]
    if patterns and not _is_one_of(patterns, part):
        return False
    return _arguments_match(rule, call, in_doubt=False)


def opens(rule: Rule, call: RuledCall, way: str) -> bool:
    """Whether the rule opens this narrow way out for the call, whatever its command."""
    if not (_only_opens(rule) and _is_about_requester(rule, call) and fnmatchcase(call.tool, rule.tool)):
        return False
    return _arguments_match(rule, call, in_doubt=False) and include_all(rule.uses, [way])


def withholds(rule: Rule, call: RuledCall, host: str) -> bool:
    """Whether the rule would ask about the call, or deny it, for naming this host."""
    if rule.action == "allow" or not (rule.uses or rule.arguments.get(NETWORK) is True or "hosts" in rule.arguments):
        return False
    naming = replace(call, assessment=replace(call.assessment, widens=(HOSTS + host,)))
    return any(matches(rule, naming, part) for part in call.assessment.parts or (None,))


def _is_about_requester(rule: Rule, call: RuledCall) -> bool:
    return rule.agent in ("", call.agent) and rule.role in (None, call.role)


def _only_opens(rule: Rule) -> bool:
    """An allow rule with narrow ways out and no command is about those ways. It allows no call by itself."""
    return rule.action == "allow" and not rule.command and bool(rule.uses) and all(map(is_narrow, rule.uses))


def _binds_path(rule: Rule, call: RuledCall, path: str) -> bool:
    """Whether a rule on `path` is about changing this one. A draft's paths hold no links, so they match as they are."""
    pattern = rule.arguments["path"]
    if rule.command or (rule.uses and rule.action != "allow") or len(rule.arguments) > 1 or isinstance(pattern, bool):
        return False
    if not any(fnmatchcase(tool, rule.tool) for tool in (call.tool, *EDITING_TOOLS)):
        return False
    absolute = f"{call.workspace}/{path}"
    if rule.action == "allow":
        return fnmatchcase(absolute if pattern.startswith("/") else path, pattern)
    return any(fnmatchcase(form, pattern) for form in (path, f"./{path}", f"{path}/", absolute))


def _surely_matches(rule: Rule, call: RuledCall, part: CommandPart | None) -> bool:
    """The match of an allow rule, which must describe all that the part does."""
    if not fnmatchcase(call.tool, rule.tool):
        return False
    if not _arguments_match(rule, call, in_doubt=False):
        return False
    if rule.command and not _is_one_of([shlex.split(command) for command in rule.command], part):
        return False
    return include_all(rule.uses, call.unopened)


def _may_match(rule: Rule, call: RuledCall, part: CommandPart | None) -> bool:
    """The match of an ask or deny rule, for which it is enough that the part might do what the rule describes."""
    # What is typed into a live shell is as much a command as what starts one.
    tools = COMMAND_TOOLS if rule.command and call.tool in COMMAND_TOOLS else (call.tool,)
    if not any(fnmatchcase(tool, rule.tool) for tool in tools):
        return False
    if not _arguments_match(rule, call, in_doubt=True):
        return False
    if rule.uses and not touch_any(rule.uses, call.assessment.widens):
        return False
    if not rule.command:
        return True
    return any(_may_run(shlex.split(command), call, part) for command in rule.command)


def _arguments_match(rule: Rule, call: RuledCall, *, in_doubt: bool) -> bool:
    """Whether each argument that the rule names fits its pattern. `in_doubt` is the answer where it partly does."""
    return all(_argument_matches(call, name, pattern, in_doubt) for name, pattern in rule.arguments.items())


def _argument_matches(call: RuledCall, name: str, pattern: str | bool, in_doubt: bool) -> bool:
    if name not in call.arguments:
        return False
    value = call.arguments[name]
    if isinstance(pattern, bool):
        return value is pattern or (pattern and _asks_for_part_of(call, name, in_doubt))
    if name == "hosts" and call.tool in COMMAND_TOOLS:
        return _hosts_match(call.assessment.widens, pattern, in_doubt)
    if name == "path" and isinstance(value, str) and "\0" not in value and len(value) <= MAX_PATH:
        return _path_matches(call.workspace, value, pattern, in_doubt)
    items = value if isinstance(value, list) else [value]
    texts = [item if isinstance(item, str) else json.dumps(item) for item in items]
    fitting = (fnmatchcase(text, pattern) for text in texts)
    return any(fitting) if in_doubt else all(fitting)


def _asks_for_part_of(call: RuledCall, option: str, in_doubt: bool) -> bool:
    """A rule on the option `network` is about `hosts` too, and one on `host` may be about `host_view`."""
    widens = call.assessment.widens
    if option == NETWORK:
        return bool(hosts_among(widens))
    return option == HOST and in_doubt and HOST_VIEW in widens


def _hosts_match(widens: Sequence[str], pattern: str, in_doubt: bool) -> bool:
    """A command's hosts are all that it would reach, with those that its secrets bring along."""
    fitting = [fnmatchcase(host, pattern.lower()) for host in hosts_among(widens)]
    if not in_doubt:
        return bool(fitting) and all(fitting)
    with suppress(ValueError):  # Not every pattern is a host.
        if touch_any([HOSTS + pattern], widens):
            return True
    return any(fitting)


def _may_name(path: str, pattern: str) -> bool:
    """The file tools take a name that only looks like a file's own."""
    return fnmatchcase(path, pattern) or fnmatchcase(fold(path), fold(pattern))


def _path_matches(workspace: Path, path: str, pattern: str, in_doubt: bool) -> bool:
    """A path surely matches by where it really leads. It may match by any way of writing it."""
    real = os.path.realpath(workspace / path)
    inside = os.path.relpath(real, os.path.realpath(workspace))
    if in_doubt:
        return any(_may_name(form, pattern) for form in (path, real, inside, f"{inside}/"))
    return fnmatchcase(real if pattern.startswith("/") else inside, pattern)


def _with_any_further_words(pattern: list[str]) -> list[str]:
    return pattern if pattern[-1] == "*" else [*pattern, "*"]


def _is_one_of(patterns: Sequence[Sequence[str]], part: CommandPart | None) -> bool:
    """A call that was not understood as commands fits no pattern."""
    return part is not None and any(_fits_word_for_word(pattern, part.words) for pattern in patterns)


def _fits_word_for_word(pattern: Sequence[str], words: Sequence[str]) -> bool:
    """A last `*` stands for any further words. No other `*` climbs out of a folder."""
    if pattern[-1] == "*":
        pattern = pattern[:-1]
        words = words[: len(pattern)]
    if len(pattern) != len(words):
        return False
    return all(
        wanted == word or (fnmatchcase(word, wanted) and ".." not in word.split("/"))
        for wanted, word in zip(pattern, words, strict=True)
    )


def _may_run(pattern: Sequence[str], call: RuledCall, part: CommandPart | None) -> bool:
    """Whether it may run the pattern's program, by any path or wrapper, with the other words in any order."""
    if part is not None and not runs_others(part.words):
        programs, others = part.words[:1], part.words[1:]
    elif part is not None:  # A wrapper, so any of its words may be the program.
        programs = others = (*part.words, *_loose_words(part.words))
    elif call.tool in COMMAND_TOOLS:  # Not understood, so any of its words may end up anywhere.
        programs = others = _loose_words([value for value in call.arguments.values() if isinstance(value, str)])
    else:
        return False
    if not any(fnmatchcase(program(word), program(pattern[0])) for word in programs):
        return False
    return all(wanted == "*" or any(fnmatchcase(word, wanted) for word in others) for wanted in pattern[1:])


def _loose_words(texts: Sequence[str]) -> tuple[str, ...]:
    """Whatever a shell might take for a word in these texts, with the quoting taken out."""
    return tuple(_SEPARATORS.split(_QUOTING.sub("", " ".join(texts))))
