"""A session: one conversation in an instance."""

from dataclasses import dataclass

from .people import Address
from .verbatim import Verbatim


@dataclass(frozen=True, slots=True)
class Session:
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

    @property
    def instance(self) -> str:
        return f"{self.agent}/{self.instance_id}"


def is_conversation(session: Session) -> bool:
    """Not a task or a review, which have a root, nor a job's or a workflow's session, whose ids have a prefix."""
    return not session.root and session.id.isalnum()
