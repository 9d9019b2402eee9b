"""What becomes of an edit to a message. It starts no turn: the model reads it before its next step."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...channels.earlier import unfetched
from ...channels.protocol import Inbound, IncomingFile
from ...core.clock.zone import local_time
from ...core.contracts.inbox import Ask
from ...core.contracts.journal import Entry, Notice, Said
from ...core.contracts.outgoing import Text
from ...core.contracts.people import Person
from ...core.contracts.store import Op, Send
from ...core.contracts.verbatim import Verbatim
from ...core.loop.engine import LoopStep, Run
from ...core.policy.own_words import own_lines
from ...core.store.table import Table
from ...core.store.upkeep import ForAge, TheirsBy
from ...core.text.cuts import cut
from ...core.text.markup import clip, quote
from ..daemon.app import App
from .addressed import MAX_TEXT
from .masking import masked, masked_for
from .overheard import IN_THE_CHAT, NEARBY, Nearby, line_of, one_line

MAX_EDITS = 20
"""The most edited messages that a model is given at one step. It is told how many older ones are left out."""
STARTS_NOTHING = "An edit starts no work and runs no command. Send it as a new message."
_OPENING = 200


@dataclass(frozen=True, slots=True)
class Received:
    """What became of a message, which decides what becomes of its edits. A command has no `session` and no `line`."""

    sender: Verbatim
    text: Verbatim
    """A digest of the latest version. Platforms also report an edit when a link gets its preview."""
    files: tuple[Verbatim, ...] = ()
    """A digest of each file's name and size."""
    session: Verbatim = ""
    """The session whose model was given the message."""
    opening: str = ""
    """How its sender's own words began, by which the model can tell which message is meant."""
    line: Verbatim = ""
    """The digest of the line as which it was overheard."""
    called: bool = False
    """Some version of it was addressed to the bot."""
    edited: float = 0.0
    told: bool = False
    """Its sender has heard that an edit starts nothing."""


RECEIVED = Table("received", Received, kept=ForAge("work"), on_erase_person=TheirsBy("tag"), on_restore="kept")
"""By platform and message. Scoped to the `session`, and tagged with the sender."""

UNREAD = Table(
    "edit", Said, kept="with its session", on_erase_person=TheirsBy("tag", "edits to messages"), on_restore="kept"
)
"""The latest version of each message that was edited since the model's last step. Keyed and tagged as `RECEIVED`."""


def install(app: App) -> None:
    app.hooks.before_model.add(_give_to_model)


def received(message: Inbound, *, session: str = "", words: str = "", line: str = "") -> Op:
    """The operation that notes a new message: one that a session's model gets as `words`, or overhears as `line`."""
    known = Received(
        message.sender.id,
        _text_digest(message),
        tuple(map(_file_digest, message.files)),
        session=session,
        opening=clip(" ".join(own_lines(words)), _OPENING),
        line=line and _digest(one_line(line)),
        called=message.addressed,
    )
    return _storing(_key(message), known)


async def changes(app: App, edit: Inbound, person: Person) -> list[Op]:
    """All that an edit causes. That is nothing if its message is unknown, as it is once a session is erased."""
    known = await RECEIVED.get(app.store, key := _key(edit))
    if not known or known.sender != person.id or edit.sent < known.edited:
        return []
    new_files = [file for file in edit.files if _file_digest(file) not in known.files]
    calls_anew = edit.addressed and not known.called
    text, files = _text_digest(edit), tuple(map(_file_digest, edit.files))
    if text == known.text and not new_files and not (calls_anew and known.line):
        return []
    ops: list[Op] = []
    latest = replace(known, text=text, files=files, edited=edit.sent, called=known.called or edit.addressed)
    expects_work = edit.addressed
    if known.line:
        nearby = await NEARBY.get(app.store, edit.address.key) or Nearby()
        waiting = [line for line in nearby.lines if _digest(line) == known.line]
        line = masked(app, line_of(edit, person, edited=True))
        nearby = nearby.rewording(waiting[-1], line) if waiting else nearby.hearing(line)
        ops.append(NEARBY.put(edit.address.key, nearby))
        latest, expects_work = replace(latest, line=_digest(one_line(line))), calls_anew
    elif known.session and person.role != "stranger" and (session := await app.store.session(known.session)):
        said = _said(await masked_for(app, session, edit), person, known.opening, new_files)
        ops.append(UNREAD.put(key, said, scope=session.id, tag=person.id))
        expects_work = edit.addressed and edit.text.partition(" ")[0].lower() in _command_words(app)
    if expects_work and person.role != "stranger" and not known.told:
        ops.append(Send(edit.address, Text(STARTS_NOTHING)))
        latest = replace(latest, told=True)
    return [*ops, _storing(key, latest)]


def _command_words(app: App) -> set[str]:
    return {f"/{name}" for name in app.commands.commands}


def _said(edit: Inbound, person: Person, opening: str, new_files: Sequence[IncomingFile]) -> Said:
    which = f'that began "{opening}"' if opening else "that had no words of their own"
    heading = f"[An edit, and no new request. Their earlier message {which} now reads:]"
    files = [unfetched(file.name) for file in new_files]
    text = "\n".join([heading, cut(edit.text, MAX_TEXT, IN_THE_CHAT), *files])
    quoted, at = cut(edit.quote, MAX_TEXT, IN_THE_CHAT), min(edit.sent, time.time())
    return Said(person, text, quoted, quote_is_attached=edit.quote_is_attached, at=at)


async def _give_to_model(run: Run) -> LoopStep | None:
    """The step that puts the unread edits in the journal.

    An edit waits as a message would: behind what its sender has queued, and for the end of anyone else's turn.
    """
    store, asker = run.engine.store, run.turn.person.id
    if run.turn.driver != "model" or not run.session.address:
        return None
    if not (unread := await UNREAD.rows(store, scope=run.session.id)):
        return None
    queued = {row.input.turn.person.id for row in await store.inbox(run.session.id) if isinstance(row.input, Ask)}
    due = [
        (record, said)
        for record, said in unread
        if said.person.id not in queued and (said.person.id == asker or not run.tally.iterations)
    ]
    # Rewriting a record makes the commit conflict if a later edit has taken its place.
    ops = [op for record, said in due for op in (UNREAD.rewrite(record, said), UNREAD.delete(record.key))]
    return LoopStep(_entries(run, [said for _, said in due]), ops) if due else None


def _entries(run: Run, edits: Sequence[Said]) -> list[Entry]:
    entries: list[Entry] = []
    if len(edits) > MAX_EDITS:
        entries.append(Notice(f"Edits to {len(edits) - MAX_EDITS:,} more messages are left out. {IN_THE_CHAT}"))
    for said in edits[-MAX_EDITS:]:
        text = said.text if said.person.id == run.turn.person.id else f"[Context only]\n{quote(said.text)}"
        entries.append(replace(said, text=text, local_time=local_time(said.at, run.engine.zone_of(said.person))))
    return entries


def _key(message: Inbound) -> str:
    return f"{message.address.platform}:{message.edit_of or message.known_as or message.key}"


def _storing(key: str, known: Received) -> Op:
    return RECEIVED.put(key, known, scope=known.session, tag=known.sender)


def _text_digest(message: Inbound) -> str:
    """A quoted message changes by itself, so it counts only where there is nothing else."""
    return _digest(message.text or message.quote)


def _file_digest(file: IncomingFile) -> str:
    return _digest(f"{file.name} {file.size}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
