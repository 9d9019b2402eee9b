"""Every place where a feature joins in. A feature's `install(app)` adds its functions to `app.hooks`.

In one pass of the loop, the hooks run in the order in which `Hooks` lists them. The functions of one hook run in the
order in which they were added, and none may rely on another having run: that order only decides how tools are listed,
which limit speaks first, and the order of messages that share a commit.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from ..contracts.inbox import Alarm, Stop
from ..contracts.journal import Direct, Entry
from ..contracts.store import Op
from ..contracts.tools import Context, Tool
from ..contracts.traffic import HostTraffic
from ..contracts.turns import Ending

if TYPE_CHECKING:
    from .engine import LoopStep, Run
    from .state import OpenCall

T = TypeVar("T")

Service = Callable[[], Coroutine[Any, Any, None]]
"""Work that runs in the background until it ends or is cancelled."""


class Hook(Generic[T]):
    """A collection that features can add to, and can neither reorder nor take from."""

    def __init__(self) -> None:
        self._added: list[T] = []

    def add(self, *items: T) -> None:
        self._added += items

    def __iter__(self) -> Iterator[T]:
        return iter(self._added)


class NamedHook(Generic[T]):
    """A hook of which one function is chosen by its name. No feature can take over another's name."""

    def __init__(self) -> None:
        self._added: dict[str, T] = {}

    def add(self, name: str, function: T) -> None:
        if name in self._added:
            raise ValueError(f"The name {name!r} is taken in this hook.")
        self._added[name] = function

    def get(self, name: str) -> T | None:
        return self._added.get(name)

    def __getitem__(self, name: str) -> T:
        return self._added[name]


@dataclass(frozen=True, slots=True)
class TurnEnd:
    """How a turn is ending. After "waiting", its work goes on in a later turn."""

    ending: Ending
    answer: str
    """The last reply, or else Sayso's own account of the ending, as Markdown."""
    entries: Sequence[Entry]
    """The entries of the last step, which the journal doesn't hold yet."""


@dataclass(frozen=True, slots=True)
class Hooks:
    """The hooks of one Sayso. Operations that a hook returns are committed together with the step that it saw."""

    # Input arrives.

    on_stop: Hook[Callable[[Run, Stop], Awaitable[Iterable[Op]]]] = field(default_factory=Hook)
    """Ends what a feature has going in the session, when someone stops it. There may be no open turn."""

    on_turn_stop: Hook[Callable[[Run, Stop], Awaitable[Iterable[Op]]]] = field(default_factory=Hook)
    """Ends what the open turn itself has going. Unlike `on_stop`, it also runs when only that turn is stopped."""

    alarms: NamedHook[Callable[[Run, Alarm], Awaitable[LoopStep]]] = field(default_factory=NamedHook)
    """Handles a timer that has fallen due. The name is `Alarm.name`, so it is stored and never changes."""

    # The turn needs its next call.

    drivers: NamedHook[Callable[[Run], Awaitable[LoopStep]]] = field(default_factory=NamedHook)
    """Gives the next step of a turn that has no open call. The name is `Turn.driver`, so it never changes."""

    limits: Hook[Callable[[Run], Awaitable[LoopStep | None]]] = field(default_factory=Hook)
    """Holds up or ends a turn before a model call, by giving a step in its place. A limit itself costs nothing."""

    before_model: Hook[Callable[[Run], Awaitable[LoopStep | None]]] = field(default_factory=Hook)
    """Gives a step that must come before a model call, such as a transcript. Asked only when no limit objects."""

    prompt_layers: NamedHook[Callable[[Run], Awaitable[str]]] = field(default_factory=NamedHook)
    """Writes one part of the system prompt, when a snapshot is taken. `prompt.ORDER` has the names."""

    # A tool is called.

    tools: Hook[Tool] = field(default_factory=Hook)
    """Tools that every session has."""

    tool_sources: Hook[Callable[[Run], Awaitable[Iterable[Tool]]]] = field(default_factory=Hook)
    """Gives the tools that depend on the session."""

    readable_folders: Hook[Callable[[Context], Iterable[Path]]] = field(default_factory=Hook)
    """Gives folders outside the workspace that the call may read."""

    needed_first: Hook[Callable[[Run, Context], Awaitable[Direct | None]]] = field(default_factory=Hook)
    """Gives a call that must succeed before this one may run. If both ask, they share a card."""

    before_tool: Hook[Callable[[Run, Context], Awaitable[None]]] = field(default_factory=Hook)
    """Runs once a call has passed the gate, just before it starts."""

    on_traffic: Hook[Callable[[Context, Sequence[HostTraffic]], Awaitable[Iterable[Op]]]] = field(default_factory=Hook)
    """Sees all the traffic of a call's command so far: before each new host is reached, and as the totals grow.

    The operations get a commit of their own. A background process goes on giving these after its call's result.
    """

    after_cut_off: Hook[Callable[[Run, OpenCall], Awaitable[LoopStep | None]]] = field(default_factory=Hook)
    """Gives the result of a call that a crash, a stop or the deadline cut off, if the feature can find that out."""

    # A step is committed.

    on_step: Hook[Callable[[Run, LoopStep], Awaitable[Iterable[Op]]]] = field(default_factory=Hook)
    """Sees each step before it is committed. `run.state` is still as it was before the step."""

    on_turn_end: Hook[Callable[[Run, TurnEnd], Awaitable[Iterable[Op]]]] = field(default_factory=Hook)
    """Sees the step that ends a turn, whatever ends it. `run.turn` is still that turn."""

    before_commit: Hook[Callable[[Run, LoopStep, list[Op]], Awaitable[list[Op]]]] = field(default_factory=Hook)
    """Is given a step's operations, with those of the hooks above, and gives the ones to commit in their place."""

    # The process starts and stops.

    on_start: Hook[Service] = field(default_factory=Hook)
    """Runs once in each process that starts, before any channel or session does. If the store is failing, a daemon
    starts all the same and tries again in the background.
    """

    services: Hook[Service] = field(default_factory=Hook)
    """Run beside the channels in the daemon, but not in a short-lived command. In a cluster, one worker runs them."""

    on_clock_check: Hook[Callable[[], Awaitable[None]]] = field(default_factory=Hook)
    """Sets right the timers that were set while the clock was wrong. Runs in the daemon at its start, every hour, and
    when the clock has gone back.
    """

    on_close: Hook[Callable[[], Awaitable[None]]] = field(default_factory=Hook)
    """Releases what a feature holds, after the last turn and before the store closes. The last added runs first."""
