"""What an adapter gives the gateway, and what the gateway gives an adapter."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from ..core.contracts.outgoing import Button
from ..core.contracts.people import Address, Person
from .document import Block

CURSOR = " ▍"
"""Ends every preview, so that an adapter can recognise one in a chat's history."""


@dataclass(frozen=True, slots=True)
class IncomingFile:
    """A file that came with a message, and has not been downloaded yet."""

    name: str
    media_type: str
    size: int
    fetch: Callable[[], Awaitable[bytes]]
    """Raises `SendError`. Called only for people with access."""
    voice: bool = False


@dataclass(frozen=True, slots=True)
class Inbound:
    """A message that an adapter has received, in no platform's format."""

    key: str
    """The same for every delivery of this message, and unique on its platform."""
    address: Address
    sender: Person
    text: str
    """Without the bot's mention. A command is given as `/name arguments`."""
    addressed: bool = True
    """Meant for the bot. Anything else is only overheard."""
    follow_up: bool = False
    """Unaddressed, but in a thread: it counts as addressed while the sender is alone there with the bot."""
    from_app: bool = False
    """Written by another bot, which never counts as a second person in a thread, and has no access through a group."""
    chat_name: str = ""
    """For routes, such as `#ops`."""
    quote: str = ""
    files: tuple[IncomingFile, ...] = ()
    more_coming: bool = False
    """Part of an album or of a split paste, so the turn waits a moment for the rest."""
    earlier: Callable[[], Awaitable[Sequence[str]]] | None = None
    """Reads the thread so far, as "name: text" lines. Called when a session starts. Raises `SendError`."""
    open_thread: Callable[[], Awaitable[Address]] | None = None
    """Makes the place where the conversation goes on. Called only for people with access."""
    sent: float = field(default_factory=time.time)
    """When it was sent, by the platform's clock. The limit on a person's messages a minute goes by this."""
    expired: bool = False
    """It was found in history, and is too old to be acted on. Its sender is told so."""
    edit_of: str = ""
    """The `key` of the message of which this is a new version. An edit has a `key` of its own, and starts no turn.

    Its `sent` is the time of the edit. One that brings no new text and no new file is dropped.
    """
    known_as: str = ""
    """What the `edit_of` of its edits will be, where that can't be its `key`."""
    forwarded: bool = False
    """It only passes on another message. It makes one turn with a comment that is sent just before or after it."""
    quoted_files: tuple[IncomingFile, ...] = ()
    """The files of the message in `quote`, unless the bot sent that. They are saved if this one is for the bot."""
    quote_is_attached: bool = False
    """`quote` is no other message, but what the platform shows under this one, such as a link's preview or an email."""
    opening_files: Callable[[], Awaitable[Sequence[IncomingFile]]] | None = None
    """Gives the files of the thread's first message. Called once, right after `earlier`. Raises `SendError`."""
    app_ids: tuple[str, ...] = ()
    """With `from_app`, the ids that the platform itself gives the app. A route can name it by any of them."""
    app_name: str = ""
    """With `from_app`, the name under which the app is installed. Empty if each message can choose its own."""


@dataclass(frozen=True, slots=True)
class Click:
    """A press on a button under one of the bot's messages."""

    key: str
    address: Address
    message_id: str
    sender: Person
    data: str
    chat_name: str = ""


@dataclass(frozen=True, slots=True)
class Part:
    """One message's worth of content."""

    blocks: tuple[Block, ...]
    buttons: tuple[Button, ...] = ()
    card: str = ""
    """The id of the card that this draws."""
    question: str = ""
    """The id of the question that this draws. Its last lines and its buttons change once it is answered."""


@dataclass(frozen=True, slots=True)
class Upload:
    """A file on its way to a chat, and how the chat is to show it."""

    name: str
    data: bytes
    caption: tuple[Block, ...] = ()
    """Words in the same message as the file. They measure no more than `Limits.caption`."""
    picture: tuple[int, int] | None = None
    """The width and height of a PNG, JPEG, GIF or WebP image, which the chat shows without being opened."""


@dataclass(frozen=True, slots=True)
class Rate:
    """A rate limit: at most `count` calls in any `seconds`."""

    count: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Limits:
    """What a platform allows and can do. The gateway splits, paces and retries by this."""

    text: int
    """The most that `measure` may add up to in one message."""
    measure: Callable[[Block], int]
    """A block's size once rendered, with the gap that follows it."""
    file_in: int = 20_000_000
    file_out: int = 10_000_000
    private_rate: Rate | None = None
    group_rate: Rate | None = None
    overall_rate: Rate | None = None
    private_preview: float = 1.0
    """Seconds between previews in a private chat."""
    group_preview: float = 1.0
    private_drafts: bool = False
    """Previews in private chats vanish by themselves, and must be renewed."""
    finds: bool = False
    """`find` can tell what a doubtful try did, so trying again makes no duplicate."""
    caption: int = 0
    """The most that `measure` may add up to in a file's caption. A longer one goes as a message of its own."""


class SendError(Exception):
    """A failed call to the platform. Its subclass tells the gateway what to do. The message holds no secret."""


class Retry(SendError):
    """A failure in which nothing was sent, so a later try may work.

    Without `after`, the wait grows with each failure.
    """

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


class Doubtful(SendError):
    """A failure after which the message may or may not have been sent."""


class Refused(SendError):
    """A failure that no later try can mend."""


class Absent(SendError):
    """A failure because nobody is there. The message waits until the adapter says that someone has `arrived`."""


class Moved(SendError):
    """A failure because the chat has a new id."""

    def __init__(self, chat: str) -> None:
        super().__init__(f"the chat is now {chat}")
        self.chat = chat


class ChannelError(Exception):
    """A fault that keeps the adapter from running until someone fixes it. The message names the fix."""


@dataclass(frozen=True, slots=True)
class CommandInfo:
    """A chat command as a platform's menu lists it."""

    name: str
    description: str
    usage: str = ""
    """Its arguments, such as `[REASON]`."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `sayso doctor`."""

    ok: bool
    text: str
    fix: str = ""
    """What to do about it. With `ok`, this is advice rather than a failure."""


class Host(Protocol):
    """The gateway, as an adapter sees it. Its coroutines raise `StoreError` if nothing was stored."""

    async def receive(self, message: Inbound) -> None:
        """Returns once the message is on disk. Only then may the platform be told that it arrived."""

    async def click(self, click: Click) -> str:
        """Returns once the click is on disk, with an answer for the clicker alone."""

    async def moved(self, old: str, new: str) -> None:
        """A chat has a new id."""

    async def recall(self) -> dict[str, str]:
        """What this adapter has asked to remember, such as cursors."""

    async def remember(self, key: str, value: str | None) -> None:
        """Store a memo that outlasts restarts, or with None remove it.

        End the key of a memo about a person with their id, after a space or a colon. Erasing them then removes it.
        """

    async def people(self) -> Sequence[str]:
        """The platform's own ids of the people who have access by name, and so may write in private."""

    async def discarded(self, since: float, kept: float) -> None:
        """Nothing was received after `since`, which is longer ago than the `kept` seconds that the platform waits."""

    def alive(self) -> None:
        """The connection has just proved to work. The first call starts delivery."""

    def arrived(self, address: Address) -> None:
        """Someone is now at an address that was `Absent`."""

    def commands(self) -> Sequence[CommandInfo]: ...


class Channel(Protocol):
    """An adapter for one chat platform. It translates between the platform and Sayso, and does nothing else.

    Every sending method makes one try, and raises a `SendError` if that fails. Other packages implement this, so it
    gains no required member. See `docs/plugins.md`.
    """

    @property
    def name(self) -> str: ...

    @property
    def limits(self) -> Limits: ...

    async def run(self, host: Host) -> None:
        """Receive until cancelled. It is run again after any error but a `ChannelError`."""

    async def send(self, address: Address, part: Part, key: str) -> str:
        """Returns the message's id. `key` (at most 25 characters) is the same on every try."""

    async def find(self, address: Address, part: Part | None, key: str, since: float) -> str | None:
        """The id of a message that a doubtful try made, where the platform can tell.

        `part` is None for a preview, and has no blocks for a file.
        """

    async def edit(self, address: Address, message_id: str, part: Part) -> None:
        """Also turns a preview into its final text."""

    async def delete(self, address: Address, message_id: str) -> None: ...

    async def preview(self, address: Address, part: Part, key: str, message_id: str | None, person: str) -> str | None:
        """Show unfinished text. Returns the id of the message that holds it, or None for a draft."""

    async def typing(self, address: Address) -> None: ...

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None: ...

    async def close(self) -> None: ...


@runtime_checkable
class Uploader(Protocol):
    """A `Channel` that can caption a file, and show a picture as a picture. Any other is sent a plain file."""

    async def send_upload(self, address: Address, upload: Upload, key: str) -> str | None:
        """Like `Channel.send_file`. Returns the id by which `Channel.delete` removes the file, or None."""


@runtime_checkable
class Indicator(Protocol):
    """A `Channel` whose sign of work stays until it is taken down, unlike `Channel.typing`."""

    async def show_working(self, address: Address) -> None:
        """Put the sign up, or keep it up. Called every few seconds, so it calls the platform only when that is due."""

    async def clear_working(self, address: Address) -> None:
        """Take the sign down. One that a crash leaves behind is the adapter's to take down at its next start."""


@runtime_checkable
class Threader(Protocol):
    """A `Channel` on which the bot can start a thread. On any other, what belongs in one goes to the chat itself."""

    async def start_thread(self, address: Address, message_id: str, title: str) -> Address:
        """The address of the thread under one of the bot's messages. A second call gives the same one.

        Where there can be no thread, as in a private chat or inside another thread, it is `address` itself.
        """


@runtime_checkable
class Linker(Protocol):
    """A `Channel` whose chats and threads have web addresses."""

    async def link_to(self, address: Address) -> str:
        """The URL that opens this place for those who may see it. Empty if it has none."""


@runtime_checkable
class Namer(Protocol):
    """A `Channel` that can look up a chat's name, by which a route may pick its agent before anyone has written."""

    async def name_of(self, address: Address) -> str:
        """The `Inbound.chat_name` of a message there. Empty for a private chat, or one that the bot can't see."""
