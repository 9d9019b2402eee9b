"""What passes between the terminal's adapter and a screen."""

from dataclasses import dataclass
from typing import Literal

from ..protocol import CommandInfo, Part


@dataclass(frozen=True, slots=True)
class Welcome:
    """The first frame that a screen gets, with the commands that it can complete."""

    commands: tuple[CommandInfo, ...]
    kind: Literal["welcome"] = "welcome"


@dataclass(frozen=True, slots=True)
class Show:
    """A message, or its new state."""

    id: str
    part: Part
    kind: Literal["show"] = "show"


@dataclass(frozen=True, slots=True)
class Draft:
    """The reply so far. With no part, only that work goes on."""

    part: Part | None
    kind: Literal["draft"] = "draft"


@dataclass(frozen=True, slots=True)
class Typed:
    """The person has entered a message."""

    text: str
    kind: Literal["typed"] = "typed"


@dataclass(frozen=True, slots=True)
class Pressed:
    """The person has pressed the key of a button."""

    message_id: str
    data: str
    kind: Literal["pressed"] = "pressed"


ToScreen = Welcome | Show | Draft
FromScreen = Typed | Pressed
