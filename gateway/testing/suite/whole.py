"""The suite, with all of its parts."""

from .cards import CardTests
from .chats import ChatTests
from .content import ContentTests
from .faults import FaultTests


class ChannelSuite(FaultTests, ContentTests, CardTests, ChatTests):
    """The tests that every `Channel` must pass.

    Subclass it under a name that pytest collects, and set `platform_class`. A test that you add to the subclass can ask
    for the same fixtures: `platform`, `model` and `bot`.
    """
