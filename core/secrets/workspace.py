"""Finds the secret values in a workspace's `.env` files."""

import io
import itertools
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from dotenv.parser import parse_stream

from core.sandbox import nofollow
from core.sandbox.view import View, real
from core.secrets.masking import Secrets
from core.secrets.recognising import is_secret_in_project
from core.undo.kept import Kept
from core.undo.watched import UNTRACKED

MAX_ENTRIES = 50_000
"""Files and folders that are looked at, shallowest first."""
MAX_FILE = 1_000_000
MAX_VALUES = 1000

_ENV_FILE = re.compile(r"\.?env([._-].+)?|\.envrc|.+\.env|\.dev\.vars", re.IGNORECASE)
"""A `.env` that someone sends to the chat is saved as `env`."""
_TEMPLATE = re.compile(r"example|sample|template|\.(dist|py|[cm]?[jt]s|go|rs|rb|c|h|md)$", re.IGNORECASE)


def secrets_in(view: View, home: Path) -> Secrets:
    """Those in the files that `/undo` took out of the workspace count too, since its commands can read them."""
    found, kept = Secrets(), Kept.of(home, view.workspace).folder
    values = itertools.chain(_secret_values(view), _secret_values(View(kept, {kept: "read"})))
    for name, value in itertools.islice(values, MAX_VALUES):
        found.add(name, value)
    return found


def _secret_values(view: View) -> Iterator[tuple[str, str]]:
    for path in _env_files(view):
        try:
            with nofollow.reader(path) as file:
                text = file.read(MAX_FILE).decode("utf-8-sig", errors="replace")
        except OSError:  # The tools can't read it either.
            continue
        for binding in parse_stream(io.StringIO(text, newline=None)):
            if binding.key and binding.value and is_secret_in_project(binding.key, binding.value.strip()):
                yield binding.key, binding.value.strip()


def _env_files(view: View) -> Iterator[Path]:
    """Only those that the workspace's tools can read: another's values must not show through their masks."""
    folders, hidden, seen = deque([str(view.workspace)]), set(map(str, view.hidden)), 0
    while folders and seen < MAX_ENTRIES:
        try:
            with os.scandir(folders.popleft()) as listing:
                entries = list(listing)
        except OSError:
            continue
        seen += len(entries)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in UNTRACKED and entry.path not in hidden:
                    folders.append(entry.path)
            elif _is_env_file(entry.name) and view.access(target := real(entry.path)) != "hidden":
                yield target


def _is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name)) and not _TEMPLATE.search(name)
