"""The words in which a revert is reported: what came back, what went and where it is, and what stays."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ...sandbox import nofollow
from ...sandbox.view import View
from .changes import Changes
from .kept import KeptFiles
from .revert import Reverted, files_among

_NAMES_SHOWN = 30


def account(view: View, kept: KeptFiles, changes: Changes, result: Reverted, command: str) -> list[str]:
    """A line for each kind of outcome. `command` is the one that was sent, and is empty if `force` can't follow."""
    lists = {heading: sorted(names) for heading, names in _lists(view, changes, result, command) if names}
    lines = [f"{heading}: {_some(names)}" for heading, names in lists.items()]
    if any(len(names) > _NAMES_SHOWN for names in lists.values()):
        with contextlib.suppress(OSError):
            file = (result.shelf or kept.new_shelf()).with_suffix(".txt")
            whole = "\n\n".join("\n".join([f"{heading}:", *names]) for heading, names in lists.items())
            nofollow.write(file, f"{whole}\n".encode())
            lines.append(f"The whole lists are in {file}")
    if result.shelf:
        lines.append(f"What was replaced or removed is kept in {result.shelf}")
    return lines


def name_of(view: View, path: str) -> str:
    """A file's name need not be UTF-8, as a message must."""
    return view.name(Path(path)).encode(errors="surrogateescape").decode(errors="backslashreplace")


def _lists(view: View, changes: Changes, result: Reverted, command: str) -> Iterator[tuple[str, list[str]]]:
    def names(paths: list[str]) -> list[str]:
        return [name_of(view, path) for path in paths]

    def left(paths: list[str]) -> list[str]:
        return names(files_among({path: changes.paths[path] for path in paths}) or paths)

    done = files_among(result.done) or list(result.done)
    yield "Restored", names([path for path in done if result.done[path][1]])
    yield "Removed", names([path for path in done if not result.done[path][1]])
    forcing = f" ({command} force includes them)" if command else ""
    yield f"Left alone, since they changed later{forcing}", left(result.edited)
    yield f"Left alone, since I can't tell who changed them{forcing}", left(result.doubtful)
    yield "Left alone, since they couldn't be read or were over the limits in [undo]", names(result.unread)
    if not result.left:
        outermost = [path for path in result.occupied if str(Path(path).parent) not in result.occupied]
        yield "These folders stay, since they hold other files", names(outermost)
    yield "Couldn't be changed", [f"{name_of(view, path)} ({why})" for path, why in result.failed.items()]


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
