"""Finds the file that a model means, where it can't see or type the name as it is spelt."""

import os
from itertools import islice
from pathlib import Path

from ..contracts.tools import ToolError
from ..sandbox.view import View
from ..text.lookalikes import fold

MAX_ENTRIES = 100_000
"""The most entries that are read of one folder."""
_NAMED = 5


def locate(view: View, path: str) -> Path:
    """Like `View.resolve`, but a name that isn't there stands for the one in its folder that looks the same. It blocks.

    The name of a macOS screenshot has a narrow no-break space, for example.
    """
    target = view.resolve(path)
    found = next(above for above in (target, *target.parents) if os.path.lexists(view.reach(above)))
    for name in target.relative_to(found).parts:
        found /= _spelling(view, found, name)
    # The gate ruled on the path as it was given, and could not have seen where such a link leads.
    if found != target and view.resolve(str(found)) != found:
        raise ToolError(f"{path} passes a symlink, so give it exactly: {view.name(found)!a}.")
    return found


def _spelling(view: View, folder: Path, name: str) -> str:
    if os.path.lexists(view.reach(folder / name)):
        return name
    wanted = fold(name)
    try:
        with os.scandir(view.reach(folder)) as entries:
            alike = sorted(entry.name for entry in islice(entries, MAX_ENTRIES) if fold(entry.name) == wanted)
    except OSError:
        return name
    if len(alike) > 1:
        names = ", ".join(map(ascii, alike[:_NAMED]))
        raise ToolError(f"{len(alike)} names look like {name}: {names}. Give one of them, with its escapes.")
    return alike[0] if alike else name
