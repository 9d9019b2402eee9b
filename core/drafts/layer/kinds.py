"""The kinds of path that a card treats apart: caches, which never apply, and bulk, which is counted and not listed.

Both go by fixed names. A draft could hide any file behind ignore rules of its own.
"""

import re
from collections.abc import Callable

from .reading import above

_CACHE = re.compile(
    r"(^|/)(__pycache__|\.(mypy|pytest|ruff)_cache|\.hypothesis|\.eslintcache|\.coverage|node_modules/\.(cache|vite))(/|$)"
    r"|^\.sayso(-results|-apply-\w+)?(/|$)"
)
_ALWAYS_BULK = re.compile(r"(^|/)(node_modules|\.venv|\.tox|\.nox)/")
_GIT_ATTRIBUTES = "/.git/info/attributes"
"""It can hide a file's changes from every later diff, so it is always listed."""
_BULK_IF_IT_HOLDS = {"venv": "pyvenv.cfg", "env": "pyvenv.cfg", "target": "CACHEDIR.TAG", ".git": "HEAD"}


def is_cache(path: str) -> bool:
    """Whether tools make this path again by themselves. A file in `__pycache__` would outrank the reviewed source."""
    return bool(_CACHE.search(path))


def is_whole_cache(path: str) -> bool:
    """Whether the path is a tool's cache, and not a part of one. To remove that is a change like any other."""
    return is_cache(path) and not is_cache(path.rpartition("/")[0]) and not path.startswith(".sayso")


def is_installed(path: str) -> bool:
    """Whether the path is in a folder of packages, where a merge would make no sense."""
    return bool(_ALWAYS_BULK.search(path))


def bulk_folder(path: str, exists: Callable[[str], bool]) -> str:
    """The outermost folder of packages, builds or git's own files that the path lies in. Empty if there is none."""
    if f"/{path}".endswith(_GIT_ATTRIBUTES) and not is_installed(path):
        return ""
    for folder in above(path):
        marker = _BULK_IF_IT_HOLDS.get(folder.rpartition("/")[2])
        if is_installed(f"{folder}/") or (marker and exists(f"{folder}/{marker}")):
            return folder
    return ""
