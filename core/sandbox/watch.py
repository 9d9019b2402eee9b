"""Stops a command that passes its own limits, or that leaves the daemon and the machine too little room.

The kernel can cap a whole tree of processes only with a cgroup, which a daemon is seldom allowed to make. So a thread
measures the commands, for as long as any runs.
"""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import psutil

from core.sandbox.family import Family, Usage
from core.sandbox.limits import MEGABYTE, Limits
from core.sandbox.room import Kind, Supply, supplies

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _USUAL_PAUSE, _LONGEST_PAUSE = 0.01, 0.1, 0.5
_FASTEST: dict[Kind, float] = {"memory": 4e9, "processes": 5000, "disk space": 4e9, "inodes": 100_000}
"""How much of each a command can take in a second. The next look comes before it can have taken all that it may."""
_TRIFLE: dict[Kind, int] = {"memory": 64 * MEGABYTE, "processes": 16, "disk space": MEGABYTE, "inodes": 0}
"""A command that has taken no more than this is not the reason for a shortage."""


@dataclass(eq=False)
class Watched:
    """One running command."""

    family: Family
    limits: Limits | None
    """A command with no sandbox has no limits of its own."""
    writable: Sequence[Path]
    measure_scratch: Callable[[Sequence[int]], int] | None
    on_stop: Callable[[str], None]
    """Is told why, in the watch's thread, before the command is killed."""
    stopped: bool = False
    usage: Usage = field(default_factory=Usage)
    scratch: int = 0
    floors: dict[Supply, float] = field(default_factory=dict)
    """How far it may draw each supply down."""
    written_before: dict[Supply, int] = field(default_factory=dict)
    """What it had written when each supply was last above its floor."""

    @cached_property
    def supplies(self) -> set[Supply]:
        return supplies(self.writable)

    def measure(self, alive: set[int]) -> float:
        """Stop it if it is over its own limits. Returns the seconds that it would need to get there."""
        limits, family = self.limits, self.family
        family.update(alive, limits.processes if limits else math.inf)
        if limits and family.size > limits.processes:
            self.stop(f"at {limits.of_processes}")
            return math.inf
        self.usage = family.usage()
        self.scratch = self.measure_scratch(family.pids) if self.measure_scratch else 0
        if limits is None:
            return math.inf
        memory = self.usage.resident
        for _ in range(2):  # One sum can be too high, if processes that share pages end while it is taken.
            if memory > limits.bytes:
                memory = family.memory()
        if memory > limits.bytes:
            self.stop(f"at {limits.of_memory}")
        elif self.usage.threads > limits.threads:
            self.stop(f"at {limits.of_threads}")
        elif self.scratch >= limits.bytes:
            self.stop(f"at {limits.of_scratch}")
        return (limits.bytes - max(memory, self.scratch)) / _FASTEST["memory"]

    def room_in(self, supply: Supply, free: int) -> float:
        """How much more it may take. Where a supply was short already, it may take a tenth, so that `rm` still runs."""
        self.floors[supply] = min(supply.reserve, max(self.floors.get(supply, 0), free * 0.9))
        if free >= self.floors[supply]:
            self.written_before[supply] = self.usage.written
        return free - self.floors[supply]

    def taken_of(self, supply: Supply) -> int:
        match supply.kind:
            case "memory":
                return self.usage.resident + self.scratch
            case "processes":
                return self.usage.threads
        return self.usage.written - self.written_before.get(supply, 0)

    def stop(self, why: str) -> None:
        self.stopped = True
        self.on_stop(why)
        self.family.kill()
        log.warning("A command was stopped %s.", why)


class Watch:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._commands: list[Watched] = []
        self._changed = threading.Event()
        self._looking = False

    @contextlib.contextmanager
    def over(self, command: Watched) -> Iterator[None]:
        with self._lock:
            if not self._looking:
                threading.Thread(target=self._keep_looking, name="watch", daemon=True).start()
            self._looking = True
            self._commands.append(command)
        self._changed.set()
        try:
            yield
        finally:
            with self._lock:
                self._commands.remove(command)

    def _keep_looking(self) -> None:
        while True:
            self._changed.clear()
            with self._lock:
                if not (commands := list(self._commands)):
                    self._looking = False
                    return
            began = time.thread_time()
            try:
                pause = _look(commands)
            except Exception:  # The commands run on, so the watch must too.
                log.exception("The running commands could not be measured")
                pause = _LONGEST_PAUSE
            # With many processes a look is slow, and the watch then keeps to about a tenth of a core.
            rest = min(10 * (time.thread_time() - began), _LONGEST_PAUSE)
            self._changed.wait(max(pause, rest, _SHORTEST_PAUSE))


def _look(commands: Sequence[Watched]) -> float:
    """Stop what must be stopped. Returns the seconds until the next look."""
    alive = set(psutil.pids())
    pauses = [command.measure(alive) for command in commands if not command.stopped]
    for supply in {supply for command in commands for supply in command.supplies}:
        with contextlib.suppress(OSError):  # The folder through which a disk is measured can be deleted.
            pauses.append(_share(supply, [command for command in commands if supply in command.supplies]))
    return min([_USUAL_PAUSE, *pauses])


def _share(supply: Supply, commands: Sequence[Watched]) -> float:
    """If the supply is short, stop the command that took the most. Returns the seconds in which it could get short."""
    free = max(supply.free(), 0)
    room = {command: command.room_in(supply, free) for command in commands}
    if over := [command for command in commands if room[command] < 0]:
        greediest = max(over, key=lambda command: (command.stopped, command.taken_of(supply)))
        to_blame = greediest.taken_of(supply) > _TRIFLE[supply.kind]
        # Not all use can be traced, so when the supply goes on falling, a command is stopped without proof.
        if not greediest.stopped and (to_blame or free < greediest.floors[supply] / 2):
            greediest.stop(_shortage(supply, free))
        if greediest.stopped:  # The others go on unless the supply falls further, even if this one's files remain.
            for command in commands:
                command.floors[supply] = min(command.floors[supply], free * 0.9)
    return min(room.values()) / _FASTEST[supply.kind]


def _shortage(supply: Supply, free: int) -> str:
    amount = f"{free // MEGABYTE:,} MB" if supply.kind in ("memory", "disk space") else f"{free:,}"
    advice = "Delete what isn't needed" if supply.kind in ("disk space", "inodes") else "Use less, or run less at once"
    return f"because the machine is running out of {supply.kind}, with {amount} left. No setting raises this. {advice}"
