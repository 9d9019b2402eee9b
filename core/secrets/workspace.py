"""Finds the secret values in a workspace's `.env` files."""

import itertools
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..sandbox import nofollow
from ..sandbox.view import View, real
from ..workspace.undo.kept import KeptFiles
from ..workspace.undo.watched import UNTRACKED
from .assignments import assignments
from .masking import Secrets
from .recognising import is_secret_in_project, is_words, names_an_account

MAX_ENTRIES = 50_000
"""The most files and folders that are looked at, shallowest first."""
CROWDED = 1000
"""The number of entries at which a folder is searched last, so that one full of data can't use up the limit."""
MAX_BYTES = 1_000_000
"""The most bytes that are read, of all the `.env` files together."""
MAX_VALUES = 1000
"""The most secret values that are taken from one workspace."""

_ENV_FILE = re.compile(r"(.*\.)?env([._ ~-].*)?|\.envrc.*|\.flaskenv|\.dev\.vars.*", re.IGNORECASE)
"""A `.env` that someone sends to the chat is saved as `env`."""
_OTHER_FORMAT = re.compile(
    r"\.(py|[cm]?[jt]s|go|rs|rb|c|h|md|rst|html|json|map|xml|[ct]sv|log|png|jpe?g|svg|pdf|np[yz]|pkl)$", re.IGNORECASE
)
_TEMPLATE = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE)
_SKIPPED = UNTRACKED | {"site-packages", ".next", ".nuxt"}
_FILL_VENDOR = ("composer.json", "Gemfile", "go.mod")
"""Beside one of these, `vendor` holds other people's libraries."""


def secrets_in(view: View, home: Path, more: Iterable[Path] = ()) -> Secrets:
    """Those in the files that `/undo` took out of the workspace count too, since its commands can read them.

    So do those in the folders `more`, which hold a draft's own files.
    """
    kept, room = KeptFiles.of(home, view.workspace).folder, MAX_BYTES
    views = [view, *(View(folder, {folder: "read"}) for folder in (kept, *more))]
    files = [file for searched in views for file in _env_files(searched)]
    values: list[tuple[str, str]] = []
    examples: list[tuple[str, str]] = []
    for name, path in sorted(files, key=lambda file: ".env" not in file[0]):  # The surest first.
        room -= len(data := _start_of(path, room))
        pairs = assignments(data.decode("utf-8-sig", errors="replace"))
        (examples if _TEMPLATE.search(name) else values).extend(pairs)
    # A password that was left as the template has it, or is the database's name, stands all over the project.
    unchanged = {(name, value) for name, value in examples if is_words(value)}
    names = {value for name, value in values if names_an_account(name) and is_words(value)}
    secret = (pair for pair in dict.fromkeys(values) if pair not in unchanged and is_secret_in_project(*pair))
    found = Secrets()
    found.add_all(itertools.islice(secret, MAX_VALUES), names)
    return found


def _start_of(path: Path, size: int) -> bytes:
    try:
        with nofollow.reader(path) as file:
            return file.read(size)
    except OSError:  # The tools can't read it either.
        return b""


def _env_files(view: View) -> Iterator[tuple[str, Path]]:
    """Names and real paths. Only those that the tools can read: another's values must not show through their masks."""
    folders, crowded = deque([str(view.workspace)]), deque[str]()
    hidden, seen = set(map(str, view.hidden)), 0
    while (folders or crowded) and seen < MAX_ENTRIES:
        folder, most = (folders.popleft(), CROWDED) if folders else (crowded.popleft(), MAX_ENTRIES)
        try:
            with os.scandir(folder) as listing:
                entries = list(itertools.islice(listing, most))
        except OSError:
            continue
        seen += len(entries)
        if len(entries) == most == CROWDED:
            crowded.append(folder)
            continue
        all_are_env_files = "/.envs/" in f"{folder}/"  # As in `.envs/.production/.django`.
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                installed = entry.name == "vendor" and any(other.name in _FILL_VENDOR for other in entries)
                if not (installed or entry.name in _SKIPPED or entry.path in hidden):
                    folders.append(entry.path)
            elif all_are_env_files or _is_env_file(entry.name):
                target = real(entry.path)
                if view.access(target) != "hidden":
                    yield entry.name, target


def _is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name)) and not _OTHER_FORMAT.search(name)
