"""Finds all that is stored about one person, and erases it."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...config.load import Config
from ...core.agents.spec import folder_name
from ...core.context.prompt import outdate
from ...core.contracts.inbox import Ask
from ...core.contracts.journal import Began, Said
from ...core.contracts.outgoing import File
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.sessions import Session
from ...core.contracts.store import Op, Sent, Store
from ...core.loop.journals import entries
from ...core.memory.authors import AUTHORS
from ...core.memory.review import UNREVIEWED
from ...core.policy.audit import AUDIT, read_audit
from ...core.policy.cards import CARDS
from ...core.policy.grants import GRANTS
from ...core.sandbox.view import real
from ...core.schedules.jobs import JOBS
from ...core.store.unreadable import Unreadable
from ...core.workspace.undo.kept import Kept
from ...core.workspace.undo.recorder import Recorder
from ..access.admission import ADMISSION_REQUESTER
from ..access.people import ADMITTED, PRESENT, People
from ..console.signins import LINKS, SIGNINS
from ..inbound.confirming import QUESTIONS
from ..inbound.intake import IGNORED
from ..inbound.overheard import NEARBY
from ..inbound.rate_limit import MINUTES
from ..inbound.routing import conversation
from ..sdk.instance import STATE
from .erasing import ALL, erasure, with_children
from .removal import remove
from .sqlite_file import leave_no_trace

_ALWAYS = (
    "What others, and notes or skills of shared chats, say about them; files that they put in shared workspaces.",
    "Their id on their votes in the audit log, in spend totals, in the log files, and in the keys of recent messages.",
    "Backups, and whatever the platforms and the model's provider keep.",
)


@dataclass(slots=True)
class Traces:
    ids: frozenset[str]
    ops: list[Op] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    remains: list[str] = field(default_factory=list)
    lent: set[str] = field(default_factory=set)
    """Instances of their private chats to which a route sends other people too."""

    @property
    def chats(self) -> frozenset[str]:
        """Their private chats, each of which is also the id of its instance."""
        return self.ids | {f"web:{own}" for own in self.ids}

    def owns(self, instance: str) -> bool:
        return instance.partition("/")[2] in self.chats and instance not in self.lent

    def add(self, kind: str, *ops: Op) -> None:
        self.ops += ops
        self.counts[kind] += 1

    def add_path(self, kind: str, path: Path) -> None:
        if path.exists():
            self.paths.append(path)
            self.add(kind)

    def wrote(self, line: str) -> bool:
        """Whether an overheard line, which starts with its writer's label, is theirs."""
        return any(line.startswith(f"{own}: ") or f" ({own}): " in line for own in self.ids)

    async def erase(self, config: Config, store: Store) -> None:
        """Files go first: the store says where they are, so a failure can be followed by another try."""
        for path in self.paths:
            remove(path)
        await store.commit(self.ops)
        leave_no_trace(config)


async def trace(config: Config, store: Store, person_id: str, *, shared: bool, audit: bool) -> Traces:
    people = People(config.settings.access, store, ())
    found, identity = Traces(frozenset(people.aliases(person_id))), people.identity(person_id)
    everyone = await store.sessions(limit=ALL)
    await _sessions(found, store, everyone, shared)
    for agent in {"main", *config.settings.agents, *(session.agent for session in everyone)}:
        for own in found.chats:
            if found.owns(f"{agent}/{own}"):
                await _instance(found, config, store, agent, own)
    if LOCAL_OWNER.id in found.ids:
        found.add_path("histories of what was typed", config.home / "chat-history")
    for name in {identity, *found.chats}:
        found.add_path("memory files", config.home / "memories" / "people" / folder_name(name))
    await _records(found, store)
    await _overheard(found, store)
    await _audit(found, store, audit)
    found.ops += [MINUTES.delete(identity), *map(outdate, found.ids)]
    access = config.settings.access
    if found.ids & {*access.owners, *access.members} or identity != person_id:
        found.remains.append(f"Their id in {config.home / 'config.toml'}, and the access that it gives. Edit it there.")
    found.remains += _ALWAYS
    return found


async def _sessions(found: Traces, store: Store, everyone: list[Session], shared: bool) -> None:
    admissions = {conversation("main", ADMISSION_REQUESTER.id, own) for own in found.ids}
    voices = {session.id: await _voices(found, store, session) for session in everyone}
    for session in everyone:
        routed = session.instance_id in found.chats and session.address and session.address.room not in found.chats
        if routed and not shared and any(not who.startswith("sayso:") for who in voices[session.id] - found.ids):
            found.lent.add(session.instance)
    if found.lent:
        found.remains.append(
            f"The files and notes that others use too, which --shared erases: {', '.join(sorted(found.lent))}."
        )
    jobs = [
        job for job in (await JOBS.find(store)).values() if job.person.id in found.ids or found.owns(job.place.instance)
    ]
    named = admissions | {job.session.id for job in jobs}
    theirs, mixed = list[Session](), list[Session]()
    for session in everyone:
        private = session.address and session.address.room in found.chats
        if private or found.owns(session.instance) or session.id in named:
            theirs.append(session)
        elif voices[session.id] & found.ids:
            (theirs if shared or voices[session.id] <= found.ids else mixed).append(session)
    doomed = with_children(theirs, everyone)
    for session in doomed:
        if session.kind == "job" and (job := await JOBS.get(store, session.id.removeprefix("job-"))):
            jobs += [] if job in jobs else [job]
        found.add("sessions, with their search entries", *await erasure(store, session))
    for job in jobs:
        found.add("scheduled jobs", JOBS.delete(job.id), job.disarmed())
    if left := [session.id for session in mixed if session not in doomed]:
        found.remains.append(f"Their words in sessions shared with others, which --shared erases: {', '.join(left)}.")


async def _voices(found: Traces, store: Store, session: Session) -> set[str]:
    """Everyone who spoke or had work done in a session, and the person if they were overheard."""
    seen: list[Said | Began] = []
    with contextlib.suppress(Unreadable):  # One damaged journal must not stop the erasure of the rest.
        async for _, entry in entries(store, session.id):
            seen += [entry] if isinstance(entry, Said | Began) else []
    asks = [row.input for row in await store.inbox(session.id) if isinstance(row.input, Ask)]
    said = [entry for entry in (*seen, *(e for ask in asks for e in ask.entries)) if isinstance(entry, Said)]
    turns = [*(entry.turn for entry in seen if isinstance(entry, Began)), *(ask.turn for ask in asks)]
    voices = {turn.person.id for turn in turns} | {entry.person.id for entry in said}
    return voices | (found.ids if any(found.wrote(line) for entry in said for line in entry.overheard) else set())


async def _instance(found: Traces, config: Config, store: Store, agent: str, own: str) -> None:
    folder = config.home / "instances" / agent / folder_name(own)
    found.add_path("workspaces", folder)
    found.add_path("memory files", config.home / "memories" / "instances" / agent / folder_name(own))
    recorder = Recorder(real(config.home / "undo"), config.settings.undo)
    found.add_path("undo histories", recorder.history(real(folder / "workspace")).folder)
    found.add_path("kept files", Kept.of(config.home, real(folder / "workspace")).folder)
    for key in await STATE.find(store, scope=f"{agent}/{own}"):
        found.add("values of agents' state", STATE.delete(key))


async def _records(found: Traces, store: Store) -> None:
    def drop(kind: str, ops: Iterable[Op]) -> None:
        for op in ops:
            found.add(kind, op)

    ids = found.ids
    drop("admissions", [ADMITTED.delete(own) for own in ids if await ADMITTED.get(store, own)])
    drop("grants", (GRANTS.delete(k) for k, grant in (await GRANTS.find(store)).items() if grant.holder.id in ids))
    drop("cards", (CARDS.delete(k) for k, card in (await CARDS.find(store)).items() if card.requester.id in ids))
    drop("group memberships", (PRESENT.delete(k) for k, who in (await PRESENT.find(store)).items() if who in ids))
    for table in (LINKS, SIGNINS):
        drop("console sign-ins", [table.delete(key) for own in ids for key in await table.find(store, tag=own)])
    for signed in (AUTHORS, QUESTIONS):
        found.ops += [signed.delete(record.key) for own in ids for record in await store.records(signed.kind, tag=own)]
    found.ops += [UNREVIEWED.delete(k) for k, due in (await UNREVIEWED.find(store)).items() if due.person.id in ids]
    for send in (row.send for row in await store.failed_sends(ALL) if row.send.address.room in found.chats):
        found.add("failed sends", Sent(send.key))
        found.paths += [Path(send.message.path)] if isinstance(send.message, File) else []


async def _overheard(found: Traces, store: Store) -> None:
    for key, nearby in (await NEARBY.find(store)).items():
        lines = tuple(line for line in nearby.lines if not found.wrote(line))
        speakers = tuple("someone" if who in found.ids else who for who in nearby.speakers)
        if (cleaned := replace(nearby, lines=lines, speakers=speakers)) != nearby:
            found.add("chats where they were overheard", NEARBY.put(key, cleaned))
    for key, ignored in (await IGNORED.find(store)).items():
        if found.wrote(f"{ignored.sender}: "):
            found.add("notes of ignored messages", IGNORED.delete(key))


async def _audit(found: Traces, store: Store, erase: bool) -> None:
    if not erase:
        return found.remains.append("The audit records of their calls.")
    # Erasing a session notes its waiting cards in the audit log, so these operations must come after.
    async for record in read_audit(store):
        about_them = record.tool == "admit" and json.loads(record.arguments).get("person") in found.ids
        if about_them or record.requester in found.ids or found.owns(record.instance):
            found.add("audit records", AUDIT.delete(record.id))
        elif any(vote.person in found.ids and vote.name for vote in record.votes):
            votes = tuple(replace(vote, name="") if vote.person in found.ids else vote for vote in record.votes)
            put = AUDIT.put(
                record.id, replace(record, votes=votes), scope=record.instance, tag=record.requester, at=record.at
            )
            found.add("names on votes", put)
