"""What is failing in this process now. Each part notes its own fault, and clears it when it works again."""

import math
import time
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["damage", "store", "rows", "session", "delivery", "service", "channel", "workers"]

FIXES: dict[Kind, str] = {
    "damage": "Stop Sayso, and run `sayso repair`, which keeps all that can be read. Or `sayso restore` a backup.",
    "store": "Make room on the disk, or bring the database back. Messages wait, and Sayso goes on by itself.",
    "rows": "Everything else goes on. Stop Sayso, and run `sayso repair`, which sets such rows aside.",
    "session": "Sayso keeps trying, and `sayso logs` has the cause. In that chat, /new starts another conversation.",
    "delivery": "The messages are kept, and Sayso keeps trying. `sayso logs` has the cause.",
    "service": "Sayso keeps starting it again. `sayso logs` has the cause.",
    "channel": "See `sayso logs`. After a fix, run `sayso service reload`.",
    "workers": "Start one with `sayso run --role worker`. Messages and decisions are kept until then.",
}
"""What an owner can do about each kind."""


@dataclass(frozen=True, slots=True)
class Fault:
    """One thing that is failing now."""

    kind: Kind
    problem: str
    """A sentence for an owner."""

    @property
    def fix(self) -> str:
        return FIXES[self.kind]


@dataclass(slots=True)
class Faults:
    """The faults that the parts of this process have noted and not yet cleared."""

    _noted: dict[object, tuple[Fault, float]] = field(default_factory=dict)
    """Each fault and when it lapses, by the part that noted it."""

    def note(self, part: object, fault: Fault, seconds: float = math.inf) -> None:
        """The fault stands until the part clears it, or for this many seconds."""
        self._noted[part] = fault, time.monotonic() + seconds

    def clear(self, part: object) -> None:
        self._noted.pop(part, None)

    def current(self) -> list[Fault]:
        now = time.monotonic()
        self._noted = {part: noted for part, noted in self._noted.items() if noted[1] > now}
        return [fault for fault, _ in self._noted.values()]


def cause(error: Exception) -> str:
    """An unexpected error in a few words."""
    return f"{type(error).__name__}: {error}"
