"""A question that was put to a person, as it is stored."""

from dataclasses import dataclass
from typing import Literal

from .journal import Notice, Said
from .people import Address, Person
from .turns import Wait
from .verbatim import Verbatim

QUESTION_EXPIRY = "question_expiry"
"""The name of the alarm at which a question expires."""

QuestionState = Literal["waiting", "answered", "expired", "cancelled", "undeliverable"]


@dataclass(frozen=True, slots=True)
class PosedQuestion:
    """A question, the call that waits for it, and what became of it. Unlike a card, it allows nothing."""

    wait: Wait
    root: Verbatim
    """The session in which a stop cancels it."""
    text: str
    options: tuple[str, ...]
    address: Address | None
    """The chat that shows it. None if a program is to answer."""
    for_code: bool
    """An agent's code gets the answer, as one text. Otherwise a model gets the whole message."""
    created: float
    expires: float
    state: QuestionState = "waiting"
    arriving: tuple[Said | Notice, ...] = ()
    """An answer that has come but is not ready: an album's first files, or a voice note that code needs as text."""
    more_coming: bool = False
    """The person's next message is a further part of that answer."""
    answered_by: Person | None = None
    answer: str = ""
    """The start of the answer, for people to read."""

    @property
    def id(self) -> str:
        return self.wait.ref

    @property
    def short_id(self) -> str:
        return self.id[:6]

    @property
    def person(self) -> Person:
        """The person whose work asks."""
        return self.wait.turn.person
