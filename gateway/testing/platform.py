"""The side of a chat platform that a test plays: people who write, read and click."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from aiohttp import web

from .server import Server, until

if TYPE_CHECKING:
    import pytest

    from .daemon import Daemon

Files = Mapping[str, tuple[str, bytes]]
"""The media type and the bytes of each file, by its name."""
Perform = Callable[[], Awaitable[web.StreamResponse]]
"""Carries out one of the bot's calls, and gives its real response."""
Fault = Callable[[Perform], Awaitable[web.StreamResponse]]
Intercept = Callable[[str, Any, Perform], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class Place:
    """A DM, a group or a thread, in the platform's own ids."""

    chat: str
    thread: str = ""


@dataclass
class Message:
    """A message from the bot, as it looks now. An edit changes this same object."""

    id: str
    """The id that the adapter gives to Sayso."""
    place: Place
    text: str
    """What a reader sees: without the platform's markup and escapes."""
    buttons: dict[str, Any] = field(default_factory=dict)
    """Data by label."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Bytes by name."""
    pictures: list[str] = field(default_factory=list, kw_only=True)
    """The names of the files that the chat shows as pictures."""
    raw: dict[str, Any] = field(default_factory=dict)
    """The message in the platform's own format, for the server's own use."""
    edits: int = 0
    code: list[str] = field(default_factory=list)
    """The text of each code block, as the platform would delimit them."""
    pings: list[str] = field(default_factory=list)
    """The mentions that notified someone, in any version of the message."""
    unfurls: bool = False
    """Some version of the message had a link that the platform was free to fetch."""
    streaming: bool = False
    """The platform itself shows it as unfinished."""
    at: float = field(default_factory=time.monotonic, compare=False)

    @property
    def is_preview(self) -> bool:
        return self.streaming or self.text.rstrip().endswith("▍")

    @property
    def is_card(self) -> bool:
        return self.text.startswith("🔐")


class Platform(Server):
    """A local server that an adapter takes for its platform, and the people on it. Each test gets a new one.

    A subclass serves the platform's API from `app`, passes each call through `answer`, keeps `sent` up to date, and
    fills in the members that raise `NotImplementedError`. Those of an ability that it lacks are never called.
    """

    name: str
    """The channel's name."""
    owner: str
    member: str
    stranger: str
    """User ids, without the channel's name. The member is shown as "Member"."""
    mentions: str
    """Text that would ping people, in each form that the platform has."""
    text_limit: int
    """About how many characters fit one message."""
    marks: ClassVar[tuple["pytest.MarkDecorator", ...]] = ()
    """Pytest marks for each test on this platform, such as one that skips it where its server is not installed."""

    # Abilities. A test that needs one is skipped without it.

    has_groups = True
    """Several people can share a place."""
    has_topics = True
    """People can open a thread or a topic in a group."""
    has_guests = True
    """Members and strangers can write and click."""
    has_buttons = True
    """A message can offer choices, such as buttons or reactions, and a press gets an answer."""
    has_uploads = True
    """People and the bot can send files."""
    has_previews = True
    """The bot can show a reply while it is being written."""
    has_backlog = True
    """The bot can get what people wrote while it was down or cut off."""
    has_rich_messages = False
    """People can edit, forward, and send more than text and files."""

    # Traits. A test expects what fits them.

    has_history = True
    """The bot can look for a send that was cut off, or the platform drops a repeat by its key. See `Limits.finds`."""
    has_follow_ups = True
    """A mention in a group opens a thread, where the bot then needs no mention."""
    names_authors = True
    """A forward tells who wrote the message."""
    keeps_previews = True
    """A preview in `group()` is a real message, whose id the bot must store."""
    carries_half_characters = True
    """A person's message can hold one half of a UTF-16 pair, as JSON can."""

    daemon: "Daemon | None" = None
    """Set by the `bot` fixture, for a platform that calls the daemon rather than being called."""

    def __init__(self) -> None:
        super().__init__()
        self.sent: list[Message] = []
        """The bot's messages, in order, less the deleted ones."""
        self.intercept: Intercept | None = None
        """Set by a test to inject a fault. It answers the bot's calls in the server's place."""
        self.flood_control = False
        """Enforce the platform's rate limits. A call over them is answered 429 and counts as refused."""

    # What every platform fills in.

    @property
    def env(self) -> Mapping[str, str]:
        """The tokens that start the adapter."""
        raise NotImplementedError

    @property
    def config(self) -> Mapping[str, Any]:
        """The tables of `config.toml` that point the adapter here."""
        raise NotImplementedError

    def dm(self, user: str | None = None) -> Place:
        """The private chat of a user; by default, the owner's."""
        raise NotImplementedError

    def group(self) -> Place:
        """A place that all the users share. Without `has_groups`, any chat of the owner's, and if possible a second."""
        raise NotImplementedError

    async def say(
        self,
        text: str,
        *,
        user: str | None = None,
        place: Place | None = None,
        mention: bool = False,
        files: Files | None = None,
        reply_to: Message | None = None,
    ) -> Place:
        """Write as a user, by default the owner, and by default in their DM. Returns the place where an answer belongs.

        A text such as "/stop" goes as the platform sends commands. The adapter may not be connected yet: with
        `has_backlog` keep the message for it, and otherwise wait until it is.
        """
        raise NotImplementedError

    def posts(self, method: str, arguments: Any) -> bool:
        """Whether this call, as `answer` gets it, makes a new message out of text."""
        raise NotImplementedError

    def too_many(self, seconds: float) -> web.StreamResponse:
        """The response that tells the bot to wait."""
        raise NotImplementedError

    def server_error(self) -> web.StreamResponse:
        """The response that leaves the bot unsure whether its call took effect."""
        raise NotImplementedError

    # With `has_buttons`.

    async def click(self, message: Message, label: str, *, user: str | None = None) -> str:
        """Press a button, and return what the clicker alone is told. `message` may be a copy from before an edit."""
        raise NotImplementedError

    # With `has_topics`.

    async def thread(self, opening: str, files: Files | None = None) -> Place:
        """A new thread or topic in the group, which the member starts with these words and files, and no mention."""
        raise NotImplementedError

    # With `has_rich_messages`.

    async def edit(self, old: str, new: str, *, mention: bool = False) -> None:
        """As its author, make `new` the whole text of the latest message from a person that holds `old`."""
        raise NotImplementedError

    async def unfurl(self, containing: str) -> None:
        """Report a change that leaves the words alone, such as a link's preview, to the person's message with these."""
        raise NotImplementedError

    async def paste_table(self, rows: Sequence[Sequence[str]]) -> None:
        """Send a table in the owner's DM, as the platform's client would."""
        raise NotImplementedError

    async def poll(self, question: str, options: Sequence[str]) -> None:
        """Put a poll in the owner's DM."""
        raise NotImplementedError

    async def forward(self, text: str, *, comment: str = "", files: Files | None = None) -> None:
        """Forward a message of the member's to the owner's DM, with the comment sent as the platform's client would."""
        raise NotImplementedError

    async def post_as_app(self, title: str, fields: Mapping[str, str], button: str) -> None:
        """Post in the group as another app, in the platform's richest layout. `fields` holds values by name."""
        raise NotImplementedError

    async def point_at(self, words: str, files: Files, text: str) -> Place:
        """The member posts words and files in the group, and the owner replies to that, or shares it, with a mention.

        Returns the place where an answer belongs.
        """
        raise NotImplementedError

    async def send_unknown_kind(self) -> None:
        """Send a message in the owner's DM that has no text, and content of a kind that the platform adds next year."""
        raise NotImplementedError

    # What a platform overrides where the default is not true of it.

    async def drop_connections(self) -> None:
        """Cut the connections that events arrive on, with no goodbye."""
        await self.stop()
        await self.start()

    def all_heard_by(self, daemon: "Daemon") -> bool:
        """Whether the daemon has stored all that people have sent it."""
        return True

    async def tap(self, message: Message, label: str, *, user: str | None = None) -> None:
        """Press a button without waiting for an answer."""
        await self.click(message, label, user=user)

    def delay_next_event(self, seconds: float) -> bool:
        """Let later events overtake the next message's. False where the platform never does that."""
        return False

    def id_of(self, user: str) -> str:
        """The id by which Sayso knows a user."""
        return f"{self.name}:{user}"

    # Faults.

    async def answer(self, method: str, arguments: Any, perform: Perform) -> web.StreamResponse:
        """The response to a call of the bot's: that of `perform`, unless a test has set a fault.

        `str(arguments)` must show the text of a message that the call sends.
        """
        return await (self.intercept(method, arguments, perform) if self.intercept else perform())

    def disturb(self, containing: str, fault: Fault) -> list[str]:
        """Pass the next new message with this word to `fault`. Returns a list, which is empty till then."""
        struck: list[str] = []

        async def intercept(method: str, arguments: Any, perform: Perform) -> web.StreamResponse:
            if struck or not (self.posts(method, arguments) and containing in str(arguments)):
                return await perform()
            struck.append(method)
            return await fault(perform)

        self.intercept = intercept
        return struck

    def rate_limit(self, containing: str, seconds: float = 1) -> list[str]:
        """The message is turned away, and the bot is told to wait."""

        async def fault(_: Perform) -> web.StreamResponse:
            return self.too_many(seconds)

        return self.disturb(containing, fault)

    def lose_response(self, containing: str) -> list[str]:
        """The message arrives, and the bot is told of an error."""

        async def fault(perform: Perform) -> web.StreamResponse:
            await perform()
            return self.server_error()

        return self.disturb(containing, fault)

    def withhold_response(self, containing: str) -> list[str]:
        """The message arrives, and the bot is told nothing."""

        async def fault(perform: Perform) -> web.StreamResponse:
            response = await perform()
            await asyncio.Event().wait()
            return response

        return self.disturb(containing, fault)

    # Reading what the bot has sent. The default place is the owner's DM.

    def messages(self, place: Place | None = None) -> list[Message]:
        return [message for message in self.sent if message.place == (place or self.dm())]

    def texts(self, place: Place | None = None) -> list[str]:
        return [message.text for message in self.messages(place)]

    async def reply(self, containing: str = "", place: Place | None = None, *, count: int = 1) -> Message:
        """The latest finished message, not a card, that holds this text, once there are `count` of them."""

        def found() -> Message | None:
            finished = [m for m in self.messages(place) if not (m.is_preview or m.is_card)]
            matching = [m for m in finished if containing in m.text]
            return matching[-1] if len(matching) >= count else None

        return await until(found, lambda: f"{count} of {containing!r} in {self.texts(place)}")

    async def file(self, name: str, place: Place | None = None) -> bytes:
        """The bytes of the file that the bot sent under this name."""
        found = await until(lambda: [m for m in self.messages(place) if name in m.files], f"the file {name}")
        return found[-1].files[name]

    async def card(self, containing: str = "", place: Place | None = None) -> Message:
        """The latest card with buttons that holds this text."""

        def found() -> Message | None:
            cards = (m for m in reversed(self.messages(place)) if m.is_card and m.buttons)
            return next((m for m in cards if containing in m.text), None)

        return await until(found, lambda: f"a card with {containing!r} in {self.texts(place)}")
