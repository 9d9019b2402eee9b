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

from .family import Family, ResourceUse
from .limits import CommandLimits
from .room import Kind, Supply, supplies
from .scratch import Folder, InMemory
from .shortage import Draw, explanation, to_blame

log = logging.getLogger(__name__)

_SHORTEST_PAUSE, _USUAL_PAUSE, _LONGEST_PAUSE = 0.01, 0.1, 0.5
_FASTEST: dict[Kind, float] = {"memory": 4e9, "processes": 5000, "disk space": 4e9, "inodes": 100_000}
"""How much of each a command can take in a second. The next look comes before it can have taken all that it may."""


@dataclass(eq=False)
class WatchedCommand:
    """One running command as the watch sees it: its processes, its limits and what it uses."""

    family: Family
    limits: CommandLimits | None
    """A command with no sandbox has no limits of its own."""
    writable: Sequence[Path]
    measure_scratch: Callable[[Sequence[int]], int] | None
    on_stop: Callable[[str], None]
    """Is told why, in the watch's thread, before the command is killed."""
    lasting_scratch: Folder | None = None
    stopped: bool = False
    usage: ResourceUse = field(default_factory=ResourceUse)

    @cached_property
    def draws(self) -> dict[Supply, Draw]:
        return {supply: Draw(supply) for supply in supplies(self.writable)}

    def measure(self, alive: set[int]) -> float:
        """Stop it if it is over its own limits. Returns the seconds that it would need to get there."""
        limits, family = self.limits, self.family
        family.update(alive, limits.processes if limits else math.inf)
        if limits and family.size > limits.processes:
            self.stop(f"at {limits.of_processes}")
            return math.inf
        self.usage = family.usage()
        scratch = self.measure_scratch(family.pids) if self.measure_scratch else 0
        if limits is None:
            return math.inf
        memory = self.usage.memory
        for _ in range(2):  # One sum can be too high, if processes that share pages end while it is taken.
            if memory > limits.bytes:
                memory = family.memory()
        if memory > limits.bytes:
            self.stop(f"at {limits.of_memory}")
        elif self.usage.threads > limits.threads:
            self.stop(f"at {limits.of_threads}")
        elif scratch >= limits.bytes:
            self.stop(f"at {limits.of_scratch}")
        elif self.lasting_scratch and self.lasting_scratch.has_grown_to(limits.bytes, family.pids):
            self.stop(f"at {limits.of_lasting_scratch}")
        if isinstance(self.measure_scratch, InMemory):  # Only these files take up the machine's memory.
            self.usage.memory += scratch
        return (limits.bytes - max(memory, scratch)) / _FASTEST["memory"]

    def stop(self, why: str) -> None:
        self.stopped = True
        self.on_stop(why)
        self.family.kill()
        log.warning("A command was stopped %s.", why)


class Watch:
    """The thread that measures all running commands. It runs only while there are any."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._commands: list[WatchedCommand] = []
        self._changed = threading.Event()
        self._looking = False

    @contextlib.contextmanager
    def over(self, command: WatchedCommand) -> Iterator[None]:
        """Watch the command for as long as the block lasts."""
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


def _look(commands: Sequence[WatchedCommand]) -> float:
    """Stop what must be stopped. Returns the seconds until the next look."""
    alive = set(psutil.pids())
    pauses = [command.measure(alive) for command in commands if not command.stopped]
    for supply in {supply for command in commands for supply in command.draws}:
        with contextlib.suppress(OSError):  # The folder through which a disk is measured can be deleted.
            pauses.append(_share(supply, commands))
    return min([_USUAL_PAUSE, *pauses])


def _share(supply: Supply, commands: Sequence[WatchedCommand]) -> float:
    """If a command has made the supply short, stop it. Returns the seconds in which it could get short, or shorter."""
    free = max(supply.free(), 0)
    draws = {command.draws[supply]: command for command in commands if supply in command.draws and not command.stopped}
    if blamed := to_blame({draw: command.usage for draw, command in draws.items()}, free):
        draws[blamed].stop(explanation(supply, free))
        for draw in draws:
            draw.start_afresh()
    room = min((free - draw.floor for draw in draws), default=math.inf)
    return max(room, free / 8) / _FASTEST[supply.kind]
