"""Tells a change to git's config that concerns only branches' upstreams from any other, which is protected.

An upstream names a remote and one of its branches, so it can't make git run a program or reach a new place. Only the
lines that git itself writes for one are taken as such. All other lines must stay as they were, byte for byte.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from .. import nofollow

LARGEST = 1_000_000
"""The most bytes of a config that is read. Any change to a larger one is protected."""

# Git's grammar. A value goes on after a backslash at the end of a line, but a comment or a header never does.
_HEADER = rb'\[[A-Za-z0-9.-]++(?:[ \t]++"(?:[^"\\\n]|\\[^\n])*+")?\]'
_ESCAPE = rb'\\(?:\r?\n|["\\ntb])'
_VALUE = rb'(?:[^"\\\n#;]++|%b|"(?:[^"\\\n]++|%b)*+")*+' % (_ESCAPE, _ESCAPE)
_LINE = re.compile(
    rb"[ \t\r]*+(?:(?P<header>%b)[ \t\r]*+)?" % _HEADER
    + rb"(?:(?P<key>[A-Za-z][A-Za-z0-9-]*+)[ \t]*+(?:=%b|\r?(?=\n)))?" % _VALUE
    + rb"(?:[#;][^\n]*+)?\n"
)
_BOM = b"\xef\xbb\xbf"

_NAME = rb'[^\x00-\x20\x7f~^:?*\[\]\\"]{1,500}'
"""A name of a branch or a remote, apart from the rare ones with a bracket or a quotation mark."""
_BRANCH = re.compile(rb'\[branch "(%b)"\]' % _NAME)
_REMOTE = re.compile(rb'\[remote "(%b)"\]' % _NAME)
_SETTING = re.compile(rb'[ \t]*[a-z-]+ ?= ?(?:(?![^\n]*[#;])(%b)|"(%b)")\r?\n' % (_NAME, _NAME))
_UPSTREAM = (b"remote", b"merge")
_COMPANIONS = (b"rebase", b"vscode-merge-base")
"""The keys that come and go with an upstream: git's own under `branch.autoSetupRebase`, and a note of VS Code's."""

_Setting = tuple[bytes, bytes]
"""A key, and the whole line that sets it."""


@dataclass
class _Config:
    """A config, split into the upstreams and the rest."""

    upstreams: dict[bytes, list[_Setting]] = field(default_factory=dict)
    """By branch."""
    rest: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Each other line that is not blank, after the header of the section for which it sets something, if it does."""
    remotes: set[bytes] = field(default_factory=set)
    """Those that have a URL. Git would take any other name for a path."""
    lines: list[tuple[bytes, bytes]] = field(default_factory=list)
    """Every line, after the branch to whose upstream it belongs, if it does."""


def is_config(path: Path) -> bool:
    """Whether this is where a repository or one of its submodules has its config."""
    _, in_git, below = str(path).rpartition("/.git/")
    return bool(in_git and re.fullmatch(r"(modules/.+/)?config", below)) and "/hooks/" not in below


def read(path: Path) -> bytes | None:
    """The config in this file. None if there is no plain file, or it is too large."""
    try:
        with nofollow.reader(path) as file:
            data = file.read(LARGEST + 1)
    except OSError:
        return None
    return data if len(data) <= LARGEST else None


def are_all_that_changed(before: bytes | None, after: bytes | None) -> bool:
    """Whether the second config only sets, renames or removes upstreams, each at a remote that it names or at `.`."""
    old, new = _split(before), _split(after)
    return old is not None and new is not None and old.rest == new.rest and _sets_them_plainly(old, new)


def carried_over(base: bytes | None, ours: bytes | None, theirs: bytes | None) -> bytes | None:
    """`theirs`, with the upstreams that `ours` has changed since `base`. None if `ours` has other changes of its own.

    Git adds each new section at the end, so a merge by lines would conflict. Where both have changed a branch's
    upstream, or they have removed its remote, theirs stays.
    """
    old, own, other = _split(base), _split(ours), _split(theirs)
    if old is None or own is None or other is None:
        return None
    if own.rest not in (old.rest, other.rest) or not _sets_them_plainly(old, own):
        return None
    taken = {
        branch: own.upstreams.get(branch, [])
        for branch in sorted(_changed_branches(old, own) - _changed_branches(old, other))
        if all(_is_plain(key, line, other.remotes) for key, line in own.upstreams.get(branch, []))
    }
    has_more = {match[1] for header, _ in other.rest if (match := _BRANCH.fullmatch(header))}
    lines = []
    for branch, line in other.lines:
        if branch not in taken or (branch in has_more and line.lstrip().startswith(b"[")):
            lines.append(line)
    for branch, settings in taken.items():
        if settings:
            lines += [b'[branch "%b"]\n' % branch, *(line for _, line in settings)]
    return b"".join(lines)


def _split(data: bytes | None) -> _Config | None:
    """None if git might not read it, or might read it otherwise."""
    if data is None or b"\0" in data:
        return None
    text = data.removeprefix(_BOM)
    if not text.endswith(b"\n"):
        text += b"\n"
    config, header, branch, place = _Config(), b"", b"", 0
    while place < len(text):
        found = _LINE.match(text, place)
        if found is None:
            return None
        line, key, place = found[0], (found["key"] or b"").lower(), found.end()
        if found["header"]:
            header = found["header"]
            named = _BRANCH.fullmatch(line.strip())
            branch = named[1] if named else b""
        is_upstream = bool(branch and (found["header"] or key in (*_UPSTREAM, *_COMPANIONS)))
        config.lines.append((branch if is_upstream else b"", line))
        if is_upstream and key:
            config.upstreams.setdefault(branch, []).append((key, line))
        elif not is_upstream and line.strip():
            config.rest.append((header if key else b"", line))
        remote = _REMOTE.fullmatch(header)
        if remote and key == b"url":
            config.remotes.add(remote[1])
    return config


def _sets_them_plainly(old: _Config, new: _Config) -> bool:
    """Whether each upstream that has changed is as git would write it, and no companion has changed by itself."""
    for branch in _changed_branches(old, new):
        settings = new.upstreams.get(branch, [])
        if _without_companions(settings) == _without_companions(old.upstreams.get(branch, [])):
            return False
        if not all(_is_plain(key, line, new.remotes) for key, line in settings):
            return False
    return True


def _changed_branches(old: _Config, new: _Config) -> set[bytes]:
    branches = old.upstreams.keys() | new.upstreams.keys()
    return {branch for branch in branches if old.upstreams.get(branch) != new.upstreams.get(branch)}


def _without_companions(settings: list[_Setting]) -> list[_Setting]:
    return [(key, line) for key, line in settings if key in _UPSTREAM]


def _is_plain(key: bytes, line: bytes, remotes: set[bytes]) -> bool:
    """Whether git would write this line for an upstream at one of these remotes."""
    found = _SETTING.fullmatch(line)
    if found is None:
        return False
    value = found[1] or found[2]
    if key == b"remote":
        return value == b"." or value in remotes
    if key == b"merge":
        return value.startswith(b"refs/")
    return key != b"rebase" or value == b"true"
