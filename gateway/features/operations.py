"""Logs how each turn ended, keeps the store bounded, and watches the clock."""

import asyncio
import itertools
import logging
import time
from collections.abc import Iterable
from functools import partial

from ...core.contracts.journal import Ended, Reply, Result
from ...core.contracts.store import Op, StoreError
from ...core.loop.engine import LoopStep, Run
from ...core.text.markup import clip, unescape
from ..daemon.app import App
from ..health.clock_watch import ring_second_timer, watch_clock

log = logging.getLogger(__name__)

_FIRST, _EVERY = 60.0, 3600.0
_THOROUGH = 24
"""One sweep in this many looks again at the old sessions that the others kept."""


def install(app: App) -> None:
    async def keep_house() -> None:
        kept = app.settings.retention
        shortest = max(1.0, min(filter(None, (kept.sessions, kept.work, kept.audit))))
        await asyncio.sleep(min(_FIRST, shortest))
        from ..data.retention import sweep

        since = 0.0
        for number in itertools.count():
            began = time.time()
            try:
                if removed := await sweep(app.store, kept, since if number % _THOROUGH else 0.0):
                    log.info("Removed what retention no longer keeps: %s", removed)
                since = began
            except StoreError as error:
                log.error("%s", error)
            await asyncio.sleep(min(_EVERY, shortest))

    app.services += [keep_house, partial(watch_clock, app)]
    app.engine.alarms["second_timer"] = ring_second_timer
    app.engine.observers.append(_log_step)


async def _log_step(run: Run, step: LoopStep) -> Iterable[Op]:
    """Never what was said, nor a call's arguments: the log is not erased with a session."""
    for entry in step.entries:
        if isinstance(entry, Result) and (call := run.state.calls.get(entry.call_id)):
            log.debug("Tool %s: %s in %.2f s", clip(call.call.name, 64), entry.status, entry.took)
        elif isinstance(entry, Ended) and (tally := run.state.tally):
            replies = [reply.took for reply in step.entries if isinstance(reply, Reply)]
            log.info(
                "Turn %s for %s in %.1f s (model calls: %d, tool calls: %d)%s",
                *(entry.ending, tally.turn.person.id, tally.seconds + sum(replies), tally.iterations + len(replies)),
                *(len(tally.calls), f": {clip(unescape(entry.output), 300)}" if entry.ending == "failed" else ""),
            )
    return ()
