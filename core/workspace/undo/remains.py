"""What a call does that undo can't take back, in words for the person who sends `/undo`."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...contracts.tools import Assessment
from ...sandbox import nofollow
from ...sandbox.command_call import CommandCall
from ...sandbox.protection.protected import changing_text
from ...shell.programs import GIT_START
from .trees import walk
from .watched import PACKAGES, TrackedFiles

BACKGROUND = "whatever its background processes changed or still change"
HOST = "whatever a command did outside the workspace, as it ran with no sandbox"
NETWORK = "whatever a command sent over the network"
WRITABLE = "whatever a command changed in the folders of sandbox.writable"
COMMITS = "commits and other changes to git's history"
PUSHES = "whatever git pushed"
_PUSHING = re.compile(rf"\b{GIT_START} push\b")

Refs = dict[str, int]
"""By path: when each of the files changed that say where a repository's branches and tags are."""


def tool(name: str) -> str:
    return f"whatever the tool {name} did"


def untracked(name: str) -> str:
    return f"any changes in {name}, of which no copy is kept"


def of_command(call: CommandCall, passed: Assessment, *, lent_writable: bool) -> Iterator[str]:
    """As far as it is known before the command runs. With `lent_writable`, it can write to `sandbox.writable`."""
    if call.background:
        yield BACKGROUND
    if passed.unconfined:
        yield HOST
    elif lent_writable:
        yield WRITABLE
    if call.goes_online:
        yield NETWORK
    if _PUSHING.search(changing_text(call.command, passed.parts)):
        yield PUSHES


def refs(watched: TrackedFiles) -> Refs:
    """Of the repositories that `watched` has come across, so that a script's commits and pushes are noticed too."""
    tops = (f"{git}/{name}" for git in watched.passed_over if git.name == ".git" for name in ("refs", "logs"))
    return {path: status.st_mtime_ns for top in tops for path, status in walk(top) if not os.path.isdir(path)}


def after_command(watched: TrackedFiles, before: Refs) -> Iterator[str]:
    after = refs(watched)
    for path in sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path)):
        if "/refs/remotes/" not in path:
            yield COMMITS
        elif _was_pushed(Path(path)):
            yield PUSHES
    yield from map(untracked, sorted({folder.name for folder in watched.passed_over} & set(PACKAGES)))


def _was_pushed(log: Path) -> bool:
    """Git ends the log of a remote's branch with these words after a push, and with others after a fetch."""
    words = b"update by push\n"
    with contextlib.suppress(OSError), nofollow.reader(log) as file:
        file.seek(-len(words), os.SEEK_END)
        return file.read() == words
    return False
