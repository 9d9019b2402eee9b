"""Finds the commands that a command runs: behind `sudo`, `timeout`, `xargs`, `find -exec` or `bash -c`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .syntax import Word

_SYSTEM_FOLDERS = re.compile(r"^(/usr)?/s?bin/(?=[^/]+$)")
_SHELLS = ("sh", "bash", "dash", "zsh", "ksh")
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


@dataclass(frozen=True, slots=True)
class _Wrapper:
    prefix: str
    """Matches its own arguments, each followed by a space."""
    transparent: bool = True
    """It changes nothing but how the inner command is run."""


_WRAPPERS = {
    "time": _Wrapper(r"(-p )?"),
    "timeout": _Wrapper(r"(-[sk] \w+ |--(signal|kill-after)=\w+ |--foreground |--preserve-status )*[\d.]+[smhd]? "),
    "nice": _Wrapper(r"(-n -?\d+ |-n?\d+ )?"),
    "stdbuf": _Wrapper(r"(-[ioe] ?\w+ )*"),
    "command": _Wrapper(r"(-p )?"),
    "builtin": _Wrapper(""),
    "exec": _Wrapper(""),
    "env": _Wrapper(r"(-i |-u \w+ )*"),
    "xargs": _Wrapper(r"(-[0rt]+ |-[nPLd] ?\S+ |-I ?\S+ |--null |--no-run-if-empty )*"),
    "nohup": _Wrapper("", transparent=False),
    "setsid": _Wrapper(r"(-\w+ )*", transparent=False),
    "busybox": _Wrapper("", transparent=False),
    "watch": _Wrapper(r"(-n ?[\d.]+ |-\w+ )*", transparent=False),
    "sudo": _Wrapper(r"(-[ugCDp] \S+ |-\S+ )*", transparent=False),
    "doas": _Wrapper(r"(-u \S+ |-\S+ )*", transparent=False),
}


@dataclass(frozen=True, slots=True)
class Unwrapped:
    """A simple command, split into its own words and whatever it runs in turn."""

    own: Sequence[Word]
    """The words that are left to judge, once the inner commands are taken out."""
    transparent: bool = False
    commands: Sequence[Sequence[Word]] = ()
    assignments: Sequence[str] = ()
    script: Word | None = None


def program(word: Word) -> str:
    """`/usr/bin/ls` is `ls`, but `./ls` is not."""
    return _SYSTEM_FOLDERS.sub("", word.text)


def unwrap(words: Sequence[Word]) -> Unwrapped:
    """Take out the commands or the script that this command runs. Most run none, and come back whole."""
    name, texts = program(words[0]), [word.text for word in words]
    if name == "eval":
        return Unwrapped(words, script=Word(" ".join(texts[1:]), any(word.computed or word.glob for word in words)))
    if name in (*_SHELLS, "su"):
        at = next((i for i, text in enumerate(texts[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", text)), 0)
        if not at:
            return Unwrapped(words)
        # Only bash itself reads the text as it was parsed here, and `-l` or `-i` would run start-up files first.
        plain = name in ("sh", "bash") and len(words) == 3 and bool(re.fullmatch("-[ceux]+", texts[1]))
        return Unwrapped(words[:2] if plain else words, plain, script=words[at + 1])
    if name == "find":
        return _find(words)
    if name not in _WRAPPERS:
        return Unwrapped(words)
    wrapper = _WRAPPERS[name]
    prefix = re.match(wrapper.prefix, "".join(re.sub(r"\s", "_", text) + " " for text in texts[1:]))
    start = end = 1 + prefix[0].count(" ") if prefix else len(words)
    while name in ("env", "sudo") and end < len(words) and re.match(r"\w+=", texts[end]):
        end += 1
    if end == len(words) or texts[end].startswith("-"):
        return Unwrapped(words)
    transparent = wrapper.transparent and not any(word.computed or word.glob for word in words[:end])
    inner = list(words[end:])
    if name == "xargs":
        inner.append(Word("{}", computed=True))
        transparent &= not any(text.startswith("-I") for text in texts[:start]) or "{}" in " ".join(texts[:start])
    return Unwrapped(words[:start] if transparent else words, transparent, [inner], texts[start:end])


def _find(words: Sequence[Word]) -> Unwrapped:
    own: list[Word] = []
    commands: list[list[Word]] = []
    inner: list[Word] | None = None
    for word in words:
        if inner is None and word.text in _FIND_RUNS:
            inner = []
            commands.append(inner)
        elif inner is None:
            own.append(word)
        elif word.text == ";" or (word.text == "+" and inner and inner[-1].text == "{}"):
            inner = None
        else:
            inner.append(Word(word.text, computed=True) if "{}" in word.text else word)
            if word.computed:  # It could hold the `;` that ends the inner command.
                own.append(word)
    return Unwrapped(own, commands=[command for command in commands if command])
