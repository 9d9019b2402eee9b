"""What /forget would erase of a chat's notes and history, and the erasing of it."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial

from ....core.clock.zone import local_time
from ....core.context.prompt import outdate
from ....core.contracts.inbox import Alarm
from ....core.contracts.outgoing import Button
from ....core.contracts.sessions import Session, is_conversation
from ....core.contracts.store import Ingest, Op, Open, Store
from ....core.contracts.tools import ToolError
from ....core.loop.engine import LoopStep, Run
from ....core.memory.authors import may_erase, unsign
from ....core.memory.earlier import EarlierNotes
from ....core.memory.folders import notes_lock
from ....core.memory.notes import TITLES, Memory, Notes, holding
from ....core.memory.review import pass_over
from ....core.schedules.lookups import job_behind
from ....core.store.unreadable import Unreadable
from ....core.text.counts import counted
from ....core.text.markup import escape, fence
from ...daemon.app import App
from ...data.erasing import ALL, draft_folders, erase_drafts, erasure, has_waiting_draft, under_way
from ...data.wiping import wipe_erased
from ...inbound.commands import Answer, Invocation
from ...inbound.confirming import Erasure

WIPE = "wipe"
"""The alarm that follows an erasure of history, and clears the database's files and any outside index of it."""
_CHOICES = {"memory": "Notes on this chat", "user": "Notes on me", "history": "Conversations", "all": "Everything"}
_IMPORTED = "Imported notes"
_LISTED = 20


@dataclass(slots=True)
class _Chosen:
    """What one /forget picks out."""

    lines: dict[str, list[str]] = field(default_factory=dict)
    """By target."""
    earlier: EarlierNotes = field(default_factory=lambda: EarlierNotes(()))
    earlier_lines: list[str] = field(default_factory=list)
    """Those that go from the files of `earlier`."""
    sessions: list[Session] = field(default_factory=list)
    conversations: list[Session] = field(default_factory=list)
    """Those of the sessions in which someone has spoken to the agent."""
    has_drafts: bool = False
    """Some of them have dropped drafts or a `/tmp`."""
    spared: list[str] = field(default_factory=list)
    """A sentence for each kind of thing that stays."""


@dataclass(slots=True)
class Forgetting:
    """The work behind `/forget`: it plans an erasure, and carries it out once that is confirmed."""

    app: App
    files: Memory

    async def plan(self, call: Invocation) -> Erasure | Answer:
        visible, what = self.files.notes(call.session, call.person), call.text.strip().lower()
        if not what:
            offered = [choice for choice in _CHOICES if choice != "user" or choice in visible]
            return Answer(
                "What shall I erase? I'll show what would go first. `/forget TEXT` picks the notes with that text.",
                buttons=tuple(Button(_CHOICES[choice], f"/forget {choice}") for choice in offered),
            )
        if what == "user" and what not in visible:
            return Answer("Your own notes can be seen and erased only in your DM with me.")
        own_chat = call.address.private and call.session.instance_id == call.address.room
        if what in ("memory", "history", "all") and not own_chat and call.person.role != "owner":
            return Answer("Others share this chat's notes and history, so only an owner can erase all of them.")
        chosen = _Chosen()
        try:
            await self._choose_notes(call, visible, what, chosen)
            if what != "history" and (own_chat or call.person.role == "owner"):
                await asyncio.to_thread(self._choose_earlier, call.session, what, chosen)
        except ToolError as error:
            return Answer(f"I couldn't erase it: {escape(str(error))}")
        if what in ("history", "all"):
            await self._choose_history(call, chosen)
        perform = partial(self._erase, call, visible, chosen)
        lines = [f"{target} {line}" for target, picked in chosen.lines.items() for line in picked]
        lines += chosen.earlier_lines
        if len(lines) > 1 or chosen.sessions:
            spoken = (f"{session.id} {session.updated}" for session in chosen.conversations)
            return Erasure(_shown(call, chosen, self.app.engine.zone_of(call.person)), (*lines, *spoken), perform)
        if lines:
            return await perform()
        nothing = "There is nothing to erase." if what in _CHOICES else "No note holds that text. /memory shows them."
        return Answer("\n\n".join(chosen.spared) or nothing, await pass_over(self.app.store, call.session.instance))

    async def _choose_notes(self, call: Invocation, visible: dict[str, Notes], what: str, chosen: _Chosen) -> None:
        allowed = partial(may_erase, self.app.engine, call.session, call.person)
        for target, notes in visible.items():
            if what in _CHOICES and what not in (target, "all"):
                continue
            lines = await asyncio.to_thread(self._lines_of, notes)
            matches = lines if what in _CHOICES else holding(lines, what)
            if picked := [line for line in matches if await allowed(notes, line)]:
                chosen.lines[target] = picked
            if others := len(matches) - len(picked):
                chosen.spared.append(
                    f"Kept: {counted(others, 'note')} of other people's, which only an owner can erase."
                )

    def _lines_of(self, notes: Notes) -> list[str]:
        """Those in the file, and those that would come back with a removed one."""
        lines = [line for line in notes.read().splitlines() if line.strip()]
        return list(dict.fromkeys([*lines, *EarlierNotes.removed(self.app.home, notes).lines()]))

    def _remove(self, notes: Notes, lines: list[str]) -> None:
        """The removed files come first, since one of them may be put back at any time."""
        EarlierNotes.removed(self.app.home, notes).remove(lines, notes.lock)
        notes.remove(lines)

    def _choose_earlier(self, session: Session, what: str, chosen: _Chosen) -> None:
        earlier = EarlierNotes.of(self.app.home, session.agent, session.instance_id)
        chosen.earlier = earlier.about(person=what == "user") if what in ("memory", "user") else earlier
        lines = chosen.earlier.lines()
        chosen.earlier_lines = lines if what in _CHOICES else holding(lines, what)

    async def _choose_history(self, call: Invocation, chosen: _Chosen) -> None:
        """A conversation goes with its tasks and reviews, and stays if any is at work or its draft waits."""
        store, jobs, working, drafting = self.app.store, 0, 0, 0
        families: dict[str, list[Session]] = defaultdict(list)
        for session in await store.sessions(instance=call.session.instance, limit=ALL):
            if session.address and session.address.room == call.address.room:
                families[session.root_id].append(session)
        for root, family in families.items():
            job = await job_behind(store, root)
            if job and not job.is_finished:  # It can't run without its session.
                jobs += 1
            elif any([await has_waiting_draft(self.app.home, session) for session in family]):
                drafting += 1
            elif any([await under_way(store, session) for session in family]):
                working += 1
            else:
                chosen.sessions += family
                chosen.conversations += [s for s in family if is_conversation(s) and await _was_used(store, s)]
        chosen.has_drafts = bool(draft_folders(self.app.home, chosen.sessions))
        if drafting:
            chosen.spared.append(
                f"Kept: {counted(drafting, 'conversation')} with a waiting draft. "
                "There, /draft shows it and /draft discard drops it."
            )
        if working:
            chosen.spared.append(
                f"Conversations can be erased, except {working} with work under way. /stop it and try again."
            )
        if jobs:
            chosen.spared.append(f"Kept: the runs of {counted(jobs, 'scheduled job')}. Remove a job to erase those.")

    async def _erase(self, call: Invocation, visible: dict[str, Notes], chosen: _Chosen) -> Answer:
        store = self.app.store
        told: list[str] = []
        ops: list[Op] = await pass_over(store, call.session.instance)
        for target, lines in chosen.lines.items():
            try:
                await asyncio.to_thread(self._remove, visible[target], lines)
            except (ToolError, OSError) as error:
                told.append(f"{TITLES[target]}: I couldn't erase them: {escape(str(error))}")
                continue
            several = f"{TITLES[target]}: {len(lines):,} erased."
            told.append(f"Forgot:\n{fence(lines[0])}" if len(lines) == 1 else several)
            ops += map(outdate, visible[target].readers)
            ops += [unsign(call.session.instance, line) for line in lines if target == "memory"]
        if lines := chosen.earlier_lines:
            try:
                await asyncio.to_thread(chosen.earlier.remove, lines, notes_lock(self.app.home))
                several = f"{_IMPORTED}: {len(lines):,} erased."
                told.append(f"Forgot:\n{fence(lines[0])}" if len(lines) == 1 else several)
            except (ToolError, OSError) as error:
                told.append(f"{_IMPORTED}: I couldn't erase them: {escape(str(error))}")
        try:
            await erase_drafts(self.app.config, chosen.sessions)
        except OSError as error:
            told.append(f"This chat's conversations: I couldn't erase them: {escape(str(error))}")
            return Answer("\n\n".join(told), ops)
        for session in chosen.sessions:
            ops += await erasure(store, session)
        if chosen.sessions:
            ops += [Open(call.session), Ingest(call.session.id, Alarm(WIPE, ""))]
            told.append("This chat's conversations: erased.")
        return Answer("\n\n".join([*told, *chosen.spared]), ops)

    async def wipe(self, run: Run, alarm: Alarm) -> LoopStep:
        await wipe_erased(self.app.config, self.app.store)
        return LoopStep()


async def _was_used(store: Store, session: Session) -> bool:
    try:
        return bool(await store.journal(session.id, 0, 1))
    except Unreadable:
        return True


def _shown(call: Invocation, chosen: _Chosen, zone: str) -> str:
    parts = [
        f"**{TITLES[target]}**: this erases {counted(len(lines), 'note')}.\n" + fence("\n".join(lines))
        for target, lines in chosen.lines.items()
    ]
    if lines := chosen.earlier_lines:
        beginning = ", of which these are the first" if len(lines) > _LISTED else ""
        parts.append(
            f"**{_IMPORTED}**: this erases {counted(len(lines), 'line')}{beginning}.\n"
            + fence("\n".join(lines[:_LISTED]))
        )
    if chosen.sessions:
        conversations = chosen.conversations
        listed = [_line(call, session, zone) for session in conversations[:_LISTED]]
        if len(conversations) > _LISTED:
            listed.append(f"- And {len(conversations) - _LISTED:,} older ones, which `sayso sessions list` shows.")
        count = counted(len(conversations), "conversation")
        parts += [f"**History**: this erases {count}, and the record of this chat's finished work.", "\n".join(listed)]
        if chosen.has_drafts:
            parts.append("Their dropped drafts and the files in their /tmp go too.")
        parts.append(
            "The workspace's files and learned skills stay. So does the audit log, with each call, the agent's words "
            "on its card, and the start of each result and of each draft's diff."
        )
    return "\n\n".join(filter(None, (*parts, *chosen.spared)))


def _line(call: Invocation, session: Session, zone: str) -> str:
    """Not everyone in a group can read all of its threads."""
    readable = call.address.private or session.address == call.address
    title = escape(session.title or "No title") if readable else "One elsewhere in this group"
    return f"- {title} ({escape(local_time(session.updated, zone))})"
