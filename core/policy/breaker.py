"""Stops a turn that keeps making a call without getting anywhere."""

import json
from collections import Counter
from dataclasses import dataclass

from ..contracts.journal import Direct, Result, Said
from ..loop.endings import describe, end
from ..loop.engine import LoopStep, Run
from ..text.markup import code


@dataclass(frozen=True, slots=True)
class Breaker:
    """The limit that ends a turn once it has repeated a call too often with nothing new in between."""

    max_repeats: int

    async def __call__(self, run: Run) -> LoopStep | None:
        """Progress is a call, a result or a message that is new to the turn, so a cycle of calls is caught too."""
        if len(run.tally.calls) < self.max_repeats:
            return None
        calls = {call.id: call for call, _ in run.tally.calls}
        seen: set[tuple[str, str, str]] = set()
        stale: Counter[tuple[str, str, str]] = Counter()
        for _, entry in run.state.history:
            if isinstance(entry, Direct):
                calls.pop(entry.call.id, None)  # Not the model's choice: a workflow may poll.
            elif isinstance(entry, Said):
                stale.clear()
            elif isinstance(entry, Result) and (call := calls.get(entry.call_id)):
                exchange = (call.name, _canonical(call.arguments), entry.content)
                if exchange not in seen:
                    seen.add(exchange)
                    stale.clear()
                stale[exchange] += 1
                latest = call
        if not stale or stale[exchange] < self.max_repeats:
            return None
        text = f"I stopped, because {code(describe(latest))} gave the same result {stale[exchange]} times."
        return end(run, "capped", f"{text} Tell me how to go on.")


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments
