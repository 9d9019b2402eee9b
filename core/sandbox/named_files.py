"""Finds the workspace files that a command names, and the scripts among them.

It reads the text generously. A file too many costs only further cards, if that file changes while a card waits.
"""

import contextlib
import fnmatch
import glob
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..contracts.tools import ToolError
from ..shell.programs import interprets, program, runs_others
from . import nofollow
from .view import View

MAX_SCRIPTS = 200
"""The most scripts that are followed from one script to the next."""
MAX_SCRIPT = 200_000
"""Bytes of a script that are searched for the names of further scripts."""
MAX_LOOKUPS = 300_000
"""The most paths that are tried for one command, with all that its patterns and scripts name."""
MAX_FOLDERS = 20
"""The most folders that a command is followed into."""

_CODE = (".py", ".js", ".ts", ".mjs", ".cjs", ".rb", ".sh", ".bash", ".zsh", ".pl", ".php", ".lua", ".mk", ".ps1")
_IMPORTED = ("", ".py", ".js", ".ts", ".rb", "/__main__.py", "/__init__.py")
"""What an import, or `python -m`, leaves off a file's name."""
_READ_UNNAMED = {
    "g?make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
    "npm|pnpm|yarn|bun": ("package.json",),
    "tox|nox": ("tox.ini", "noxfile.py"),
    "(docker|podman) buildx?": ("Dockerfile", "Containerfile"),
    "(docker|podman)[ -]compose": ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"),
}
"""Programs that run a file without being told its name."""
_BUILD_FILES = frozenset(("pyproject.toml", *itertools.chain(*_READ_UNNAMED.values())))
_TOKEN = re.compile(r"""(?:\\.|[^\s'"`;&|<>()=@:,\\])+""")
_QUOTED = re.compile(r""""([^"\n]+)"|'([^'\n]+)'""")
_COMPUTED = re.compile(r"\$\{[^{}]*\}|\$\w+|\{[^{}\s]*\}")
_CHANGES_FOLDER = re.compile(
    r"""(?<![\w-])(?:cd|pushd|-C|--(?:prefix|directory|cwd))[ =]+(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))"""
)


class NamedFiles:
    """What the words of one command stand for, as real paths in the workspace or in a draft's `/tmp`."""

    def __init__(self, command: str, view: View, home: Path) -> None:
        self._command, self._view, self._home = command, view, home
        self._entered = ["".join(found) for found in _CHANGES_FOLDER.findall(command)][:MAX_FOLDERS]
        self._lookups = 0
        self._listings: dict[Path, list[str]] = {}
        self._stems: dict[Path, set[str]] = {}
        self._folders = [view.workspace]
        """Those that a relative name may start from."""
        for name in self._entered:
            self._folders += [path for path in self._paths(name, self._folders) if self._view.reach(path).is_dir()]
            self._folders = list(dict.fromkeys(self._folders))[:MAX_FOLDERS]

    @property
    def tokens(self) -> list[str]:
        """Whatever could be a name, even in a command that the parser didn't understand."""
        return _tokens(self._command)

    def files(self, words: Iterable[str]) -> list[Path]:
        patterns = _tokens(_COMPUTED.sub("*", self._command))
        names = {*words, *self.tokens, *(match for pattern in set(patterns) for match in self._matches(pattern))}
        return sorted(
            {path for name in names for path in self._paths(name, self._folders) if self._view.reach(path).is_file()}
        )

    def folders(self, words: Iterable[str]) -> list[Path]:
        """Those that it works on, and doesn't merely change to."""
        names = {word for word in words if word not in self._entered}
        return sorted(
            {path for name in names for path in self._paths(name, self._folders) if self._view.reach(path).is_dir()}
        )

    def scripts(self, words: Sequence[str]) -> list[Path]:
        """The files that one simple command runs."""
        named = " ".join([program(words[0]), *words[1:2]])
        unnamed = (names for start, names in _READ_UNNAMED.items() if re.match(rf"({start})( |$)", named))
        found = [path for names in unnamed for name in names for path in self._imported(name, self._folders)]
        if found:  # The default may have been replaced, as in `make -f deploy.mk`.
            flagged = (name for flag, name in itertools.pairwise(words) if flag in ("-f", "--file"))
            return found + [path for name in flagged for path in self._imported(name, self._folders)]
        if "/" in words[0]:
            found += self._imported(words[0], self._folders)
        if runs_others(words):
            for word in words[1:]:
                if paths := [
                    p for p in self._imported(word, self._folders) if interprets(words[0]) or self._is_code(p)
                ]:
                    return found + paths
        return found

    def with_what_they_run(self, scripts: Iterable[Path]) -> list[Path]:
        """These scripts, the code that they name, the code that that names, and so on."""
        found = list(dict.fromkeys(scripts))
        for script in found:  # The list grows meanwhile.
            for name in _tokens(start_of(self._view.reach(script), MAX_SCRIPT)):
                if len(found) >= MAX_SCRIPTS:
                    return found
                paths = self._imported(name, [script.parent, *self._folders])
                found += [path for path in paths if path not in found and self._is_code(path)]
        return found

    def _imported(self, name: str, folders: Sequence[Path]) -> list[Path]:
        stems = dict.fromkeys([name, name.lstrip(".").replace(".", "/")])
        near = [
            folder
            for folder in folders
            if name.startswith(("/", "./", "../", "~/")) or _stem(name) in self._stems_in(folder)
        ]
        paths = (path for stem in stems if stem and near for end in _IMPORTED for path in self._paths(stem + end, near))
        return list(dict.fromkeys(path for path in paths if self._view.reach(path).is_file()))

    def _matches(self, pattern: str) -> list[str]:
        """Unlike `glob`, it stays in the workspace and counts its steps."""
        if not glob.has_magic(pattern) or (pattern == "*" and "*" not in self._command):
            return []
        found = self._folders
        for part in pattern.removeprefix(f"{self._view.workspace}/").split("/"):
            matching = (
                (folder, name)
                for folder in found
                for name in (fnmatch.filter(self._names_in(folder), part) if glob.has_magic(part) else [part])
            )
            found = list(dict.fromkeys(path for folder, name in matching for path in self._paths(name, [folder])))
        return list(map(str, found))

    def _paths(self, name: str, folders: Sequence[Path]) -> Iterator[Path]:
        name = f"{self._home}{name[1:]}" if name.startswith("~/") else name
        tops = (self._view.workspace, *self._view.sources)
        for folder in dict.fromkeys(folders):
            self._lookups += 1
            if self._lookups > MAX_LOOKUPS:
                raise ToolError(f"The command names over {MAX_LOOKUPS:,} paths, too many for a card. Narrow it.")
            path = self._view.existing(os.path.join(folder, name)) if name else None
            if path and any(map(path.is_relative_to, tops)) and self._view.access(path) != "hidden":
                yield path

    def _is_code(self, path: Path) -> bool:
        return path.suffix in _CODE or os.access(self._view.reach(path), os.X_OK)

    def _names_in(self, folder: Path) -> list[str]:
        if folder not in self._listings:
            self._listings[folder] = []
            with contextlib.suppress(OSError):
                self._listings[folder] = os.listdir(self._view.reach(folder))
        return self._listings[folder]

    def _stems_in(self, folder: Path) -> set[str]:
        """Most words in a script name no file, and this tells so without asking the disk."""
        if folder not in self._stems:
            self._stems[folder] = {_stem(name) for name in self._names_in(folder)}
        return self._stems[folder]


def _stem(name: str) -> str:
    return name.lstrip(".").partition("/")[0].partition(".")[0].casefold()


def start_of(path: Path, size: int) -> str:
    """The text at the start of a file. Empty if it is a binary one, or can't be read."""
    try:
        with nofollow.reader(path) as file:
            data = file.read(size)
    except OSError:
        return ""
    return "" if b"\0" in data else data.decode(errors="replace")


def _tokens(text: str) -> list[str]:
    bare = (re.sub(r"\\(.)", r"\1", token) for token in _TOKEN.findall(text))
    tokens = [*bare, *map("".join, _QUOTED.findall(text))]
    attached = [token[2:] for token in tokens if token.startswith("-")]  # As in `-fdeploy.mk`.
    below_a_variable = [token.partition("/")[2] for token in tokens if token.startswith(("$", "/"))]
    return list(dict.fromkeys(filter(None, [*tokens, *attached, *below_a_variable])))


def is_program(path: str) -> bool:
    """Whether it is plainly a script or a build file. Its mode alone doesn't say so, after a `chmod -R 777`."""
    by_name = path.endswith(_CODE) or os.path.basename(path) in _BUILD_FILES
    return by_name or (os.access(path, os.X_OK) and start_of(Path(path), 2) in ("#!", "\x7fE"))
