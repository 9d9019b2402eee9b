"""How the names of a draft's files are written for people and for the model."""

from collections.abc import Sequence

_NAMED = 8


def shown(name: str) -> str:
    """The name on one line. One that is not UTF-8, or could pass for more than one name, is quoted with escapes."""
    return name if name.isprintable() and name == name.strip() else repr(name)


def some_of(names: Sequence[str]) -> str:
    """The names that fit a sentence."""
    more = len(names) - _NAMED
    return ", ".join(map(shown, sorted(names)[:_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
