"""Puts arbitrary text into Markdown so that it stays text."""

import re

from ..contracts.outgoing import LITERAL

_SPECIAL = re.compile(r"[\\`*_~\[\]<>|#&!]|(?<![^\r\n])[-+=]|(?<=\d)[.)](?=[ \t])")
_INDENT = re.compile(r"(?<![^\r\n])(?=[ \t]+[^ \t\r\n])")
_MARK = re.compile(rf"{LITERAL}(?=[\\ \t])")
_ESCAPE = re.compile(rf"{LITERAL}?\\([!-/:-@\[-`{{-~])|{LITERAL}([ \t])")


def escape(text: str) -> str:
    """Markdown that a chat shows as exactly `text`. On its way to any other reader it needs `portable`."""
    return _INDENT.sub(LITERAL, _SPECIAL.sub(rf"{LITERAL}\\\g<0>", text))


def portable(markdown: str) -> str:
    """Standard Markdown, for a program, a file or a model: without the invisible marks that `escape` adds."""
    return _MARK.sub("", markdown)


def unescape(markdown: str) -> str:
    """The text that `escape` was given."""
    return _ESCAPE.sub(r"\1\2", markdown)


def code(text: str) -> str:
    """One line of inline code."""
    line = " ".join(text.splitlines()) or " "
    ticks = _ticks(line, 1)
    # Markdown takes one space off each end, if both have one.
    padded = "`" in line or (line.strip(" ") and line != line.strip(" "))
    return f"{ticks} {line} {ticks}" if padded else f"`{line}`"


def fence(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text.removesuffix(chr(10))}\n{ticks}"


def quote(text: str) -> str:
    """Marks every line, so that none can pass for a speaker's heading or for Sayso's own words."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def clip(text: str, length: int) -> str:
    """`text` on one line of at most `length` characters, which ends in "…" if anything but white space was cut."""
    line = ""
    for word in re.finditer(rf"\S{{1,{length + 1}}}", text):
        line += f" {word[0]}" if line else word[0]
        if len(line) > length:
            break
    return line if len(line) <= length else line[: length - 1] + "…"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
