"""Turns the inbox rows that are due into journal entries."""

from collections.abc import Sequence
from dataclasses import replace

from core.contracts import messages as m
from core.contracts.people import Person
from core.contracts.store import InboxRow, Op, Take
from core.engine import Run, Step
from core.turns import OUTCOMES, end
from core.zone import local_time


async def take_input(run: Run, rows: Sequence[InboxRow]) -> Step | None:
    """The step for the first row that can enter now. None if all must wait for the open turn."""
    for index, row in enumerate(rows):
        if isinstance(row.input, m.Stop):
            return await _stop(run, row.input, rows[:index]) + Step(ops=[Take(row.key)])
    for row in rows:
        if step := await _enter(run, row.input):
            return step + Step(ops=[Take(row.key)])
    if run.state.parked and rows:
        # The wait stays live, and its outcome will open a turn of its own.
        return end(run, "waiting", "")
    return None


async def _enter(run: Run, value: m.Input) -> Step | None:
    state = run.state
    match value:
        case m.Note(entries):
            return Step(entries)
        case m.Alarm(name):
            handler = run.engine.alarms.get(name)  # None once its feature is turned off.
            return await handler(run, value) if handler else Step()
        case m.Ask(turn, entries) if state.tally is None:
            return Step([m.Began(turn), *_dated(run, entries)])
        case m.Ask(turn, entries) if not state.calls and _joins(turn, run.turn):
            return Step(_dated(run, entries))
        case m.Settled(wait):
            if waiting := [c.call.id for c in state.calls.values() if c.wait and c.wait.ref == wait.ref]:
                return Step([_settle(waiting[0], value)])
            if state.tally is None:
                call = replace(wait.call, id=f"call_{m.new_id()}")
                return Step([m.Began(replace(wait.turn, id=m.new_id())), m.Direct(call), _settle(call.id, value)])
    return None


def _dated(run: Run, entries: Sequence[m.Entry]) -> list[m.Entry]:
    return [
        replace(entry, local_time=local_time(entry.at, run.engine.zone)) if isinstance(entry, m.Said) else entry
        for entry in entries
    ]


def _joins(new: m.Turn, current: m.Turn) -> bool:
    return new.chat and (current.chat or "joinable" in current.options) and new.person.id == current.person.id


def _settle(call_id: str, settled: m.Settled) -> m.Entry:
    if settled.status == "approved":
        return m.Cleared(call_id, settled.wait.ref)
    return m.Result(call_id, settled.text, settled.status)


def stops(stopper: Person, turn: m.Turn) -> bool:
    return stopper.role == "owner" or stopper.id == turn.person.id


async def _stop(run: Run, stop: m.Stop, earlier: Sequence[InboxRow]) -> Step:
    """End the open turn and drop what was queued before the stop, as far as the person may."""
    ops: list[Op] = []
    for row in earlier:
        turn = row.input.wait.turn if isinstance(row.input, m.Settled) else getattr(row.input, "turn", None)
        if turn and stops(stop.person, turn):
            ops.append(Take(row.key))
            if turn.ticket:
                ops.append(OUTCOMES.put(turn.ticket, m.Outcome("stopped", "", 0, ()), scope=run.session.id))
    for handler in run.engine.on_stop:
        ops += await handler(run, stop)
    if run.state.tally and stops(stop.person, run.turn):
        return end(run, "stopped", "") + Step(ops=ops)
    return Step(ops=ops)
