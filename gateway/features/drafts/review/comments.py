"""Brings an owner's comments on a draft to the agent, and tells how far it has come with them.

They are one more message in the draft's session. So the card stays until the draft changes, and the next one comes as
after any turn.
"""

import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from .....core.contracts.cards import Card
from .....core.contracts.inbox import Ask
from .....core.contracts.journal import Began, Ended, Mark, Notice, Reply, Said
from .....core.contracts.outgoing import Text
from .....core.contracts.people import Person
from .....core.contracts.sessions import Session
from .....core.contracts.store import Claim, Conflict, Ingest, Op, Send
from .....core.loop.engine import Run
from .....core.loop.journals import entries
from .....core.text.cuts import both_ends, cut
from .....core.text.invisible import visible
from .....core.text.markup import clip, escape, portable, quote
from ....daemon.app import App
from ....http.wire import Body, Refusal
from ....inbound.addressed import MAX_TEXT
from .terms import revising_turn, terms_for

MAX_COMMENTS = 100
MAX_COMMENT = 10_000
_QUOTED = 200
"""Characters of the line that a comment is about."""
_IN_THE_CHAT = 3000
_ANSWER = 4000
_SENT = "draft comments"
"""The mark that opens a turn with comments. It has the ids of the `card` and the `turn`, and a `seq` before that."""
_GUIDANCE = (
    "An owner has reviewed your draft, and comments on it below. The draft is kept, and none of it is applied. "
    "Revise it as they ask, and say briefly what you did about each comment. A new card will then show all of it."
)


class Comment(Body):
    """On a line, on a file, or with neither on the whole draft."""

    id: str = Field(pattern=r"^\w{1,40}$")
    """The page's own, by which one that is sent again is known."""
    text: str = Field(max_length=MAX_COMMENT)
    file: str = Field(default="", max_length=20_000)
    line: int | None = Field(default=None, ge=1, le=10**9)
    is_removed: bool = False
    """The line is one that the draft takes out, so its number is that in the old file."""
    quote: str = Field(default="", max_length=1000)
    is_outdated: bool = False
    """It was written on an earlier card, and the file has changed since."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.text.strip():
            raise ValueError("a comment needs some text")
        if self.line and not self.file:
            raise ValueError("a comment on a line must name its file")
        return self

    def in_words(self) -> str:
        """The file's name and its line are quoted, since the agent wrote those and the owner did not."""
        if not self.file:
            return self.text.strip()
        place = self.file
        if self.line:
            place += f", {'removed ' if self.is_removed else ''}line {self.line}"
        if self.is_outdated:
            place += " (in an earlier version)"
        if self.quote.strip():
            place += f": {clip(self.quote, _QUOTED)}"
        return f"{quote(visible(place))}\n{self.text.strip()}"


class Comments(Body):
    """All that a page sends at one press."""

    comments: list[Comment] = Field(min_length=1, max_length=MAX_COMMENTS)


@dataclass(frozen=True, slots=True)
class Revision:
    """The latest comments on a session's draft, and what the agent has made of them."""

    card: str
    by: Person
    comments: str
    state: Literal["queued", "working", "asking", "done", "failed"]
    answer: str = ""


async def send(app: App, card: Card, run: Run, person: Person, comments: Sequence[Comment]) -> None:
    """Queue one turn with those of the comments that were not sent before. Raises `Refusal`."""
    session = run.session
    person = replace(person, name=person.name or await app.names.of_person(person.id))
    claimed = {_claim_key(session, comment): comment for comment in comments}
    while unsent := {key: comment for key, comment in claimed.items() if not await app.store.claimed(key)}:
        terms = await terms_for(app, card, run, person)
        if terms.closed:
            raise Refusal(409, terms.closed)
        words = app.engine.secrets.text("\n\n".join(comment.in_words() for comment in unsent.values()))
        if len(words) > MAX_TEXT:
            raise Refusal(400, f"The comments are over the limit of {MAX_TEXT:,} characters in all.")
        turn = revising_turn(card, person, terms)
        seq = (await app.engine.journals.state(app.store, session.id)).seq
        ask = Ask(
            turn, (Mark(_SENT, {"card": card.id, "turn": turn.id, "seq": seq}), Notice(_GUIDANCE), Said(person, words))
        )
        with contextlib.suppress(Conflict):  # Another tab has just sent some of them.
            await app.engine.commit([*map(Claim, unsent), *_told_in_chat(card, person, words), Ingest(session.id, ask)])
            return


async def latest_revision(app: App, session_id: str) -> Revision | None:
    for row in reversed(await app.store.inbox(session_id)):
        if isinstance(row.input, Ask):
            match row.input.entries:
                case Mark(name, sent), _, Said() as said if name == _SENT:
                    return Revision(sent["card"], said.person, said.text, "queued")
    state = await app.engine.journals.state(app.store, session_id)
    sent = state.marks.get(_SENT)
    revision = await _revision_in_journal(app, session_id, sent) if sent else None
    is_asking = any(call.wait and call.wait.on in ("card", "question") for call in state.calls.values())
    return replace(revision, state="asking") if revision and revision.state == "working" and is_asking else revision


async def _revision_in_journal(app: App, session_id: str, sent: dict[str, Any]) -> Revision | None:
    revision, is_that_turn, answer = None, False, ""
    async for _, entry in entries(app.store, session_id, sent["seq"]):
        if isinstance(entry, Began):
            is_that_turn = entry.turn.id == sent["turn"]
        elif is_that_turn and isinstance(entry, Said) and revision is None:
            revision = Revision(sent["card"], entry.person, entry.text, "working")
        elif is_that_turn and isinstance(entry, Reply):
            answer = entry.text
        elif is_that_turn and isinstance(entry, Ended) and revision:
            answer = both_ends(portable(entry.output or answer), _ANSWER)
            return replace(revision, state="done" if entry.ending in ("done", "waiting") else "failed", answer=answer)
    return revision


def _claim_key(session: Session, comment: Comment) -> str:
    """It has the text too, since a comment may be edited after a sending that only seemed to fail."""
    return f"comment {session.id} {comment.id} {hashlib.sha256(comment.text.encode()).hexdigest()[:20]}"


def _told_in_chat(card: Card, person: Person, words: str) -> list[Op]:
    """The chat that has the card sees why the agent goes on."""
    if card.origin is None:
        return []
    who = escape(clip(visible(person.name), 80)) or "An owner"
    shown = cut(words, _IN_THE_CHAT, "The agent has all of it.")
    lines = (f"> {escape(line[2:])}\n" if line.startswith("> ") else escape(line) for line in shown.splitlines())
    markdown = "\n".join([f"💬 **{who} commented on the draft {card.short_id}:**\n", *lines])
    return [Send(card.origin, Text(markdown))]
