"""Decides which turns and audit records are one incident's, so that a session's other talk stays out.

Each turn and each record has links: the ids of its incident, its request and its cards. Whatever shares a link belongs
together. Nothing belongs merely because it happened at about the same time.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .....channels.platforms import PLATFORMS
from .....core.contracts.cards import APPLY_DRAFT
from .....core.contracts.journal import Began, Cleared, Parked
from .....core.contracts.people import Address
from .....core.contracts.sessions import Session
from .....core.contracts.store import Store
from .....core.contracts.turns import Source, Turn
from .....core.loop.journals import entries
from .....core.policy.audit.log import read_audit
from .....core.policy.audit.record import Audited
from .....core.store.unreadable import Unreadable
from ....data.erasing import ALL
from ....sdk.requests import REQUESTS
from ...incidents.lookups import thread_sessions, work_behind
from .finding import NoIncident, Start, links_of

_FOR_ONE_PIECE_OF_WORK = ("webhook", "workflow", "admission", "held")
_WITH_A_THREAD_FOR_EACH_ALERT = [name for name, platform in PLATFORMS.items() if platform.has_short_threads]
_ENDING_A_DRAFT = (APPLY_DRAFT, "discard_draft")


@dataclass(slots=True)
class Span:
    """The stretch of a journal from one turn's start to the next one's."""

    session: Session
    turn: Turn
    at: float
    first: int
    last: int
    links: list[str]


@dataclass(frozen=True, slots=True)
class Window:
    """A time in which all of a session's work is wanted, whatever it was for."""

    since: float | None = None
    until: float | None = None

    def has(self, at: float) -> bool:
        is_set = self.since is not None or self.until is not None
        return is_set and (self.since or 0) <= at < (self.until or math.inf)


@dataclass(frozen=True, slots=True)
class Incident:
    """All that is stored about one incident, oldest first."""

    spans: list[Span]
    records: list[Audited]
    own_sessions: set[str]
    """The sessions that hold nothing else."""
    threads: set[str]
    """Those of them in which people only talk about work that was done elsewhere."""
    own_places: list[str]
    """The addresses of the threads that are about nothing else."""
    window: Window
    gone: set[str]
    """The sessions of which only audit records are left."""
    damaged: set[str]
    turns_left_out: int
    """How many other turns its sessions had while it went on."""
    others: list[Audited]
    """If only a session was named, a record of each other incident there, newest first."""


@dataclass(slots=True)
class _Piece:
    """A turn or a record, as far as linking goes."""

    at: float
    root: str
    session: str
    links: list[str]
    source: Source | None
    chat: Address | None


@dataclass(slots=True)
class _Tracing:
    """What has been read so far: whole sessions, each with its children and its audit records."""

    store: Store
    roots: set[str] = field(default_factory=set)
    sessions: dict[str, Session] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    records: list[Audited] = field(default_factory=list)
    damaged: set[str] = field(default_factory=set)
    own_roots: set[str] = field(default_factory=set)
    """Those that hold a single incident."""
    threads: set[str] = field(default_factory=set)
    neighbours: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    followed: set[str] = field(default_factory=set)
    """The turns whose prompts have been looked for."""
    searched: set[tuple[str, str]] = field(default_factory=set)
    """The requesters and incidents whose records have been looked for in other sessions."""

    async def read(self, root: str, instance: str) -> None:
        if root in self.roots:
            return
        self.roots.add(root)
        family = {s.id: s for s in await self.store.sessions(instance=instance, limit=ALL) if s.root_id == root}
        self.sessions |= family
        for session in family.values():
            self.spans += await self._spans_of(session)
        in_instance = read_audit(self.store, instance=instance, mentioning={root, *family})
        records = [record async for record in in_instance if record.root_id == root or record.session in family][::-1]
        self.records += records
        pieces = [piece for piece in self.pieces() if piece.root == root]
        for piece in pieces:
            self.tie(piece.links)
        self._tie_talk_to_its_alert(pieces)
        self._tie_drafts_to_their_work(records)
        if root in family and family[root].kind in _FOR_ONE_PIECE_OF_WORK:
            self.tie_all_of(root)

    async def read_session(self, session_id: str) -> None:
        if session := await self.store.session(session_id):
            await self.read(session.root_id, session.instance)

    async def read_chats_reported_to(self) -> None:
        """Where there are no threads, people ask about a webhook's or a job's work in the chat's own sessions."""
        for chat in {span.turn.lineage.firing.chat for span in self.spans if span.turn.lineage.firing}:
            for session in await self.store.sessions(address=chat, limit=ALL):
                if session.kind == "conversation":
                    await self.read(session.root_id, session.instance)

    async def _spans_of(self, session: Session) -> list[Span]:
        """From the journal's very start, so with whatever a summary has since replaced for the model."""
        spans: list[Span] = []
        try:
            async for number, entry in entries(self.store, session.id):
                if isinstance(entry, Began):
                    spans.append(Span(session, entry.turn, entry.at, number, number, _links_of_turn(entry.turn)))
                elif spans:
                    spans[-1].last = number
                    if isinstance(entry, Cleared):
                        spans[-1].links.append(entry.card_id)
                    elif isinstance(entry, Parked) and entry.wait.on == "card":
                        spans[-1].links.append(entry.wait.ref)
        except Unreadable:
            self.damaged.add(session.id)
        return spans

    def pieces(self) -> list[_Piece]:
        """Oldest first."""
        turns = [
            _Piece(span.at, span.session.root_id, span.session.id, span.links, span.turn.source, span.session.address)
            for span in self.spans
        ]
        calls = [
            _Piece(record.at, self._root_of(record), record.session, links_of(record), record.source, record.chat)
            for record in self.records
        ]
        return sorted([*turns, *calls], key=lambda piece: piece.at)

    def _root_of(self, record: Audited) -> str:
        """The record of an earlier release doesn't say."""
        session = self.sessions.get(record.session)
        return session.root_id if session else record.root_id

    def tie(self, links: Sequence[str]) -> None:
        for link in links[1:]:
            self.neighbours[links[0]].add(link)
            self.neighbours[link].add(links[0])

    def tie_all_of(self, root: str, *links: str) -> None:
        self.own_roots.add(root)
        self.tie([*links, *(piece.links[0] for piece in self.pieces() if piece.root == root)])

    def _tie_talk_to_its_alert(self, pieces: Iterable[_Piece]) -> None:
        """What people ask in the thread of an app's alert is about that alert, up to the next one."""
        alert = ""
        for piece in pieces:
            if not _is_alerts_thread(piece.chat):
                continue
            if piece.source and piece.source.kind == "app":
                alert = piece.links[0]
            elif alert and piece.source is None:
                self.tie([alert, piece.links[0]])

    def _tie_drafts_to_their_work(self, records: Iterable[Audited]) -> None:
        """A draft that is decided later, as with `/draft apply`, belongs to the work that last changed it."""
        last_change: Audited | None = None
        for record in records:
            if record.in_draft and not record.read_only:
                last_change = record
            elif last_change and record.tool in _ENDING_A_DRAFT:
                self.tie([links_of(last_change)[0], links_of(record)[0]])
                if record.result in ("ok", "denied"):
                    last_change = None

    def tied_to(self, links: Iterable[str]) -> set[str]:
        found, unvisited = set[str](), list(links)
        while unvisited:
            link = unvisited.pop()
            if link not in found:
                found.add(link)
                unvisited += self.neighbours.get(link, ())
        return found

    async def follow(self, links: set[str]) -> None:
        """Reads the other sessions that this work reached: its threads, and those that an agent's code prompted."""
        unfollowed = links - self.followed
        for span in [span for span in self.spans if span.turn.id in unfollowed]:
            self.followed.add(span.turn.id)
            await self._follow_turn(span.turn)
        records = [record for record in self.records if links_of(record)[0] in links]
        for person, incident in {(record.requester, record.incident) for record in records if record.incident}:
            if (person, incident) not in self.searched:
                self.searched.add((person, incident))
                async for record in read_audit(self.store, person=person, mentioning=[incident]):
                    if record.incident == incident:
                        await self.read(record.root_id, record.instance)
        places = {(span.session.root_id, span.turn.incident) for span in self.spans if span.turn.id in links}
        for root, incident in places | {(record.root_id, record.incident) for record in records if record.incident}:
            await self._follow_threads(root, incident)

    async def _follow_turn(self, turn: Turn) -> None:
        requests = list((await REQUESTS.find(self.store, tag=turn.ticket or turn.id)).values())
        if turn.lineage.prompted_by and (prompting := await REQUESTS.get(self.store, turn.lineage.prompted_by)):
            requests.append(prompting)
        for request in requests:
            await self.read_session(request.session)

    async def _follow_threads(self, root: str, incident: str) -> None:
        for thread in await thread_sessions(self.store, root, incident):
            if thread not in self.threads:
                self.threads.add(thread)
                await self._read_even_if_gone(thread)
                self.tie_all_of(thread, incident)
        if root not in self.threads and (behind := await work_behind(self.store, root)):
            self.threads.add(root)
            await self._read_even_if_gone(behind[0])
            self.tie_all_of(root, behind[1])

    async def _read_even_if_gone(self, session_id: str) -> None:
        """The instance of a session that is gone is known only from its audit records."""
        await self.read_session(session_id)
        if session_id not in self.roots:
            async for record in read_audit(self.store, session=session_id):
                await self.read(record.root_id, record.instance)
                break


def _links_of_turn(turn: Turn) -> list[str]:
    """A turn of an earlier release has no `part_of`, but may share one of the others with the rest of its work."""
    own = (turn.id, turn.incident, turn.ticket, turn.lineage.prompted_by, turn.occurrence, turn.workflow_run)
    return [link for link in (*own, turn.report_to.turn.id if turn.report_to else "") if link]


async def trace(store: Store, start: Start, window: Window) -> Incident:
    """The incident that starts there. Raises `NoIncident` if that is a session in which nothing has happened."""
    tracing = _Tracing(store)
    await tracing.read(start.root, start.instance)
    if window != Window():
        await tracing.read_chats_reported_to()
    wanted = [piece.links[0] for piece in tracing.pieces() if window.has(piece.at)]
    is_guess = not start.link and window == Window()
    if start.link:
        wanted.append(start.link)
    elif is_guess:
        wanted += _latest_in(tracing, start.session)

    links: set[str] = set()
    while links != (tied := tracing.tied_to(wanted)):
        links = tied
        await tracing.follow(links)

    spans = sorted((span for span in tracing.spans if span.turn.id in links), key=lambda span: span.at)
    records = sorted((each for each in tracing.records if links_of(each)[0] in links), key=lambda each: each.at)
    if not (spans or records):
        raise NoIncident(f"The session {start.session} has nothing to show{'' if window == Window() else ' then'}.")
    own_sessions = _own_sessions(tracing, links)
    return Incident(
        spans,
        records,
        own_sessions=own_sessions,
        threads=tracing.threads,
        own_places=_own_places(tracing, own_sessions),
        window=window,
        gone=_without_a_journal(tracing, spans, records),
        damaged=tracing.damaged,
        turns_left_out=_turns_between(tracing, spans),
        others=_others(tracing, start.root, links) if is_guess else [],
    )


def _latest_in(tracing: _Tracing, session: str) -> list[str]:
    """A link of the session's latest work that had a card, or else of its latest work."""
    pieces = [piece for piece in tracing.pieces() if session in (piece.session, piece.root)]
    cards = [
        record.card_id for record in tracing.records if record.card_id and session in (record.session, record.root)
    ]
    return cards[-1:] or [piece.links[0] for piece in pieces[-1:]]


def _own_sessions(tracing: _Tracing, links: set[str]) -> set[str]:
    """Only a session that was made for the work counts. A chat with one request so far may have heard much else."""
    shared = {span.session.id for span in tracing.spans if span.turn.id not in links}
    for_alerts = {
        span.session.id
        for span in tracing.spans
        if span.turn.source and span.turn.source.kind == "app" and _is_alerts_thread(span.session.address)
    }
    return (tracing.own_roots | for_alerts) - shared


def _own_places(tracing: _Tracing, own_sessions: set[str]) -> list[str]:
    """A workflow's session may have the address of a thread too, but that was made for other talk."""
    own = (session for session in tracing.sessions.values() if session.id in own_sessions)
    return sorted({session.address.key for session in own if session.address and session.kind == "conversation"})


def _is_alerts_thread(chat: Address | None) -> bool:
    return bool(chat and chat.thread and not chat.private and chat.platform in _WITH_A_THREAD_FOR_EACH_ALERT)


def _without_a_journal(tracing: _Tracing, spans: Sequence[Span], records: Sequence[Audited]) -> set[str]:
    """A chat's session may have been erased and begun again under the same id, so its mere presence says nothing."""
    return {record.session for record in records} - {span.session.id for span in spans} - tracing.damaged


def _turns_between(tracing: _Tracing, spans: Sequence[Span]) -> int:
    sessions, turns = {span.session.id for span in spans}, {span.turn.id for span in spans}
    others = (span for span in tracing.spans if span.session.id in sessions and span.turn.id not in turns)
    return sum(spans[0].at < span.at < spans[-1].at for span in others)


def _others(tracing: _Tracing, root: str, links: set[str]) -> list[Audited]:
    """Each is given by its last card, or else by its last call."""
    seen, others = set(links), []
    records = [record for record in reversed(tracing.records) if record.root_id == root]
    for record in sorted(records, key=lambda record: not record.card_id):
        if links_of(record)[0] not in seen:
            seen |= tracing.tied_to(links_of(record))
            others.append(record)
    return sorted(others, key=lambda record: -record.at)
