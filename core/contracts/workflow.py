"""A workflow: named steps of code, each of which may hand Sayso one thing to do or wait for.

A step returns its wait instead of awaiting it. So no coroutine is held, and no code is replayed after a restart.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from .people import Person
from .sessions import Session
from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Prompt:
    """Asks the agent. The step's result is its answer."""

    text: str
    kind: Literal["prompt"] = field(default="prompt", kw_only=True)


@dataclass(frozen=True, slots=True)
class Call:
    """Calls a tool, through the gate. The step's result is its output."""

    tool: Verbatim
    arguments: dict[str, Any] = field(default_factory=dict)
    required: bool = True
    """A failure or a refusal ends the run. Otherwise it gives None."""
    kind: Literal["call"] = field(default="call", kw_only=True)


@dataclass(frozen=True, slots=True)
class Sleep:
    """Waits for some seconds, or for a time such as "3d"."""

    duration: float | str
    kind: Literal["sleep"] = field(default="sleep", kw_only=True)


@dataclass(frozen=True, slots=True)
class Approval:
    """Shows a card, in every mode. The step's result is True."""

    question: str
    quorum: int = 1
    required: bool = True
    """Anything but approval ends the run. Otherwise it gives False."""
    kind: Literal["approval"] = field(default="approval", kw_only=True)


@dataclass(frozen=True, slots=True)
class Question:
    """Asks the person who started the run. The step's result is the option that they choose, or what they type."""

    text: str
    options: Sequence[str] = ()
    required: bool = True
    """Getting no answer ends the run. Otherwise it gives None."""
    expires: float | str | None = None
    """How long it waits, in seconds or like "3d". By default, as long as a card."""
    kind: Literal["question"] = field(default="question", kw_only=True)


Action = Prompt | Call | Sleep | Approval | Question


@dataclass(frozen=True, slots=True)
class StepContext:
    """What a step is given: the run so far, and what a tool's `Context` says of who is asking and where."""

    input: Any
    results: Mapping[str, Any]
    """The latest result of each finished step, by name."""
    person: Person
    workspace: Path
    env: Mapping[str, str]
    """The daemon's environment, with `.env`."""
    run_id: str
    session: Session
    """The run's own session, in which its steps and calls are journalled. It names the agent, instance and chat."""
    metadata: Mapping[str, Any]
    """What the run was started with. Its prompts, calls and tasks get the same."""


@dataclass(frozen=True, slots=True)
class Step:
    """One step of a workflow. A plain function will do, unless the step needs another name or may be retried."""

    function: Callable[[StepContext], Any]
    """Plain or async. It returns an action, or any value that JSON can hold."""
    name: str = ""
    """By default, the function's."""
    retry: bool = False
    """It is safe to run again if a crash cuts it off."""


@dataclass(frozen=True, slots=True)
class Workflow:
    """Steps of code that Sayso runs one after another. Each result is stored, so a run outlives a restart."""

    name: str
    steps: Sequence[Step | Callable[[StepContext], Any]]
    next: Callable[[str, Any, StepContext], str | None] | None = None
    """Given a finished step's name and result, names the next step, or None to end. By default they go in order."""
    description: str = ""

    def __post_init__(self) -> None:
        if not self.steps or len(self.named) < len(self.steps):
            raise ValueError(f"The workflow {self.name!r} needs one or more steps, each with a name of its own.")
        if len(self.name.split()) != 1 or self.name in ("show", "stop"):
            raise ValueError(f'A workflow\'s name is one word, other than "show" and "stop", unlike {self.name!r}.')

    @property
    def named(self) -> dict[str, Step]:
        steps = (step if isinstance(step, Step) else Step(step) for step in self.steps)
        return {step.name or step.function.__name__: step for step in steps}
