"""How a turn ends: what is journalled, who is told, and what it reports."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ..contracts.calls import ToolCall
from ..contracts.inbox import Settled
from ..contracts.journal import Ended, Result
from ..contracts.outgoing import Text
from ..contracts.store import Ingest, Op, Send
from ..contracts.turns import Ending, KeptResult, Outcome
from ..store.table import Table
from ..text.markup import clip, code, escape, portable
from .engine import LoopStep, Run
from .state import OpenCall, State

OUTCOMES = Table("outcome", Outcome, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""By ticket, and scoped to the session. It is removed sooner along with its request."""

CUT_OFF = (
    "This call was cut off while it ran, so its outcome is unknown. It was not run again. Check before repeating it."
)
"""The result that the model gets for a call which started, never ended, and is not safe to repeat."""
_NOTICE = "was cut off while it ran. Its outcome is unknown, and I did not run it again."
_WAITING = {
    "card": "Waiting for approval. It has not run. Don't repeat it: its outcome will arrive in a later message.",
    "task": "Still running. Its result will arrive in a later message.",
    "timer": "Still waiting. A later message will say when the time has come.",
    "question": "Not answered yet. Don't ask again: the answer will arrive in a later message.",
}
_CALLS_REPORTED = 12


def describe(call: ToolCall, length: int = 80) -> str:
    """A call on one line, for people."""
    try:
        first = next(iter(json.loads(call.arguments).values()), "")
    except (ValueError, AttributeError, RecursionError):
        first = call.arguments
    return clip(f"{call.name}: {first}" if first else call.name, length)


def end(run: Run, ending: Ending, output: str, *, replied: bool = False, spares_waits: bool = False) -> LoopStep:
    """End the open turn. With `replied`, `output` is the text of a reply in the same commit.

    What its calls wait for goes on, except after a stop. With `spares_waits` it goes on then too.
    """
    turn, tally = run.turn, run.tally
    waits_go_on = spares_waits or ending != "stopped"
    closed = [(open_call.call, _close(open_call, ending, waits_go_on)) for open_call in _with_shared_waits(run.state)]
    cut = [call for call, result in closed if result.status == "unknown"]
    said_aloud = "" if turn.quiet else output
    ops = tell_cut_off(run, cut, lead=said_aloud) if cut else run.say(output)
    if turn.ticket:
        calls = (*tally.calls, *((call, result.status) for call, result in closed))
        kept = (*tally.results, *(KeptResult(result.content) for _, result in closed))
        results = tuple(replace(result, session=run.session.id) for result in kept)
        outcome = Outcome(ending, portable(output), tally.iterations + int(replied), calls, results)
        ops.append(OUTCOMES.put(turn.ticket, outcome, scope=run.session.id))
    if turn.report_to and ending not in ("waiting", "stopped"):
        settled = Settled(turn.report_to, "ok" if ending == "done" else "error", portable(output))
        ops.append(Ingest(turn.report_to.session, settled))
    return LoopStep([*(result for _, result in closed), Ended(ending, "" if replied else output)], ops)


def _with_shared_waits(state: State) -> list[OpenCall]:
    """The open calls. The followers of one that waits for a card have that wait too."""
    calls = dict(state.calls)
    for call_id, open_call in state.calls.items():
        if open_call.wait:
            for follower in state.calls_after(call_id)[: len(open_call.wait.followers)]:
                calls[follower.call.id] = replace(follower, wait=open_call.wait)
    return list(calls.values())


def _close(open_call: OpenCall, ending: Ending, waits_go_on: bool) -> Result:
    """The result that a call gets if it is still open when its turn ends."""
    call_id = open_call.call.id
    if open_call.started and not open_call.started.repeatable:
        return Result(call_id, CUT_OFF, "unknown")
    if open_call.wait and waits_go_on:
        return Result(call_id, _WAITING[open_call.wait.on], "waiting")
    if ending == "waiting":
        return Result(call_id, "Not run, because an earlier call is still waiting.", "skipped")
    return Result(call_id, f"Not run: the turn was {ending}.", "cancelled")


def tell_cut_off(run: Run, calls: Sequence[ToolCall], lead: str = "") -> list[Op]:
    """The operations that tell the chat of calls whose outcome is unknown.

    Even a quiet turn, such as a task's or a job's, says this in its chat: its model may not pass it on.
    """
    if run.session.address is None:
        return []
    through = f", in {escape(run.turn.label)}," if run.turn.label else ""
    notices = (f"⚠️ {code(describe(call))}{through} {_NOTICE}" for call in calls)
    return [Send(run.session.address, Text("\n\n".join([lead, *notices]).strip()), run.session.id)]


def capped(run: Run, limit: str) -> LoopStep:
    """End the turn at a limit. The account of how far it got comes from the journal."""
    calls = run.tally.calls
    lines = [f"I stopped at this turn's limit of {limit}."]
    if calls:
        shown = calls[-_CALLS_REPORTED:]
        lines.append("\nSo far:" if shown == calls else f"\nThe last {len(shown)} of {len(calls)} calls:")
        lines += [f"- {code(describe(call))} ({status})" for call, status in shown]
    return end(run, "capped", "\n".join([*lines, "\nAsk me to continue and I'll go on from here."]))


def out_of_time(run: Run) -> LoopStep:
    """End the turn because its seconds are used up."""
    return capped(run, f"{run.agent.turn_seconds:g} seconds")
