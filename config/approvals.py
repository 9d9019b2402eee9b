"""Settings for approvals."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from .fields import Duration, QualifiedId, Section

Mode = Literal["draft", "ask", "auto", "deny", "off"]
Quorum = Annotated[int, Field(ge=1, le=10)]
ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


class ApprovalSettings(Section):
    """When Sayso asks, and who answers."""

    mode: Mode = Field(
        default="draft",
        description="What happens to a risky call. `draft` lets the agent work in a draft, and raises one card for the "
        "result. `ask` raises a card for each call. `auto` is a draft that applies unasked. `deny` refuses whatever "
        "would ask. `off` keeps only the hard blocks and the sandbox.",
    )
    expires: Duration = Field(default=86400, description="How long a card waits.")
    quorum: Quorum = Field(default=1, description="How many different people must approve a call.")
    self_approve: bool = Field(default=True, description="Whether the requester's own approval counts.")
    send_to: Annotated[tuple[QualifiedId, ...], ONE_OR_MANY] = Field(
        default=(), description="Chats that get every card in place of the approvers' DMs, such as `slack:C024`."
    )
    allow_yolo: bool | None = Field(
        default=None,
        description="Whether owners may use `/yolo`. Left out, they may unless some call needs a second person.",
    )
