"""The `Platform` of `sayso.testing`, with what Sayso's own tests ask of a platform beyond the contract suite."""

from dataclasses import dataclass
from typing import ClassVar

from sayso.gateway.testing import platform
from sayso.gateway.testing.platform import Message, Place

__all__ = ["ALERT_LINK", "Message", "Place", "Platform", "PostingApp"]


@dataclass(frozen=True)
class PostingApp:
    """Another app, as the adapter is to tell of it."""

    ids: tuple
    name: str
    """Empty where each message can choose its own."""


ALERT_LINK = "https://alerts.example.org/7"


class Platform(platform.Platform):
    second_owner: str
    """The id of a user who is an owner only where a test's config says so."""
    has_threads = False
    """The bot can start a thread under a message."""
    apps: ClassVar[dict] = {}
    """A `PostingApp` for each `app` that `post_alert` takes."""

    def __init__(self):
        super().__init__()
        self.behind = 0
        """Seconds by which the messages that people now write are dated back."""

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

    @property
    def listening(self):
        """Whether a click could reach the bot now."""
        return True

    async def type_command(self, text, *, user):
        """Give a command in a DM as an ordinary message, which unlike a slash command waits for a bot that is down."""
        await self.say(text, user=user)

    async def repeat_events(self, count):
        """Deliver the latest events once more."""
        raise NotImplementedError
