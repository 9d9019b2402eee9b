"""Turns the inbox rows that are due into journal entries."""

from collections.abc import Sequence
from dataclasses import replace

from ..clock.zone import local_time
from ..contracts.calls import ToolCall
from ..contracts.ids import new_id
from ..contracts.inbox import Alarm, Ask, Input, Note, Settled, Stop
from ..contracts.journal import Began, Cleared, Direct, Entry, Notice, Reply, Result, Said
from ..contracts.people import Person
from ..contracts.store import InboxRow, Op, Take
from ..contracts.turns import Outcome, Turn, Wait
from .endings import OUTCOMES, end
from .engine import LoopStep, Run

_STOPPED = "The person stopped you at this point. Go on only if they ask for it."


async def take_input(run: Run, rows: Sequence[InboxRow]) -> LoopStep | None:
    """The step for the first row that can enter now. None if all must wait for the open turn."""
    for index, row in enumerate(rows):
        if isinstance(row.input, Stop):
            stop = row.input
            stopped = await _stop_turn(run, stop) if stop.only_turn else await _stop(run, stop, rows[:index])
            return stopped + LoopStep(ops=[Take(row.key)])
    for row in rows:
        if step := await _enter(run, row.input):
            return step + LoopStep(ops=[Take(row.key)])
    if run.state.parked and rows:
        # The wait stays live, and its outcome will open a turn of its own.
        return end(run, "waiting", "")
    return None


async def _enter(run: Run, value: Input) -> LoopStep | None:
    """The step by which one input enters the journal. None if it must wait for the open turn."""
    state = run.state
    match value:
        case Note(entries):
            return LoopStep(entries)
        case Alarm(name):
            handler = run.engine.hooks.alarms.get(name)  # None once its feature is turned off.
            return await handler(run, value) if handler else LoopStep()
        case Ask(turn, entries) if state.tally is None:
            return LoopStep([Began(turn), *_dated(run, entries)])
        case Ask(turn, entries) if not state.calls and _joins(turn, run.turn):
            return LoopStep(_dated(run, entries))
        case Settled(wait):
            for open_call in state.calls.values():
                if open_call.wait and open_call.wait.ref == wait.ref:
                    following = state.calls_after(open_call.call.id)
                    ended = _settle([open_call.call, *(other.call for other in following)], value)
                    return LoopStep([*ended, *_dated(run, value.entries)])
            if state.tally is None:  # The turn that made the call has ended, so a new one carries it on.
                again = _made_again(wait)
                ended = _settle([entry.call for entry in again], value)
                turn = replace(wait.turn, id=new_id(), part_of=wait.turn.incident)
                return LoopStep([Began(turn), *again, *ended, *_dated(run, value.entries)])
    return None


def _dated(run: Run, entries: Sequence[Entry]) -> list[Entry]:
    """The entries, with each message stamped with the local time that the model will be shown."""
    zone_of = run.engine.zone_of
    return [
        replace(entry, local_time=local_time(entry.at, zone_of(entry.person))) if isinstance(entry, Said) else entry
        for entry in entries
    ]


def _joins(new: Turn, current: Turn) -> bool:
    """Whether a new message becomes part of the open turn, in place of waiting for a turn of its own."""
    return new.chat and (current.chat or current.joinable) and new.person.id == current.person.id


def awaits_the_rest(run: Run, rows: Sequence[InboxRow]) -> bool:
    """Whether the model would now answer half of a message, such as a comment whose forward is on its way."""
    if run.state.calls or not run.turn.chat:
        return False
    for row in rows:
        match row.input:
            case Ask(turn) if turn.person.id == run.turn.person.id:
                return False  # The first half is still queued, so the turn is busy with something else.
            case Note(awaited_by=person_id) if person_id == run.turn.person.id:
                return True
    return False


def _made_again(wait: Wait) -> list[Direct]:
    """The wait's call and its followers, under new ids."""
    calls = (wait.call, *(follower.call for follower in wait.followers))
    first, *others = (Direct(replace(call, id=f"call_{new_id()}"), stands_for=call.id) for call in calls)
    needed_by = others[0].call.id if others and wait.followers[0].depends else ""
    return [replace(first, before=needed_by), *others]


def _settle(calls: Sequence[ToolCall], settled: Settled) -> list[Entry]:
    """The entries that end a wait: clearance to run after an approval, and otherwise a result.

    `calls` has the call that waited, and then those behind it, of which the wait's followers are the first.
    """
    followers = settled.wait.followers
    if settled.status != "approved":
        return [Result(call.id, settled.text, settled.status) for call in calls[: 1 + len(followers)]]
    on_the_card = [True, *(bool(follower.digest) for follower in followers)]
    return [
        Cleared(call.id, settled.wait.ref, place=place)
        for place, (call, is_on_it) in enumerate(zip(calls, on_the_card, strict=False))
        if is_on_it
    ]


def stops(stopper: Person, turn: Turn) -> bool:
    """Whether this person may stop the turn."""
    return stopper.role == "owner" or stopper.id == turn.person.id


def ends(stop: Stop, turn: Turn) -> bool:
    """Whether this stop is for the turn, and comes from someone who may stop it."""
    return stop.only_turn in ("", turn.id) and stops(stop.person, turn)


async def _stop(run: Run, stop: Stop, earlier: Sequence[InboxRow]) -> LoopStep:
    """End the open turn and drop what was queued before the stop, as far as the person may."""
    ops: list[Op] = []
    for row in earlier:
        turn = row.input.wait.turn if isinstance(row.input, Settled) else getattr(row.input, "turn", None)
        if turn and stops(stop.person, turn):
            ops.append(Take(row.key))
            if turn.ticket:
                ops.append(OUTCOMES.put(turn.ticket, Outcome("stopped", "", 0, ()), scope=run.session.id))
    for handler in run.engine.hooks.on_stop:
        ops += await handler(run, replace(stop, answer=""))  # A handler may pass the stop on to other sessions.
    if run.state.tally and stops(stop.person, run.turn):
        return await _end_turn(run, stop, ops)
    return LoopStep(ops=[*run.say(stop.answer), *ops])


async def _stop_turn(run: Run, stop: Stop) -> LoopStep:
    """End the one turn that the stop names. One that has come to rest is left so."""
    return await _end_turn(run, stop) if run.state.busy and ends(stop, run.turn) else LoopStep()


async def _end_turn(run: Run, stop: Stop, other_ops: Sequence[Op] = ()) -> LoopStep:
    """End the open turn as stopped. If the stop has an answer, the reply so far is kept, and the model is told."""
    written = "".join(run.unfinished_reply).strip() if stop.answer else ""
    kept: list[Entry] = [Reply(written, stopped=True)] if written else []
    if stop.answer:
        kept.append(Notice(_STOPPED))
    ending = end(run, "stopped", written, replied=bool(written), spares_waits=bool(stop.only_turn))
    ops = [*run.say(stop.answer), *other_ops]
    for handler in run.engine.hooks.on_turn_stop:
        ops += await handler(run, stop)
    return LoopStep(kept) + ending + LoopStep(ops=ops)
