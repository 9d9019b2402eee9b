"""What a program may ask of an agent, and the turn that it becomes."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from ...config.fields import MAX_ID
from ...core.contracts.journal import Said
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.sessions import Session
from ...core.contracts.turns import Lineage, Turn
from ...core.store.codec import MAX_LEVELS, is_too_deep
from ..daemon.app import App
from .handlers import handler_turn
from .requests import named_session, submit

MAX_MESSAGE = 1_000_000
MAX_SESSION = 200


class CantAsk(ValueError):
    """The request can't be made of this agent. The status is the one that HTTP gives."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Message(BaseModel):
    """What a program asks of an agent: the body of `POST /agents/{name}/{id}`."""

    model_config = ConfigDict(extra="forbid")

    message: str = Field(default="", max_length=MAX_MESSAGE)
    payload: Any = None
    """For the agent's handler, in place of a message."""
    session: str | None = Field(default=None, max_length=MAX_SESSION)
    metadata: dict[str, Any] = {}
    workspace: str = ""
    """A folder that replaces the instance's own."""
    max_iterations: int | None = Field(default=None, ge=1, le=10_000)
    questions: bool = False
    """The caller can answer questions, so the agent may ask some."""

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        """Checks that there is a message or a payload but not both, and that the workspace is a folder."""
        has_message = bool(self.message.strip())
        has_payload = "payload" in self.model_fields_set  # It may be null.
        if has_message == has_payload:
            raise ValueError('give a "message" for the model, or else a "payload" for the handler')
        if self.workspace and not (os.path.isabs(self.workspace) and os.path.isdir(self.workspace)):
            raise ValueError("workspace must be the absolute path of a folder")
        return self

    @field_validator("payload", "metadata")
    @classmethod
    def _can_be_stored(cls, value: Any) -> Any:
        if is_too_deep(value):
            raise ValueError(f"it is nested more than {MAX_LEVELS} deep")
        return value


@dataclass(frozen=True, slots=True)
class Prepared:
    """A request that has been checked and given its session and turn, but is not stored yet."""

    app: App
    session: Session
    turn: Turn
    message: Message

    async def submit(self) -> None:
        """Queues the request. Raises `KeyReused` if its ticket belongs to a different one."""
        said = [Said(self.turn.person, self.message.message)] if self.turn.driver == "model" else []
        # A retry is the same request whether or not its sender can answer questions.
        digest = hashlib.sha256(self.message.model_dump_json(exclude={"questions"}).encode()).hexdigest()
        await submit(self.app, self.session, self.turn, said, digest=digest)


def check_agent(app: App, name: str) -> None:
    """Raises `CantAsk` unless there is such an agent and it can run."""
    if name not in app.engine.agents:
        raise CantAsk(404, f"There is no agent named {name!r}. The agents are: {', '.join(app.engine.agents)}.")
    if broken := app.engine.agents[name].broken:
        raise CantAsk(503, broken)


def check_id(instance_id: str) -> None:
    """Raises `CantAsk` unless this can be an instance's id."""
    if not (instance_id.isprintable() and 0 < len(instance_id.encode()) <= MAX_ID):
        raise CantAsk(400, f"An instance id takes 1 to {MAX_ID:,} bytes of printable text.")


async def prepare(app: App, agent: str, instance_id: str, message: Message, ticket: str) -> Prepared:
    """The local owner's request, checked and ready to submit."""
    check_agent(app, agent)
    check_id(instance_id)
    session = await named_session(app, agent, instance_id, message.session or "", message.workspace)
    lineage = Lineage(metadata=message.metadata, answering_request=ticket if message.questions else "")
    # Quiet, because the session may be a chat's, and the answer belongs to the caller.
    turn = Turn(LOCAL_OWNER, quiet=True, max_iterations=message.max_iterations, ticket=ticket, lineage=lineage)
    if not message.message.strip():
        if not app.engine.agents[agent].handler:
            raise CantAsk(400, f'The agent {agent} has no handler to take a "payload"; give a "message".')
        session, turn = handler_turn(session, turn, message.payload, message.session or "")
    return Prepared(app, session, turn, message)
