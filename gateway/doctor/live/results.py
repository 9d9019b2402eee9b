"""What a live check is asked for, and what it finds. All of it can travel between the command and the daemon."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

PATH = "/doctor/live"
"""The daemon's route for it."""
USUAL_WAIT, LONGEST_WAIT = 120, 900
"""Seconds that a card waits for its tap."""

Outcome = Literal["ok", "failed", "skipped"]
Tell = Callable[[str], None]
"""Shows a line of progress to whoever runs the check. It may name a person, and is no part of the report."""


class CantCheck(Exception):
    """The check can't begin, or was cut off. The message is a sentence for the person."""


@dataclass(frozen=True, slots=True)
class Request:
    """What the command asks for."""

    platforms: tuple[str, ...]
    """Those that the config sets up now, which a daemon may not have read yet."""
    owners: tuple[str, ...] = ()
    """Whose private chats to use. On any other platform, it is that of the first owner."""
    wait: int = USUAL_WAIT


@dataclass(frozen=True, slots=True)
class Result:
    """How one step went."""

    subject: str
    """A platform's name, or "model"."""
    step: str
    outcome: Outcome
    text: str
    fix: str = ""
    seconds: float = 0.0


@dataclass(frozen=True, slots=True)
class Report:
    """All that a check found, with nothing in it that is secret or names a person."""

    facts: dict[str, str]
    """About the installation, such as its version."""
    results: tuple[Result, ...]
    interrupted: bool = False

    @property
    def failures(self) -> int:
        return sum(result.outcome == "failed" for result in self.results)

    @property
    def ok(self) -> bool:
        return not (self.failures or self.interrupted)


@dataclass(frozen=True, slots=True)
class Update:
    """A message from the daemon to the command. It has one of these."""

    progress: str = ""
    report: Report | None = None
    error: str = ""
