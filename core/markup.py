"""Puts arbitrary text into Markdown so that it stays text."""

import re

_SPECIAL = re.compile(r"[\\`*_~\[\]<>|#&!]|^[-+=]|(?<=\d)[.)](?= )", re.MULTILINE)


def escape(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)


def code(text: str) -> str:
    """One line of inline code."""
    ticks = _ticks(text, 1)
    return f"{ticks} {' '.join(text.splitlines())} {ticks}" if "`" in text or "\n" in text else f"`{text}`"


def fence(text: str, language: str = "") -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text.removesuffix(chr(10))}\n{ticks}"


def quote(text: str) -> str:
    """Marks every line, so that none can pass for a speaker's heading or for Sayso's own words."""
    return "\n".join(f"> {line}" for line in text.splitlines())


def clip(text: str, length: int) -> str:
    """`text` on one line of at most `length` characters."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
