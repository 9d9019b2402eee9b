"""Recognises a failure that the sandbox's files or limits caused, and tells the model which option to ask for."""

import os
import re
from pathlib import Path

from ..resources import preallocation
from ..resources.limits import MEGABYTE
from ..view import MAX_PATH, TMP, View

_REFUSED = re.compile(
    r"Read-only file system|Permission denied|Operation not permitted|resource busy"
    r"|unable to create temporary object directory",  # How a push to a read-only folder fails.
    re.IGNORECASE,
)
_MISSING = re.compile(r"No such file|not found|does not exist|\.sock\b", re.IGNORECASE)
_NO_SPACE = re.compile(r"No space left on device|ENOSPC")
_NO_FORK = re.compile(r"fork: (retry: )?Resource temporarily unavailable|Cannot fork|can't start new thread")
_SUBJECT = re.compile(
    r"(?<![^\s'\u2018])([\w.@+/-]+)['\u2019]?: "
    r"(?:command not found|not found|No such file|Permission denied|cannot execute|bad interpreter)"
)
_NO_REPOSITORY = re.compile(
    r"^fatal: (?:repository )?'([^'\n:]*/[^'\n:]*)' does not (?:appear to be a git repository|exist)", re.MULTILINE
)
_NO_MODULE = re.compile(r"No module named '?(\w{1,100})(?![\w.])")
_PATH = re.compile(r"(?<![\w.:/~-])/[\w.@+/-]+")

_HOST = "shell's host=true asks to run it outside the sandbox"


def hint_on_host(command: str, output: str) -> str:
    """For a command that was taken out of the sandbox."""
    if "/tmp/" in command and "/tmp/" in output and _MISSING.search(output):
        return "[A command on the host has the machine's /tmp, not the sandbox's. Put what it needs in the workspace.]"
    return ""


def concerns_files(output: str) -> bool:
    """Whether the hint may depend on which files the command saw."""
    return any(pattern.search(output) for pattern in (_SUBJECT, _NO_REPOSITORY, _REFUSED, _MISSING))


def hint(command: str, output: str, view: View, path: str) -> str:
    """For a confined command. Empty if the sandbox doesn't seem to have stood in its way."""
    if view.limits and _NO_SPACE.search(output):
        return f"[Unless the disk is full, it reached {view.limits.of_scratch}.]"
    if _NO_FORK.search(output):
        return "[The user that Sayso runs as has too many processes and threads. Use fewer, or run less at once.]"
    if "fallocate failed: Operation not supported" in output:
        largest = preallocation.LARGEST // MEGABYTE
        return f"[The sandbox lets fallocate claim at most {largest} MB. Write the data, or use truncate.]"
    if "Please tell me who you are" in output:
        return "[git can't see ~/.gitconfig unless the config's sandbox.read_only lists it. Ask whose name to use.]"
    has_lasting_tmp = TMP in view.sources
    repositories = [name for name in _NO_REPOSITORY.findall(output)[:20] if len(name) <= MAX_PATH]
    subjects = [*repositories, *_SUBJECT.findall(output)]
    unseen = next((name for name in subjects[:20] if _unseen(name, view, path)), "")
    if unseen:
        tmp = "the session's own /tmp" if has_lasting_tmp else "a fresh /tmp"
        return (
            f"[{unseen} lies outside the sandbox, which shows only the system, the workspace, {tmp} and what "
            f"the config's sandbox.read_only lists. {_HOST}.]"
        )
    if _REFUSED.search(output):
        if view.access(view.workspace) == "read":
            return f"[It ran with everything read-only, and sees only the system and the workspace. {_HOST}.]"
        if view.workspace in view.sources:  # Nothing in a draft is closed to commands.
            return f"[The sandbox can write only to the workspace and /tmp. {_HOST}.]"
        return (
            "[The sandbox can write only to the workspace and $TMPDIR. Protected files such as AGENTS.md, and .git, "
            f"open only to a command that names them, if only in a comment. {_HOST}.]"
        )
    named = any(_unseen(found, view, path) for found in _PATH.findall(command)[:100])
    has_outer_repository = any(
        not view.real(view.workspace / name).is_relative_to(view.workspace) for name in repositories
    )
    if has_outer_repository or (
        _MISSING.search(output) and (named or re.search(r"~/|\$HOME|\.sock\b", command + output))
    ):
        tmp = "is the session's own" if has_lasting_tmp else "starts empty"
        return f"[The sandbox shows only the system and the workspace, and its /tmp {tmp}. {_HOST}.]"
    if missing := _NO_MODULE.search(output):
        return (
            f"[This Python has no module {missing[1]}, and the sandbox hides packages in the user's home. Unless it is "
            "the project's own, use the project's venv, or make one in the workspace and install the package there.]"
        )
    return ""


def _unseen(name: str, view: View, path: str) -> bool:
    """Whether a file or a program leads out of sight. A script in a venv does if the `python` beside it does."""
    if len(name) > MAX_PATH or name.startswith(("/dev/", "/proc/")):
        return False
    on_path = filter(os.path.exists, (f"{folder}/{name}" for folder in path.split(":")))
    places = [view.workspace / name] if "/" in name else list(map(Path, on_path))[:1]
    pythons = (view.real(place.parent) / "python" for place in places)
    beside = [python for python in pythons if os.path.islink(view.reach(python))]
    return any(view.access(view.real(place)) == "hidden" for place in (*places, *beside))
