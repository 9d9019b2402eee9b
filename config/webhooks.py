"""Settings for a webhook that needs no code."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from .agents import AgentName
from .fields import InstanceId, Section, qualified_id

DEFAULT_PROMPT = "A webhook has arrived. Deal with it as your instructions say."
PAYLOAD_FIELD = re.compile(r"\{([^{}\s]{1,200})\}")
"""In a webhook's `id`, the path of a field of the payload."""


def trigger_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(f"a trigger's name takes up to 64 letters, digits, - and _, so {name!r} won't do")
    return name


TriggerName = Annotated[str, AfterValidator(trigger_name)]


class WebhookSettings(Section):
    """A webhook, which takes payloads at `POST /webhooks/AGENT/NAME`."""

    secret_env: str = Field(description="The variable that holds its secret, which senders show or sign with.")
    agent: AgentName = Field(default="main", description="The agent that it starts.")
    prompt: str = Field(
        default=DEFAULT_PROMPT,
        max_length=100_000,
        description="What the model is told, ahead of the payload. Not used if the agent has a handler.",
    )
    deliver: str = Field(default="", description='The chat that gets the answer, such as `"slack:C0OPS"`.')
    id: InstanceId = Field(
        default="",
        description="The instance that it works in. Left out, `webhook:NAME`. With fields of the payload, as in "
        '`"{commonLabels.service}"`, each value has an instance `webhook:NAME/VALUE`.',
    )
    respond: bool = Field(default=False, description="Wait, and give the answer to the sender. Otherwise it gets 202.")
    fold_alerts: bool = Field(
        default=True,
        description="Start one turn for each of Alertmanager's or Grafana's alerts, "
        "and none for its retries, its reminders or its end.",
    )

    @field_validator("secret_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w{0,199}", name, re.ASCII):  # It may be the secret, so it is not repeated.
            raise ValueError("give the name of a variable, such as ALERTS_SECRET, and put the secret itself in .env")
        return name

    @field_validator("deliver")
    @classmethod
    def _names_a_chat(cls, chat: str) -> str:
        return chat and qualified_id(chat)

    @field_validator("id")
    @classmethod
    def _has_whole_fields(cls, id: str) -> str:
        if not id.isprintable() or re.search("[{}]", PAYLOAD_FIELD.sub("", id)):
            raise ValueError('an id is printable text, in which a field of the payload is written like "{labels.team}"')
        return id
