"""The side of a chat platform that a test plays: people who write, read and click."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import ClassVar

from tests.standins.server import Server, until


@dataclass(frozen=True)
class Place:
    """A DM, a group or a thread, in the platform's own ids."""

    chat: str
    thread: str = ""


@dataclass(frozen=True)
class PostingApp:
    """Another app, as the adapter is to tell of it."""

    ids: tuple
    name: str
    """Empty where each message can choose its own."""


ALERT_LINK = "https://alerts.example.org/7"


@dataclass
class Message:
    """A message from the bot, as it looks now."""

    id: str
    place: Place
    text: str
    """What a reader sees: without the platform's markup and escapes."""
    buttons: dict = field(default_factory=dict)
    """Data by label."""
    files: dict = field(default_factory=dict)
    """Bytes by name."""
    pictures: list = field(default_factory=list, kw_only=True)
    """The names of the files that the chat shows as pictures."""
    raw: dict = field(default_factory=dict)
    edits: int = 0
    code: list = field(default_factory=list)
    """The text of each code block, as the platform would delimit them."""
    pings: list = field(default_factory=list)
    """The mentions that notified someone, in any version of the message."""
    unfurls: bool = False
    """Some version of the message had a link that the platform was free to fetch."""
    streaming: bool = False
    at: float = field(default_factory=time.monotonic, compare=False)

    @property
    def is_preview(self):
        return self.streaming or self.text.rstrip().endswith("▍")

    @property
    def is_card(self):
        return self.text.startswith("🔐")


class Platform(Server):
    name: str
    owner: str
    second_owner: str
    member: str
    stranger: str
    """User ids. `second_owner` is an owner only where a test's config says so."""
    mentions: str
    """Text that would ping people, in each form that the platform has."""
    text_limit: int
    """About how many characters fit one message."""
    has_history = True
    """The bot can read what was said, and so can look for a send that was cut off."""
    has_follow_ups = True
    """A mention in a group opens a thread, where the bot then needs no mention."""
    has_threads = False
    """The bot can start a thread under a message."""
    apps: ClassVar[dict] = {}
    """A `PostingApp` for each `app` that `post_alert` takes."""
    has_groups = True
    """Several people can share a place."""
    has_guests = True
    """Members and strangers can write and click."""
    has_rich_messages = False
    """People can edit, forward, and send more than text and files."""
    names_authors = True
    """A forward tells who wrote the message."""
    keeps_previews = True
    """A preview in `group()` is a real message, whose id the bot must store."""
    marks: ClassVar[tuple] = ()
    """Pytest marks for each test on this platform, such as one that skips it where its server is not installed."""
    daemon = None
    """Set by the `bot` fixture, for a platform that calls the daemon rather than being called."""

    def __init__(self):
        super().__init__()
        self.sent = []
        """The bot's messages, in order, less the deleted ones."""
        self.intercept = None
        """`async (method, arguments, perform) -> web.Response`: injects a fault. `perform()` gives the real answer."""
        self.behind = 0
        """Seconds by which the messages that people now write are dated back."""
        self.flood_control = False
        """Enforce the platform's rate limits. A call over them is answered 429 and counts as refused."""

    @property
    def env(self):
        """The tokens that start the adapter."""
        raise NotImplementedError

    @property
    def config(self):
        """The config that points the adapter here."""
        raise NotImplementedError

    def dm(self, user=None):
        """The private chat of a user; by default, the owner's."""
        raise NotImplementedError

    def group(self):
        """A place that all the users share."""
        raise NotImplementedError

    async def thread(self, opening, files=None):
        """A new thread or topic in the group, which the member starts with these words and files, and no mention."""
        raise NotImplementedError

    async def say(self, text, *, user=None, place=None, mention=False, files=None, reply_to=None):
        """Write as a user, by default the owner in their DM. Returns the place where an answer belongs.

        `files` holds `(media type, bytes)` by name. A text such as "/stop" goes as the platform sends commands.
        """
        raise NotImplementedError

    async def edit(self, old, new, *, mention=False):
        """As its author, make `new` the whole text of the latest message from a person that holds `old`."""
        raise NotImplementedError

    async def unfurl(self, containing):
        """Report a change that leaves the words alone, such as a link's preview, to the person's message with these."""
        raise NotImplementedError

    async def paste_table(self, rows):
        """Send a table in the owner's DM, as the platform's client would."""
        raise NotImplementedError

    async def poll(self, question, options):
        """Put a poll in the owner's DM."""
        raise NotImplementedError

    async def forward(self, text, *, comment="", files=None):
        """Forward a message of the member's to the owner's DM, with the comment sent as the platform's client would."""
        raise NotImplementedError

    async def post_as_app(self, title, fields, button):
        """Post in the group as another app, in the platform's richest layout. `fields` holds values by name."""
        raise NotImplementedError

    async def post_alert(self, title, details="", *, app="alertmanager", place=None, posing_as=""):
        """Post as "alertmanager", "grafana" or "pagerduty" does, by default in the group.

        `posing_as` is a name that the poster gives to this one message. Returns the place where a diagnosis belongs.
        """
        raise NotImplementedError

    def thread_under(self, message):
        """Where what belongs under one of the bot's messages in a group goes."""
        return Place(message.place.chat, message.id) if self.has_threads and not message.place.thread else message.place

    def link_of(self, place):
        """The URL that opens a group or a thread, or the start of that."""
        raise NotImplementedError

    async def point_at(self, words, files, text):
        """The member posts words and files in the group, and the owner replies to that, or shares it, with a mention.

        Returns the place where an answer belongs.
        """
        raise NotImplementedError

    async def send_unknown_kind(self):
        """Send a message in the owner's DM that has no text, and content of a kind that the platform adds next year."""
        raise NotImplementedError

    async def click(self, message, label, *, user=None):
        """Press a button, and return what the clicker alone is told."""
        raise NotImplementedError

    async def drop_connections(self):
        """Cut the connections that events arrive on, with no goodbye."""
        await self.stop()
        await self.start()

    @property
    def listening(self):
        """Whether a click could reach the bot now."""
        return True

    def all_heard_by(self, daemon):
        """Whether the daemon has stored all that people have sent it."""
        return True

    async def tap(self, message, label, *, user=None):
        """Press a button without waiting for an answer."""
        await self.click(message, label, user=user)

    async def type_command(self, text, *, user):
        """Give a command in a DM as an ordinary message, which unlike a slash command waits for a bot that is down."""
        await self.say(text, user=user)

    async def repeat_events(self, count):
        """Deliver the latest events once more."""
        raise NotImplementedError

    def delay_next_event(self, seconds):
        """Let later events overtake the next message's. False where the platform never does that."""
        return False

    def posts(self, method, arguments):
        """Whether this call, as `intercept` gets it, makes a new message out of text."""
        raise NotImplementedError

    def too_many(self, seconds):
        """The response that tells the bot to wait."""
        raise NotImplementedError

    def server_error(self):
        """The response that leaves the bot unsure whether its call took effect."""
        raise NotImplementedError

    def disturb(self, containing, fault):
        """Pass the next new message with this word to `async fault(perform)`. Returns a list, empty till then."""
        struck = []

        async def intercept(method, arguments, perform):
            if struck or not (self.posts(method, arguments) and containing in str(arguments)):
                return await perform()
            struck.append(method)
            return await fault(perform)

        self.intercept = intercept
        return struck

    def rate_limit(self, containing, seconds=1):
        async def fault(_):
            return self.too_many(seconds)

        return self.disturb(containing, fault)

    def lose_response(self, containing):
        """The message arrives, and the bot is told of an error."""

        async def fault(perform):
            await perform()
            return self.server_error()

        return self.disturb(containing, fault)

    def withhold_response(self, containing):
        """The message arrives, and the bot is told nothing."""

        async def fault(perform):
            await perform()
            await asyncio.Event().wait()

        return self.disturb(containing, fault)

    def id_of(self, user):
        return f"{self.name}:{user}"

    def messages(self, place=None):
        return [message for message in self.sent if message.place == (place or self.dm())]

    def texts(self, place=None):
        return [message.text for message in self.messages(place)]

    async def reply(self, containing="", place=None, *, count=1):
        """The latest finished message, not a card, that holds this text, once there are `count` of them."""

        def found():
            finished = [m for m in self.messages(place) if not (m.is_preview or m.is_card)]
            matching = [m for m in finished if containing in m.text]
            return len(matching) >= count and matching[-1]

        return await until(found, lambda: f"{count} of {containing!r} in {self.texts(place)}")

    async def file(self, name, place=None):
        """The bytes of the file that the bot sent under this name."""
        found = await until(lambda: [m for m in self.messages(place) if name in m.files], f"the file {name}")
        return found[-1].files[name]

    async def card(self, containing="", place=None):
        """The latest card with buttons that holds this text."""

        def found():
            cards = (m for m in reversed(self.messages(place)) if m.is_card and m.buttons)
            return next((m for m in cards if containing in m.text), None)

        return await until(found, lambda: f"a card with {containing!r} in {self.texts(place)}")
