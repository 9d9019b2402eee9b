"""Logs each tool call's result, and how each turn ended."""

import logging
from collections.abc import Iterable

from ...core.contracts.journal import Reply, Result
from ...core.contracts.store import Op
from ...core.loop.engine import LoopStep, Run
from ...core.loop.hooks import TurnEnd
from ...core.text.markup import clip, unescape
from ..daemon.app import App

log = logging.getLogger(__name__)


def install(app: App) -> None:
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
