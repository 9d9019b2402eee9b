"""Binds the approval of a command that leaves the sandbox to the workspace files that it names."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..contracts.tools import Assessment, CommandPart, Preview
from ..contracts.ways import NETWORK, is_narrow
from ..shell.judge import judge
from ..shell.programs import interprets
from ..workspace.undo.watched import UNTRACKED
from . import nofollow
from .named_files import NamedFiles, is_program, start_of
from .view import View

MAX_HASHED = 20_000_000
"""The most bytes of a file that is known by its hash.

A larger file, and each file in a named folder, is known by its size and its times.
"""
MAX_ALL_HASHED = 1_000_000_000
"""The most bytes that are hashed for a binding by content. Files that add up to more are known as in any other."""
MAX_SHOWN = 1500
"""Characters of scripts on one card."""
_NAMES_SHOWN = 8
_SNIFFED = 80
"""The bytes that are read to tell text from binary. A shell refuses a script with a NUL this early in it."""
_LOGS = (".log", ".out")
"""The endings of log files, to which no approval is bound.

A log grows while a card waits, so a command that is bound to one would always be asked about again.
"""
_BOUND = "It runs only if these are still as they are now"
_ONLY_CODE = (
    "What it names keeps changing, so only its scripts must stay as they are. Other files may change before it runs."
)


@dataclass(frozen=True, slots=True)
class Binding:
    """The state of the workspace files that a command names. An approval holds only while it stays the same."""

    digest: str = ""
    """A digest of all the named files as they are now. Empty if there are none."""
    code: str = ""
    """The same, of only those that it may run."""
    paths: Sequence[Path] = ()
    scripts: Sequence[Path] = ()
    parts: tuple[CommandPart, ...] = ()
    """The command's parts, each with a digest of the scripts that it runs."""


def bind(command: str, view: View, home: Path, *, by_content: bool = False) -> Binding:
    """Find the files that a command names or may run, and take their digests.

    `by_content` leaves times out, at the cost of reading every file. Such a binding outlasts the applying of a draft,
    which gives its files new times.
    """
    judged = judge(command, view.workspace, home)
    if judged.read_only:  # It neither runs a file nor sends one anywhere.
        return Binding()
    named, parts = NamedFiles(command, view, home), judged.parts or ()
    run = {part: named.scripts(part.words) for part in parts}
    code = {part: named.with_what_they_run(scripts) for part, scripts in run.items()}
    files = named.files(word for part in parts for word in part.words)
    runnable = [path for paths in code.values() for path in paths]
    if parts and not any(interprets(part.words[0]) and not run[part] for part in parts):
        files = [path for path in files if path.suffix not in _LOGS]
    else:  # As in `cat steps | sh`, any of them may be run, unless it is binary, as a database is.
        runnable += named.with_what_they_run(path for path in files if start_of(view.reach(path), _SNIFFED))
    files = list(dict.fromkeys([*runnable, *files]))
    operands = [word for part in parts if not part.read_only for word in part.words[1:]]
    folders = named.folders(operands if parts else named.tokens)
    if not (files or folders):
        return Binding()
    states = _states(files, folders, view, by_content)
    surely_run = set(map(str, runnable))
    return Binding(
        _digest(states.values()),
        _digest(
            state for path, state in states.items() if path in surely_run or is_program(str(view.reach(Path(path))))
        ),
        [*files, *folders],
        list(dict.fromkeys(path for paths in run.values() for path in paths)),
        tuple(replace(part, scripts=_digest(states[str(path)] for path in code[part])) for part in parts if code[part]),
    )


def bound(assessment: Assessment, binding: Binding, view: View, mask: Callable[[str], str]) -> Assessment:
    """The assessment with its card bound to the files, and on the host or with a secret, its grants too."""
    if not binding.digest:
        return assessment
    assert assessment.preview is not None
    names = [view.name(path) + ("/" if view.reach(path).is_dir() else "") for path in binding.paths[:_NAMES_SHOWN]]
    more = f" and {len(binding.paths) - len(names):,} more" if len(binding.paths) > len(names) else ""
    warning = f"{_BOUND}: {', '.join(names)}{more}."
    parts = assessment.parts
    if parts and any(way != NETWORK and not is_narrow(way) for way in assessment.widens):
        scripts = {part.words: part.scripts for part in binding.parts}
        parts = tuple(replace(part, scripts=scripts.get(part.words, "")) for part in parts)
    preview = Preview("\n\n".join([assessment.preview.body, *_shown(binding.scripts, view, mask)]), "bash")
    warnings = (*assessment.warnings, warning)
    return replace(assessment, files=binding.digest, code=binding.code, parts=parts, preview=preview, warnings=warnings)


def bound_to_code(assessment: Assessment) -> Assessment:
    """The assessment without its hold on data. A command that names a live database could otherwise never run."""
    if assessment.files == assessment.code:
        return assessment
    warnings = tuple(warning for warning in assessment.warnings if not warning.startswith(_BOUND))
    return replace(assessment, files=assessment.code, warnings=(*warnings, _ONLY_CODE))


def _shown(scripts: Iterable[Path], view: View, mask: Callable[[str], str]) -> Iterator[str]:
    """Short scripts, as comments, so that nothing in them can be taken for the command."""
    room = MAX_SHOWN
    for script in scripts:
        text, name = start_of(view.reach(script), 4 * MAX_SHOWN + 1), repr(view.name(script))
        if len(text) > room:
            yield f"# {name} is too long to show here. The agent can send it."
        elif text:
            room -= len(text)
            yield "\n".join([f"# {name} holds:", *(f"#   {line}" for line in mask(text).splitlines())])


def _states(files: Sequence[Path], folders: Sequence[Path], view: View, by_content: bool) -> dict[str, str]:
    """The state of each file, and of all that is in the folders, by path."""
    listed = dict(entry for folder in folders for entry in _listing(folder, view))
    if by_content:
        whole = listed | {str(path): view.reach(path).lstat() for path in files}
        if sum(status.st_size for status in whole.values() if stat.S_ISREG(status.st_mode)) <= MAX_ALL_HASHED:
            return {path: _timeless(Path(path), status, view) for path, status in whole.items()}
    states = {path: path if stat.S_ISDIR(status.st_mode) else _outline(path, status) for path, status in listed.items()}
    return states | {str(path): _content(path, view, MAX_HASHED) for path in files}


def _timeless(path: Path, status: os.stat_result, view: View) -> str:
    """The kind, mode and content of one entry."""
    if stat.S_ISLNK(status.st_mode):
        return f"{path} link {os.readlink(view.reach(path))}"
    content = _content(path, view, MAX_ALL_HASHED) if stat.S_ISREG(status.st_mode) else str(path)
    return f"{content} {status.st_mode:o}"


def _content(path: Path, view: View, most_hashed: int) -> str:
    try:
        with nofollow.reader(view.reach(path)) as file:
            status = os.fstat(file.fileno())
            if status.st_size > most_hashed:
                return _outline(str(path), status)
            return f"{path} {hashlib.file_digest(file, 'sha256').hexdigest()}"
    except OSError as error:
        return f"{path} {error.errno}"


def _listing(top: Path, view: View) -> Iterator[tuple[str, os.stat_result]]:
    """The folder and each path in it, with its status."""
    hidden = set(map(str, view.hidden))
    source = str(view.reach(top))
    yield str(top), os.stat(source)
    for found, inner, files in os.walk(source):
        folder = f"{top}{found.removeprefix(source)}"
        inner[:] = sorted(name for name in inner if name not in UNTRACKED and f"{folder}/{name}" not in hidden)
        for path in (f"{folder}/{name}" for name in sorted([*inner, *files]) if not name.endswith(_LOGS)):
            try:
                status = os.lstat(found + path.removeprefix(folder))
            except OSError:  # It has just gone.
                continue
            yield path, status


def _outline(path: str, status: os.stat_result) -> str:
    """A program can put a file's time of modification back, but not its time of change."""
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(states: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(states))).hexdigest()
