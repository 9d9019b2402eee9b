"""Keeps calls that can be dropped within Slack's limits, which count each method across the workspace."""

import time
from collections import deque
from dataclasses import dataclass, field


@dataclass(slots=True)
class Allowance:
    """A number of calls a minute."""

    count: int
    _used: deque[float] = field(default_factory=deque)

    def take(self) -> bool:
        while self._used and self._used[0] < time.monotonic() - 60:
            self._used.popleft()
        if free := len(self._used) < self.count:
            self._used.append(time.monotonic())
        return free
