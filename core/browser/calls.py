"""What the model can ask of the browser."""

import re
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ..contracts.tools import ToolError

MAX_STEPS = 30
MAX_TEXT = 20_000
"""The most characters that one step types."""
_KEY = re.compile(
    r"((Control|Shift|Alt)\+)*(Enter|Tab|Escape|Space|Backspace|Delete|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))"
)

Action = Literal["open", "read", "scroll", "back", "screenshot", "download", "act"]


class Step(BaseModel):
    """One thing that is done to one element."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    do: Literal["click", "type", "select", "press"]
    ref: str = Field(max_length=20)
    text: str = Field(default="", max_length=MAX_TEXT, description="What replaces a field's text, an option, or a key.")
    confirm: bool = Field(default=False, description="Accept the dialog that it raises. A prompt gets `text`.")

    @model_validator(mode="after")
    def _presses_a_key(self) -> Self:
        if self.do == "press" and not _KEY.fullmatch(self.text):
            raise ValueError("press takes a key in `text`, such as Enter, Tab, Escape, Space or ArrowDown")
        return self


Steps = Annotated[tuple[Step, ...], Field(max_length=MAX_STEPS)]


@dataclass(frozen=True, slots=True)
class Call:
    """The arguments of one call."""

    action: Action
    url: str
    ref: str
    steps: tuple[Step, ...]
    part: int
    hosts: tuple[str, ...]
    send: bool

    def __post_init__(self) -> None:
        if bool(self.steps) != (self.action == "act"):
            raise ToolError('`steps` and action="act" go together.')
        if (self.url or self.ref) and (self.action not in ("open", "download") or (self.url and self.ref)):
            raise ToolError("Only open and download take a `url`, or else a link's `ref`. Open the page first.")
        if self.hosts and self.action not in ("open", "download", "act"):
            raise ToolError("Only open, download and act take `hosts`.")
        if self.send and self.action != "screenshot":
            raise ToolError("Only screenshot takes `send`. To send a download, use send_file.")
