"""What starts an agent when nobody has written to it: a webhook, and what all triggers share."""

import re
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from ...config.fields import qualified_id


@dataclass(frozen=True, slots=True)
class Webhook:
    """Takes raw payloads at `POST /webhooks/AGENT/NAME`."""

    name: str
    _: KW_ONLY
    secret_env: str
    """The variable that holds the secret: a bearer token, or the key of a GitHub-style HMAC."""
    prompt: str = "A webhook has arrived. Deal with it as your instructions say."
    """What the model is told, ahead of the payload. Not used if the agent has a handler."""
    id: str | Callable[[Any], str] = ""
    """The instance id, or a function of the payload that gives it. By default `webhook:NAME`."""
    deliver: str = ""
    """A chat that gets the answer, such as `telegram:1001`."""
    respond: bool = False
    """Wait, and give the answer to the sender. Otherwise the sender gets 202 and learns nothing."""

    def __post_init__(self) -> None:
        check_trigger(self.name, self.deliver)


def check_trigger(name: str, deliver: str) -> None:
    """Raises `ValueError` for a name or a chat that no kind of trigger can have."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise ValueError(f"a trigger's name takes up to 64 letters, digits, - and _, so {name!r} won't do")
    if deliver:
        qualified_id(deliver)
