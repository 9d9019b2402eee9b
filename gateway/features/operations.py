"""Logs how each turn ended, keeps the store bounded, and watches the clock."""

import asyncio
import itertools
import logging
import time
from collections.abc import Iterable
from functools import partial

from ...core.contracts.journal import Reply, Result
from ...core.contracts.store import Op, StoreError
from ...core.loop.engine import LoopStep, Run
from ...core.loop.hooks import TurnEnd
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

    app.hooks.services.add(keep_house, partial(watch_clock, app))
    app.hooks.alarms.add("second_timer", ring_second_timer)
    app.hooks.on_step.add(_log_results)
    app.hooks.on_turn_end.add(_log_turn)


async def _log_results(run: Run, step: LoopStep) -> Iterable[Op]:
    """Never what was said, nor a call's arguments: the log is not erased with a session."""
    for entry in step.entries:
        if isinstance(entry, Result) and (call := run.state.calls.get(entry.call_id)):
            log.debug("Tool %s: %s in %.2f s", clip(call.call.name, 64), entry.status, entry.took)
    return ()


async def _log_turn(run: Run, turn_end: TurnEnd) -> Iterable[Op]:
    tally = run.tally
    last_calls = [entry.took for entry in turn_end.entries if isinstance(entry, Reply)]  # Not in the tally yet.
    cause = f": {clip(unescape(turn_end.answer), 300)}" if turn_end.ending == "failed" else ""
    log.info(
        "Turn %s for %s in %.1f s (model calls: %d, tool calls: %d)%s",
        turn_end.ending,
        run.turn.person.id,
        tally.seconds + sum(last_calls),
        tally.iterations + len(last_calls),
        len(tally.calls),
        cause,
    )
    return ()
