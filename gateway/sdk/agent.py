"""What an `agent.py` declares."""

import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from ...core.agents.triggers import Webhook
from ...core.contracts.tools import Context, Tool
from ...core.contracts.workflow import Workflow
from ...core.schedules.cron import Cron


@dataclass(frozen=True, slots=True)
class Agent:
    """An agent's code. Sayso finds it among the top-level names of the folder's `agent.py`."""

    name: str = ""
    """Picks it where one file defines several. The agent goes by its name in `config.toml`."""
    _: KW_ONLY
    model: str = ""
    """Left out, the configured one."""
    instructions: str | Callable[[Context], str | Awaitable[str]] = ""
    """Added to `AGENTS.md`."""
    tools: Sequence[Tool] = ()
    """Its own tools, beside the built-in ones."""
    builtin_tools: Sequence[str] | None = None
    """The only built-in tools that it may use. Left out, all of them."""
    memory: Literal["stored", "none"] = "stored"
    """With "none", each turn starts with no history, and nothing is remembered about anyone."""
    max_iterations: int | None = None
    """Model calls in one turn."""
    triggers: Sequence[Webhook | Cron] = ()
    handler: Callable[..., Awaitable[Any]] | None = None
    """`async def handler(payload, instance)` gets each trigger's payload, and what it returns is the answer."""
    handler_repeatable: bool = False
    """A handler that a restart cut off may run again. It then picks up the prompts that it had made."""
    workflows: Sequence[Workflow] = ()

    def __post_init__(self) -> None:
        """Checks the agent as it is made, so that a fault names its line in `agent.py`."""
        self._check_tools()
        self._check_settings()
        self._check_workflows()
        self._check_triggers()
        self._check_names()

    def _check_tools(self) -> None:
        """Raises unless each of `tools` is a tool, and `builtin_tools` is a list."""
        for item in self.tools:
            if not hasattr(item, "assess"):
                raise TypeError(f"{getattr(item, '__name__', item)!r} is not a tool; put @tool above its function")
        if isinstance(self.builtin_tools, str):
            raise TypeError(f"builtin_tools must be a list, as in [{self.builtin_tools!r}]")

    def _check_settings(self) -> None:
        """Raises for a wrong `memory`, `max_iterations` or `handler`."""
        if self.memory not in ("stored", "none"):
            raise ValueError(f'memory must be "stored" or "none", not {self.memory!r}')
        if self.max_iterations is not None and not 1 <= self.max_iterations <= 10_000:
            raise ValueError("max_iterations must be between 1 and 10,000")
        if self.handler and not (
            inspect.iscoroutinefunction(self.handler) and len(inspect.signature(self.handler).parameters) == 2
        ):
            raise TypeError("the handler must be written `async def handler(payload, instance)`")

    def _check_workflows(self) -> None:
        """Raises unless each of `workflows` is a workflow whose steps can be called."""
        for workflow in self.workflows:
            if not isinstance(workflow, Workflow):
                raise TypeError(f"{workflow!r} is not a workflow; use Workflow(name, [step, ...])")
            for name, step in workflow.named.items():
                try:
                    inspect.signature(step.function).bind(None)
                except TypeError:
                    raise TypeError(f"the step {name} must take one argument, its StepContext") from None

    def _check_triggers(self) -> None:
        """Raises unless each of `triggers` is a trigger, and each cron has something to start."""
        for trigger in self.triggers:
            if not isinstance(trigger, Webhook | Cron):
                raise TypeError(f"{trigger!r} is not a trigger; use Webhook(...) or Cron(...)")
            if isinstance(trigger, Cron) and not (trigger.prompt or trigger.workflow or self.handler):
                raise ValueError(f"the trigger {trigger.name!r} needs a prompt, a workflow or the agent's handler")
            if isinstance(trigger, Cron) and trigger.workflow not in ("", *(w.name for w in self.workflows)):
                raise ValueError(f"the trigger {trigger.name!r} names a workflow that is not in `workflows`")

    def _check_names(self) -> None:
        """Raises if two tools, two webhooks or two workflows share a name."""
        hooks = [trigger for trigger in self.triggers if isinstance(trigger, Webhook)]
        for kind, items in (("tools", self.tools), ("webhooks", hooks), ("workflows", self.workflows)):
            for name, count in Counter(item.name for item in items).items():
                if count > 1:
                    raise ValueError(f"{count} {kind} are named {name!r}")
