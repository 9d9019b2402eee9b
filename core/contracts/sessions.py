"""A session: one conversation in an instance."""

from dataclasses import dataclass
from typing import Literal

from .people import Address
from .verbatim import Verbatim

SessionKind = Literal[
    "conversation", "webhook", "task", "review", "handler", "job", "workflow", "admission", "held", "question"
]
"""What a session was made for. Every kind but "conversation" is for one piece of work, and is kept for less long.

"webhook" is one delivery, "admission" a stranger's request for access, "held" the card for protected files that a
command changed, and "question" one that an agent's code asks.
"""


@dataclass(frozen=True, slots=True)
class Session:
    """One conversation in an instance, or one piece of work that runs beside it. It has a journal and an inbox."""

    id: Verbatim
    agent: Verbatim
    instance_id: Verbatim
    address: Address | None = None
    """Where replies and cards go."""
    root: Verbatim = ""
    """For a child session, the session in whose chat its cards are listed and stopped."""
    workspace: Verbatim = ""
    """A folder that replaces the instance's workspace."""
    title: str = ""
    updated: float = 0.0
    kind: SessionKind = "conversation"

    @property
    def instance(self) -> str:
        return f"{self.agent}/{self.instance_id}"

    @property
    def root_id(self) -> str:
        """Its root's id, or its own if it has no root. Sessions with the same one share cards, grants and a draft."""
        return self.root or self.id


def is_conversation(session: Session) -> bool:
    """Whether people or programs can go on talking in it."""
    return session.kind in ("conversation", "webhook")
