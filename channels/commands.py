"""Recognises a chat command that was typed as an ordinary message."""

import re
from dataclasses import dataclass

_TYPED = re.compile(r"[!/]([a-z][\w-]*(?:[:.][\w-]+)*)(?=\s|$)", re.IGNORECASE)
"""Some apps keep `/` for commands of their own, so `!` does too. A skill's command may be `git:commit`."""


@dataclass(frozen=True, slots=True)
class TypedCommand:
    """A message that has the form of a command. There may be none of its name."""

    name: str
    text: str
    """The whole message, starting with `/` as the gateway takes it."""


def command_in(text: str) -> TypedCommand | None:
    found = _TYPED.match(text)
    return TypedCommand(found[1].lower(), f"/{text[1:]}") if found else None
