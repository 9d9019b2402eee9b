"""On whose terms code drives an agent: a handler's, a tool's, a test's or a program's."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...core.contracts.ids import new_id
from ...core.contracts.sessions import Session
from ...core.contracts.turns import Outcome, Turn
from ...core.loop.outcomes import summed
from ..daemon.app import App
from .requests import ticket_for

MAX_PROMPTS = 500
"""From one run of a handler."""
MAX_NESTING = 4


@dataclass(slots=True)
class Caller:
    """One run of some code that drives an agent: a handler, a tool, a test or a program.

    It holds the terms on which that code's prompts are made, and what they have used so far.
    """

    app: App
    session: Session
    """Where the code runs."""
    turn: Turn
    """What it starts has this turn's person and no wider rights."""
    seed: str | None
    """The same when the code runs again after a restart. None for a program, which Sayso never runs again."""
    clock: asyncio.Timeout | None = None
    """The code's own deadline."""
    total: Outcome = Outcome("done", "", 0, ())
    """For a handler, the calls and iterations of all its prompts."""
    closed: bool = False
    """For a program, set when it leaves the block in which its agent runs."""
    task_slots: asyncio.Semaphore = field(init=False)
    """Its tasks beyond `tasks.max_running` wait for a place."""
    starting_task: asyncio.Lock = field(default_factory=asyncio.Lock)
    _made: Counter[tuple[str, ...]] = field(default_factory=Counter)
    _prompts: int = 0
    _waits: int = 0
    _seconds_left: float = 0.0

    def __post_init__(self) -> None:
        self.task_slots = asyncio.Semaphore(self.app.settings.tasks.max_running)

    def check_open(self) -> None:
        """Raises `RuntimeError` if nothing runs the agent any more, so that a prompt would wait for ever."""
        if self.closed:
            raise RuntimeError("The agent is closed: its `async with` block has ended.")

    def key(self, *action: str) -> str:
        """A name for one action. Code that runs again gets the same name, and so finds the action already done."""
        if self.seed is None:
            return ticket_for(new_id())
        self._made[action] += 1
        return ticket_for(self.seed, *action, str(self._made[action]))

    def count(self, outcome: Outcome) -> None:
        """Notes a prompt that is over. Only a handler, which alone has a clock, keeps a total."""
        if self.clock:
            self._prompts += 1
            self.total = summed([self.total, outcome])

    def next_turn(self, ticket: str) -> Turn:
        """The turn for one more prompt, with no wider rights than the caller's. Raises `RuntimeError` at a limit."""
        if self.clock and self._prompts >= MAX_PROMPTS:
            raise RuntimeError(f"One run of a handler may make at most {MAX_PROMPTS} prompts.")
        parent = self.turn
        depth = parent.lineage.prompt_depth + 1
        if depth > MAX_NESTING:
            raise RuntimeError(f"Prompts made by code may be nested at most {MAX_NESTING} deep.")
        lineage = replace(parent.lineage, prompt_depth=depth, prompted_by=parent.ticket or parent.id)
        return replace(parent.child(), lineage=lineage, ticket=ticket)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """A block in which the code only waits for a turn.

        Its clock is stopped and its worker's place is freed, since that turn needs its own of each.
        """
        clock, now = self.clock, asyncio.get_running_loop().time
        deadline = clock.when() if clock else None
        if clock and deadline is not None and not self._waits:
            self._seconds_left = deadline - now()
            clock.reschedule(None)
        self._waits += 1
        try:
            with self.app.engine.runtime.waiting(self.session.id):
                yield
        finally:
            self._waits -= 1
            if self.clock and not self._waits and not self.clock.expired():
                self.clock.reschedule(now() + self._seconds_left)
