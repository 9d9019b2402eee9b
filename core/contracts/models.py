"""What the loop asks of a model, in no provider's format."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from .attachments import Attachment, Image
from .calls import ToolSpec
from .journal import Reply, Result
from .usage import Usage

ADVICE = "advice"
"""The key in `Reply.opaque`, and the name of the mark, that hold what the owners should know of a model's settings."""
CUT_BY = "cut by"
"""The key in `Reply.opaque` that names what cut a truncated reply short, if it wasn't the output limit."""


@dataclass(frozen=True, slots=True)
class UserMessage:
    """Text that a model reads in the user's role: a person's message, or a notice from Sayso."""

    text: str
    attachments: tuple[Attachment, ...] = ()


ModelMessage = UserMessage | Reply | Result


async def _no_images(picture: Attachment) -> Sequence[Image]:
    return ()


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """All that a model is given for one reply."""

    system: str
    tools: tuple[ToolSpec, ...]
    messages: tuple[ModelMessage, ...]
    """Each reply is followed at once by the results of all its calls."""
    session: str = ""
    workspace: Path | None = None
    """Where attached files are."""
    load_images: Callable[[Attachment], Awaitable[Sequence[Image]]] = field(default=_no_images, compare=False)
    """Gives the images of an attachment that has an `image_count`. They never change, but an old one may be gone."""


class ModelError(Exception):
    """The model gave no usable reply. The message is a sentence for the person."""

    def __init__(
        self,
        message: str,
        kind: Literal["unavailable", "refused", "credit", "overflow", "allowance"] = "refused",
        retry_after: float | None = None,
        *,
        usage: Usage | None = None,
        allowance: int | None = None,
        advice: str = "",
    ) -> None:
        super().__init__(message)
        self.kind = kind
        """An overflow is too long for the model. An "allowance" is more than the account's plan takes at once."""
        self.allowance = allowance
        """The tokens that the plan takes at once, if the provider says."""
        self.advice = advice
        """A sentence for the owners, if a setting would help."""
        self.retry_after = retry_after
        self.usage = usage or Usage()
        """What the provider bills all the same, as for a reply that it declined to finish."""


class Provider(Protocol):
    """Gets replies from one model, whatever its API."""

    async def complete(self, request: ModelRequest, on_text: Callable[[str | None], None]) -> Reply:
        """One whole reply. `on_text` gets its text as it arrives, and None if it starts over."""

    async def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Model:
    """A model that is ready to call."""

    provider_name: str
    name: str
    context_window: int
    max_output: int
    """The part of the window to keep free for the reply."""
    provider: Provider
    images: int | None = None
    """The most images in one request, where that is known."""

    @property
    def label(self) -> str:
        return f"{self.provider_name}:{self.name}" if self.name else self.provider_name
