"""Shortens a preview and its warnings for a message, and puts the whole of them into a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...core.contracts.tools import Preview
from ...core.text.invisible import visible
from ...core.text.markup import clip

_KIND = 90
"""The most characters of a warning's kind, which is what stands before its colon."""


@dataclass(frozen=True, slots=True)
class Detail:
    """How much of a preview and its warnings one message shows."""

    sections: int
    lines: int
    """Of each section."""
    width: int
    first_width: int
    """Of the first section's lines. They matter most, as those of a command that will follow a draft."""
    words: int
    """Characters of a warning or of another sentence. A warning keeps its kind, however few these are."""
    warnings: int | None = None
    """How many warnings are shown, where one reply's calls have more than any message can hold."""


DETAILS = (
    Detail(sections=12, lines=12, width=100, first_width=400, words=600),
    Detail(sections=8, lines=8, width=80, first_width=300, words=240),
    Detail(sections=6, lines=5, width=70, first_width=300, words=140),
    Detail(sections=5, lines=3, width=60, first_width=200, words=90),
    Detail(sections=4, lines=2, width=50, first_width=150, words=60),
    Detail(sections=3, lines=1, width=50, first_width=100, words=30),
    Detail(sections=2, lines=1, width=50, first_width=100, words=30),
    Detail(sections=1, lines=1, width=40, first_width=40, words=30, warnings=16),
    Detail(sections=1, lines=0, width=40, first_width=40, words=30, warnings=3),
)
"""From the most detail to the least. A card takes the first that fits its platform."""
FULL = DETAILS[0]


@dataclass(frozen=True, slots=True)
class Attached:
    """The file that goes with a message which can't hold a whole preview."""

    name: str
    data: bytes
    shortfall: str = ""
    """A sentence, if the file too holds only a part."""


def attached(name: str, preview: Preview, warnings: Sequence[str], most_bytes: int | None) -> Attached:
    """The warnings and the preview, as far as they fit."""
    heading = "".join(f"Warning: {' '.join(warning.split())}\n" for warning in warnings)
    data = visible(f"{heading}\n{preview.body}" if heading else preview.body).encode()
    if most_bytes is None or len(data) <= most_bytes:
        return Attached(name, data)
    shortfall = f"{name} has only the first {most_bytes / 1e6:,.0f} MB of {len(data) / 1e6:,.1f} MB."
    ending = f"\n\n{shortfall}\n".encode()
    whole_characters = data[: most_bytes - len(ending)].decode(errors="ignore").encode()
    return Attached(name, whole_characters + ending, shortfall)


def outline(preview: Preview, detail: Detail) -> str:
    """The first lines of the first sections. It says what it leaves out. Empty if the preview has no outline."""
    parts = []
    for place, whole in enumerate(preview.outline[: detail.sections]):
        section, width = whole.first(detail.lines), detail.width if place else detail.first_width
        lines = tuple(_cut_in_the_middle(line, width) for line in section.lines)
        parts.append(str(replace(section, heading=_cut_in_the_middle(section.heading, detail.width), lines=lines)))
    if more := len(preview.outline[detail.sections :]):
        parts.append(f"… and {more:,} more {'list' if more == 1 else 'lists'}")
    return "\n\n".join(parts)


def warning_lines(warnings: Sequence[str], detail: Detail) -> list[str]:
    lines = [_shortened(visible(warning), detail.words) for warning in warnings[: detail.warnings]]
    more = len(warnings) - len(lines)
    return [*lines, f"And {more:,} more, at the top of the file."] if more else lines


def _shortened(warning: str, length: int) -> str:
    kind = warning.partition(": ")[0]
    return clip(warning, max(length, min(len(kind) + len(": …"), _KIND)))


def _cut_in_the_middle(line: str, width: int) -> str:
    """The end of a line stays, since it has a file's own name and its counts."""
    line = visible(line)
    start = width // 3
    return line if len(line) <= width else f"{line[:start]}…{line[start + 1 - width :]}"
