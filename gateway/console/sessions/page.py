"""One session as its page shows it: a run of its turns, its tasks, and what all of it has cost."""

import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ....core.contracts.inbox import Alarm, Settled
from ....core.contracts.people import Person
from ....core.contracts.sessions import Session
from ....core.contracts.usage import Usage
from ....core.loop.titles import opening_of
from ....core.providers.usage import total
from ....core.store.marking import marked
from ....core.store.terms import Sought
from ....core.store.unreadable import Unreadable
from ....core.tasks.children import TASKS
from ...daemon.app import App
from ..replies import PAGE
from .names import described
from .outlines import Child, Outline, Work
from .turns import Timeline, TimelineItem

_STEPS = 1000
"""A page takes no further turn once it has this many steps."""
_TURNS_AFTER = 10
"""How many turns are shown after the one that an address leads to."""
_NEVER_TOLD = "It was stopped while it waited, so no outcome will come."


@dataclass(frozen=True, slots=True)
class Wanted:
    """Which turns to show. By default they are the latest."""

    first: int | None = None
    last: int | None = None
    """The numbers of the turns with which to start or end."""
    key: str = ""
    """The step to go to, or the number of an entry."""
    call_id: str = ""
    """The call to go to."""
    words: Sequence[Sought] = ()


async def session_page(app: App, outline: Outline, session: Session, wanted: Wanted) -> dict[str, Any]:
    problem = ""
    try:
        await outline.read_journal(app.store, session)
        await outline.read_family(app.store, session)
    except Unreadable as error:
        problem = f"Only part of this session is shown and counted. {error}"
    abandoned = await _abandoned(app, outline, session)
    if abandoned and not problem:  # An outcome may have left the inbox for the journal meanwhile.
        await outline.read_journal(app.store, session)
    page = _Page(app, outline, session, wanted.words, abandoned)
    return {**await page.whole(wanted), "problem": problem}


async def _abandoned(app: App, outline: Outline, session: Session) -> set[TimelineItem]:
    """The calls that were left waiting for something that a stop has ended, of which a journal says nothing."""
    left_waiting = list(outline.timelines.left_waiting)
    if not left_waiting:
        return set()
    root = session.root_id
    waits = [
        *(wait for card in await app.cards.waiting(root) for wait in card.waits),
        *(question.wait for question in await app.questions.waiting(root)),
        *(task.wait for task in (await TASKS.find(app.store, scope=root, tag="running")).values()),
    ]
    live = {wait.ref for wait in waits if wait.session == session.id}
    for child in outline.family.values():  # A workflow's prompt has no task's record.
        live.update(ref for ref, work in child.spending.works.items() if work.ending == "running")
    # Whatever ends a wait leaves its outcome in the inbox, so that is read last. A timer is there from the start.
    for row in await app.store.inbox(session.id):
        if isinstance(row.input, Settled | Alarm):
            live.add(row.input.ref if isinstance(row.input, Alarm) else row.input.wait.ref)
    return {left.step for left in left_waiting if left.wait.ref not in live}


@dataclass(slots=True)
class _Page:
    app: App
    outline: Outline
    session: Session
    words: Sequence[Sought]
    abandoned: set[TimelineItem]
    _by_ref: dict[str, tuple[Child, Work]] = field(default_factory=dict)
    _by_parent: dict[str, list[tuple[Child, Work]]] = field(default_factory=lambda: defaultdict(list))
    _people: dict[str, dict[str, str] | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for child in self.outline.family.values():
            for ref, work in child.spending.works.items():
                if work.wait:
                    self._by_ref[ref] = (child, work)
                    self._by_parent[work.wait.session].append((child, work))

    async def whole(self, wanted: Wanted) -> dict[str, Any]:
        timelines, children = self.outline.timelines, self._children()
        target = _target(timelines.turns, wanted)
        of_children = total([child.spending.usage for child in children])
        spendings = (self.outline.spending, *(child.spending for child in children))
        return {
            "session": await described(self.app, self.session),
            "parent": await self._parent(),
            "count": len(timelines.turns),
            "took": timelines.seconds,
            "usage": total([self.outline.spending.usage, of_children]),
            "usage_of_children": of_children,
            "has_unpriced": any(spending.has_unpriced for spending in spendings),
            "children": [_child(child, child.spending.usage) for child in children[:PAGE]],
            "child_count": len(children),
            "target": target and target.key,
            "turns": [await self._turn(turn) for turn in _shown(timelines.turns, wanted, target)],
        }

    def _children(self) -> list[Child]:
        """The sessions whose cost is part of this one's. A task's are those that it started, and theirs."""
        if not self.session.root:
            return list(self.outline.family.values())
        return list({child.session.id: child for child, _ in self._below(self.session.id)}.values())

    def _below(self, session_id: str) -> Iterator[tuple[Child, Work]]:
        for child, work in self._by_parent.get(session_id, ()):
            yield child, work
            yield from self._below(child.session.id)

    async def _parent(self) -> dict[str, str] | None:
        """The session that started this one, and the call that did so."""
        wait = next((work.wait for work in self.outline.spending.works.values() if work.wait), None)
        parent_id = wait.session if wait else self.session.root
        parent = await self.app.store.session(parent_id) if parent_id else None
        if parent is None:
            return None
        title = (await opening_of(self.app.store, parent)).title
        return {"id": parent.id, "title": title, "call_id": wait.call.id if wait else ""}

    async def _turn(self, turn: Timeline) -> dict[str, Any]:
        await self.outline.pace.step()
        steps = [await self._step(step) for step in list(turn.steps)]
        return {
            "number": turn.number,
            "person": await self._named(turn.person),
            "through": turn.through,
            "at": turn.at,
            "ending": _ending(turn, [step["status"] for step in steps]),
            "usage": total([turn.usage, *(task["usage"] for step in steps for task in step["tasks"])]),
            "steps": steps,
        }

    async def _step(self, step: TimelineItem) -> dict[str, Any]:
        """A call that a later one carried on is shown with that one's outcome."""
        outcome = step.outcome
        status, text, text_seq = outcome.status, outcome.text, outcome.text_seq
        if outcome in self.abandoned:
            status, text, text_seq = "cancelled", _NEVER_TOLD, None
        return {
            "key": step.key,
            "kind": step.kind,
            "name": step.name,
            "person": await self._named(step.person),
            "text": marked(text, self.words if step.kind in ("said", "model") else ()),
            "text_seq": text_seq,
            "arguments": step.arguments,
            "arguments_are_cut": step.arguments_are_cut,
            "status": status,
            "took": step.took,
            "waited": step.waited,
            "usage": step.usage,
            "tasks": [self._task(*self._by_ref[ref]) for ref in step.awaited if ref in self._by_ref],
            "continues": _link(step.continues),
            "outcome": _link(outcome if step.continued_by else None),
        }

    def _task(self, child: Child, work: Work) -> dict[str, Any]:
        """What a call started, with the cost of the tasks that this started in turn."""
        nested = [below.usage for _, below in self._below(child.session.id)]
        is_its_only_work = len(child.spending.works) == 1  # A workflow's prompts share a session.
        return _child(child, total([work.usage, *(nested if is_its_only_work else ())]))

    async def _named(self, person: Person | None) -> dict[str, str] | None:
        if person and person.id not in self._people:
            self._people[person.id] = await self.app.names.with_id(person)
        return self._people[person.id] if person else None


def _child(child: Child, usage: Usage) -> dict[str, Any]:
    session, works = child.session, list(child.spending.works.values())
    ending = works[-1].ending if works else ""
    return {"id": session.id, "title": session.title, "kind": session.kind, "ending": ending, "usage": usage}


def _link(step: TimelineItem | None) -> dict[str, Any] | None:
    return {"turn": step.turn, "key": step.key} if step else None


def _ending(turn: Timeline, statuses: Sequence[str]) -> str:
    """A turn is waiting only while one of its calls is."""
    if turn.ending not in ("running", "waiting"):
        return turn.ending
    if "waiting" in statuses and "running" not in statuses:
        return "waiting"
    if turn.ending == "running":
        return "running"
    return "continued" if any(step.continued_by for step in turn.steps) else "stopped"


def _target(turns: Sequence[Timeline], wanted: Wanted) -> TimelineItem | None:
    """The step that the address leads to: that of the call, or the first one from the entry on."""
    if wanted.call_id:
        steps = (step for turn in reversed(turns) for step in turn.steps)
        return next((step for step in steps if step.call_id == wanted.call_id), None)
    if not (wanted.key and turns):
        return None
    seq = int(wanted.key.partition(".")[0])
    turn = turns[max(0, bisect.bisect_right(turns, seq, key=lambda turn: turn.seq) - 1)]
    from_there = [step for step in turn.steps if step.seq >= seq] or turn.steps[-1:]
    return next((step for step in from_there if step.key == wanted.key), from_there[0] if from_there else None)


def _shown(turns: Sequence[Timeline], wanted: Wanted, target: TimelineItem | None) -> list[Timeline]:
    if wanted.first:
        return _fitting(turns[min(wanted.first, len(turns)) - 1 :], PAGE)
    if target and not wanted.last:
        after = _fitting(turns[target.turn - 1 :], 1 + _TURNS_AFTER)
        return [*reversed(_fitting(turns[: target.turn - 1][::-1], PAGE - len(after))), *after]
    return _fitting(turns[: wanted.last or None][::-1], PAGE)[::-1]


def _fitting(turns: Sequence[Timeline], most: int) -> list[Timeline]:
    """The first of these turns, as many as a page holds."""
    taken: list[Timeline] = []
    steps = 0
    for turn in turns[:most]:
        if steps >= _STEPS:
            break
        taken.append(turn)
        steps += len(turn.steps)
    return taken
