"""What a question may say, and which of its options a typed answer means."""

from collections.abc import Sequence

from ..contracts.tools import ToolError

MAX_QUESTION = 3_000
"""The most characters in a question."""
MAX_OPTIONS = 10
MAX_OPTION = 70
"""The most characters in an option. Slack's buttons, which are the shortest, take 75."""


def checked(text: str, options: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The question and its options, each of which is put on one line. Raises `ToolError`."""
    lines = tuple(" ".join(option.split()) for option in options)
    if not _shows(text) or len(text) > MAX_QUESTION:
        raise ToolError(f"A question takes 1 to {MAX_QUESTION:,} characters, so nothing was asked.")
    if len(lines) > MAX_OPTIONS:
        raise ToolError(f"A question takes at most {MAX_OPTIONS} options, so nothing was asked.")
    if not all(_shows(line) and len(line) <= MAX_OPTION for line in lines):
        raise ToolError(f"An option takes 1 to {MAX_OPTION} characters, so nothing was asked.")
    if len(set(lines)) < len(lines):
        raise ToolError("Two options are the same, so nothing was asked.")
    return text.strip(), lines


def _shows(text: str) -> bool:
    return any(character.isprintable() and not character.isspace() for character in text)


def are_numbered(options: Sequence[str]) -> bool:
    """Whether a number picks an option. Among "2 people" and "4 people", a typed 2 could mean either."""
    return not any(option[:1].isdigit() for option in options)


def option_meant(typed: str, options: Sequence[str]) -> str | None:
    """The option that a typed answer names, by its words or by its number. None if it names no single one."""
    line = " ".join(typed.split())
    if line in options:
        return line
    alike = [option for option in options if _loosely(option) == _loosely(line)]
    if len(alike) == 1:
        return alike[0]
    numbered = {str(number): option for number, option in enumerate(options, 1)} if are_numbered(options) else {}
    return numbered.get(line.removesuffix("."))


def _loosely(line: str) -> str:
    """A phone capitalises a word, and may end it with a full stop."""
    return line.casefold().removesuffix(".")
