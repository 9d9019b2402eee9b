"""What waits in the outbox."""

from dataclasses import dataclass, field
from typing import Literal

from .verbatim import Verbatim

LITERAL = "\u2060"
"""An invisible character that marks the escapes which Sayso itself puts into Markdown.

A model's backslash is more often part of a path or a formula, so the reader of a `Text` must tell the two apart.
"""


@dataclass(frozen=True, slots=True)
class Button:
    """A button under a message."""

    label: str
    data: Verbatim
    """At most 64 bytes. Data that starts with "/" runs that command as the person who clicks."""
    style: Literal["plain", "primary", "danger"] = "plain"


@dataclass(frozen=True, slots=True)
class Text:
    """A message in Markdown. It is split and rendered only as it is sent."""

    markdown: str
    buttons: tuple[Button, ...] = ()
    kind: Literal["text"] = "text"


@dataclass(frozen=True, slots=True)
class ShowCard:
    """Draws a card or a question from its stored state: a new message, or an edit of the copy already there."""

    card_id: str
    message_id: Verbatim = ""
    """Names a further copy at the same address."""
    is_question: bool = field(default=False, kw_only=True)
    """`card_id` is the id of a question."""
    kind: Literal["card"] = "card"


@dataclass(frozen=True, slots=True)
class File:
    """A file to upload to a chat."""

    path: Verbatim
    """A copy that belongs to the outbox and is deleted once it is sent."""
    name: str
    caption: str = ""
    """Markdown."""
    picture: tuple[int, int] | None = None
    """The width and height, if chats can show it as a picture."""
    kind: Literal["file"] = "file"


Outgoing = Text | ShowCard | File
