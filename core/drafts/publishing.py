"""Tells whether a command with the network could publish the draft, which must then be applied first.

This decides only what is asked about first. A command reaches nothing without a say-so for it or for its hosts, so a
wrong guess lets nothing out unasked.
"""

import re
from collections.abc import Sequence
from typing import Literal

from ..contracts.tools import CommandPart
from ..sandbox.command_call import CommandCall
from ..shell.programs import GIT_START, program

Suspects = Literal["known senders", "named for sending", "all unknown"]
"""Which commands are taken to publish. Each takes in those before it."""

_KNOWN_SENDER = re.compile(
    rf"(?<![\w.-])(({GIT_START}|docker|podman|gem) push|twine upload|(gh|glab) [a-z]+"
    r"|(npm|pnpm|yarn|bun|cargo|uv|poetry|pdm|flit|hatch) publish)(?![\w.-])"
)
_SENDING_WORD = re.compile(
    r"(?<![\w-])(push|publish|upload|deploy|release|scp|sftp|rsync|ssh|gh|glab|twine|aws|gsutil|rclone)(?![A-Za-z(])"
)

_INSTALLS = (
    r"(pip[\d.]*|uv pip|pipx) (install|uninstall|download|wheel|index|list|show|freeze|check)",
    r"(uv|poetry|pdm|pipenv) (sync|add|remove|lock|install|update|venv|init|python|tool install)",
    r"(npm|pnpm|yarn|bun) (install|i|ci|add|remove|update|view|info|outdated|audit|init)|yarn$",
    r"cargo (fetch|add|update|install|vendor|search)|go (get|mod|install)|rustup",
    r"(bundle|gem|composer|conda|mamba|micromamba|apt|apt-get) (install|update|require|create)|dotnet restore",
)
_FETCHES = (
    r"git( -[cC] \S+)* (?!(push|send-email|imap-send|svn|p4|subtree|lfs push|submodule foreach)( |$))[a-z-]+",
    r"(gh|glab) \w+ (view|list|status|diff|checks|checkout|clone|download)",
    r"dig|nslookup|host|ping",
)
_BUILDS_AND_TESTS = (
    r"pytest|unittest|tox|nox|mypy|ruff|venv|build|tsc|jest|vitest",
    r"(cargo|go|dotnet) (build|test|check|clippy|vet)",
    r"(npm|pnpm|yarn|bun)( run)? (test|build|lint)",
    r"make( (test|check|build|lint|install))*$",
)
_LOCAL = (
    r"cd|mkdir|rm|rmdir|cp|mv|ln|touch|chmod|tar|unzip|gunzip|tee|sed|sleep|wait|kill|export|set",
    r"(source|\.) \S*/activate|\w+=.*|[<>] (?!/dev/(tcp|udp)/).*",
)
_KEEPS_TO_ITSELF = re.compile(rf"({'|'.join([*_INSTALLS, *_FETCHES, *_BUILDS_AND_TESTS, *_LOCAL])})( |$)")
_RUNS_WHAT_FOLLOWS = re.compile(r"((uv|poetry|pdm|pipenv) run |npx |python[\d.]* -m )*")
_WEB_CLIENTS = ("curl", "wget")
_URL_HOST = re.compile(r"(?:^|\s|=)\w+://([^/\s]+)")
_THIS_MACHINE = re.compile(r"(?<![\w.-])(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\])(:[\w${}]+)?(?![\w.@:-])")
_COMMITS = re.compile(rf"\b{GIT_START} commit(?![\w-])")
_SWITCHES = re.compile(rf"\b{GIT_START} (switch|checkout)(?![\w-])")


def suspects_for(call: CommandCall, *, with_server: bool) -> Suspects:
    """The less a command was given to publish with, the plainer it must be that it does.

    `with_server` says that it may be or talk to the draft's own server, which applying would stop.
    """
    if not call.goes_online:  # It merely has the free hosts, as every script does.
        return "known senders"
    if with_server or not (call.network or call.secrets):
        return "named for sending"
    return "all unknown"


def could_publish(command: str, parts: Sequence[CommandPart] | None, suspects: Suspects) -> bool:
    """Whether it may do more than install, fetch, build and test. `parts` is None if it was not understood."""
    if parts is None:
        return _is_suspect(command, suspects)
    return any(_part_could_publish(part.words, suspects) for part in parts if not part.read_only)


def commits_elsewhere(changing: str, *, is_elsewhere: bool) -> bool:
    """Whether a command may commit on another branch than the workspace's. `changing` is its `changing_text`."""
    if is_elsewhere:
        return bool(_COMMITS.search(changing))
    switch = _SWITCHES.search(changing)
    return bool(switch and _COMMITS.search(changing, switch.end()))


def _part_could_publish(words: Sequence[str], suspects: Suspects) -> bool:
    name = words[0] if "=" in words[0] else program(words[0])
    text = " ".join([name, *words[1:]])
    if name in _WEB_CLIENTS:
        return _uploads(words) and not _calls_only_this_machine(text)
    launcher = _RUNS_WHAT_FOLLOWS.match(text)
    if _KEEPS_TO_ITSELF.match(text, launcher.end() if launcher else 0):
        return False
    return _is_suspect(text, suspects)


def _is_suspect(text: str, suspects: Suspects) -> bool:
    if suspects == "all unknown":
        return True
    return bool((_KNOWN_SENDER if suspects == "known senders" else _SENDING_WORD).search(text))


def _uploads(words: Sequence[str]) -> bool:
    """Whether a call of curl or wget has a body. In wget, the short options mean other things."""
    short = r"-[A-Za-z]*[TFdK]|" if program(words[0]) == "curl" else ""
    return any(re.match(rf"{short}--(data|form|json|upload-file|config|post-|body-)", word) for word in words[1:])


def _calls_only_this_machine(text: str) -> bool:
    return bool(_THIS_MACHINE.search(text)) and all(map(_THIS_MACHINE.fullmatch, _URL_HOST.findall(text)))
