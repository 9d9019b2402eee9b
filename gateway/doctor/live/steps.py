"""Runs one subject's steps, and turns however each ends into a `Result`."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from .results import Outcome, Result

log = logging.getLogger(__name__)


class Failed(Exception):
    """Ends a step as failed."""

    def __init__(self, text: str, fix: str = "") -> None:
        super().__init__(text)
        self.fix = fix


class Skipped(Exception):
    """Ends a step that has nothing to prove here. The message says why."""


@dataclass(frozen=True, slots=True)
class Step:
    """One thing to prove."""

    name: str
    prove: Callable[[], Awaitable[str]]
    """Returns a sentence on what worked. Raises `Failed` or `Skipped`."""
    vital: bool = False
    """If it fails, the later steps are not tried."""


@dataclass(slots=True)
class Steps:
    """The results so far of a platform or of the model."""

    subject: str
    results: list[Result] = field(default_factory=list)

    async def take(self, steps: Sequence[Step], stop: asyncio.Event) -> None:
        """Take the steps in order, until a vital one fails or `stop` is set. Each gets a result either way."""
        done_before = len(self.results)
        working, stopping = asyncio.create_task(self._in_order(steps)), asyncio.create_task(stop.wait())
        try:
            await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            stopping.cancel()
            await asyncio.wait([working])
        why = "The check was stopped." if working.cancelled() else "It needs the step that failed."
        untried = steps[len(self.results) - done_before :]
        self.results += [Result(self.subject, step.name, "skipped", why) for step in untried]

    async def _in_order(self, steps: Sequence[Step]) -> None:
        for step in steps:
            if await self.take_one(step) == "failed" and step.vital:
                return

    async def take_one(self, step: Step) -> Outcome:
        began, fix = time.monotonic(), ""
        outcome: Outcome
        try:
            outcome, text = "ok", await step.prove()
        except Skipped as why:
            outcome, text = "skipped", str(why)
        except Failed as failure:
            outcome, text, fix = "failed", str(failure), failure.fix
        except Exception as error:  # A fault in an adapter or a provider is just what the check is there to find.
            log.exception("The live check's step %r failed on %s", step.name, self.subject)
            outcome, text = "failed", f"{type(error).__name__}: {error}"
            fix = "This looks like a bug. Please report it."
        self.results.append(Result(self.subject, step.name, outcome, text, fix, round(time.monotonic() - began, 1)))
        return outcome
