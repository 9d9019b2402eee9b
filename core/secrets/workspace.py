"""Finds the secret values in a workspace's `.env` files."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...config.decoding import Decoded, NotText, decode
from ..sandbox import nofollow
from ..sandbox.view import MAX_LINKS, View, real
from ..workspace.index.indexes import Indexes
from ..workspace.undo.kept import KeptFiles
from .assignments import assignments
from .env_files import EnvFiles
from .masking import Secrets
from .recognising import is_secret_in_project, is_words, names_an_account

MAX_BYTES = 1_000_000
"""The most bytes that are read, of all the `.env` files together."""
MAX_VALUES = 1000
"""The most secret values that are taken from one workspace."""
_TEMPLATE = re.compile(r"example|sample|template|\.dist$", re.IGNORECASE)


def secrets_in(view: View, home: Path, indexes: Indexes, drafted: Mapping[Path, Path]) -> Secrets:
    """The secrets that the workspace holds now. It blocks.

    Those in the files that `/undo` took out of the workspace count too, since its commands can read them. So do those
    of a draft: `drafted` has the folders with its own files, by the paths at which its calls see them.
    """
    kept = KeptFiles.of(home, view.workspace).folder
    files = [*_env_files(view, indexes, {}), *_env_files(View(kept, {kept: "read"}), indexes, {})]
    found = _secrets_of(files)
    if not any(map(os.path.exists, drafted.values())):
        return found
    # Nobody has approved a draft's files, so they must not use up the limits, or pass a real secret off as an example.
    with_draft = list(_env_files(view, indexes, drafted))
    return found if set(with_draft) <= set(files) else found | _secrets_of(with_draft)


def _secrets_of(files: Sequence[tuple[str, Path]]) -> Secrets:
    room = MAX_BYTES
    values: list[tuple[str, str]] = []
    examples: list[tuple[str, str]] = []
    printed: dict[tuple[str, str], tuple[str, str]] = {}
    for name, path in sorted(files, key=lambda file: ".env" not in file[0]):  # The surest first.
        data = _start_of(path, room)
        room -= len(data)
        for reading in _readings(data):
            pairs = list(assignments(reading.plain))
            (examples if _TEMPLATE.search(name) else values).extend(pairs)
            if reading.is_wide:
                printed |= {(key, value): (key, _as_printed(value, reading.codec)) for key, value in pairs}
    # A password that was left as the template has it, or is the database's name, stands all over the project.
    unchanged = {(name, value) for name, value in examples if is_words(value)}
    names = {value for name, value in values if names_an_account(name) and is_words(value)}
    secret = (pair for pair in dict.fromkeys(values) if pair not in unchanged and is_secret_in_project(*pair))
    found = Secrets()
    taken = list(itertools.islice(secret, MAX_VALUES))
    found.add_all([*taken, *(printed[pair] for pair in taken if pair in printed)], names)
    return found


def _readings(data: bytes) -> list[Decoded]:
    """The file's text as the file tools and cards show it, and as a command prints it. The last names the masks."""
    printed = Decoded(data.decode(errors="replace"), "utf-8")
    try:
        found = decode(data)
    except NotText:
        return [printed]
    return [found] if found.is_wide else [found, printed]


def _as_printed(value: str, codec: str) -> str:
    """A value as it stands in the output of `cat`, which for UTF-16 has a NUL after each letter."""
    return value.encode(codec, errors="replace").decode(errors="replace").strip("\0")


def _start_of(path: Path, size: int) -> bytes:
    try:
        with nofollow.reader(path) as file:
            return file.read(size)
    except OSError:  # The tools can't read it either.
        return b""


def _env_files(view: View, indexes: Indexes, drafted: Mapping[Path, Path]) -> Iterator[tuple[str, Path]]:
    """The name of each `.env` file, with each file that holds a version of it. The shallowest come first."""
    paths = list(map(Path, indexes.find(EnvFiles(view.workspace, view.hidden))))
    for seen_at, folder in drafted.items():
        search = EnvFiles(folder)  # An overlay doesn't promise events for its layer.
        search.run(lambda folder: None)
        paths += (seen_at / Path(path).relative_to(folder) for path in sorted(search.found))
    for path in sorted(dict.fromkeys(paths), key=lambda path: len(path.parts)):
        for version in _versions(path, view, drafted):
            yield path.name, version


def _versions(path: Path, view: View, drafted: Mapping[Path, Path]) -> Iterator[Path]:
    """The files that a path leads to, in the real folder and in the draft. A link in one may lead into the other.

    It gives only those that the tools can read: another's values must not show through their masks.
    """
    reached = [path]
    for seen in itertools.islice(reached, MAX_LINKS):
        copies = [folder / seen.relative_to(top) for top, folder in drafted.items() if seen.is_relative_to(top)]
        if view.access(seen) != "hidden":
            copies.append(seen)
        for copy in copies:
            if real(copy.parent) != copy.parent:  # A folder above it is a link, which may lead anywhere.
                continue
            try:
                link = seen.parent / os.readlink(copy)
            except OSError:  # It is no link.
                yield copy
                continue
            target = real(link.parent) / link.name
            if target not in reached:
                reached.append(target)
