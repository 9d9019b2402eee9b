"""What each test of the suite is given: a platform, a model and a daemon, and the abilities that it may ask for."""

from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import ClassVar

import pytest
import pytest_asyncio

from ..daemon import Daemon
from ..model import ModelServer
from ..platform import Place, Platform

ABILITIES = ("groups", "topics", "guests", "buttons", "uploads", "previews", "backlog", "rich_messages", "history")
"""A test that asks for the fixture `groups` needs a platform that `has_groups`, and so on."""


def lacking(platform: type[Platform], fixtures: Collection[str]) -> list[str]:
    """The attributes that a test with these fixtures needs, and that are false of this platform."""
    return [f"has_{name}" for name in ABILITIES if name in fixtures and not getattr(platform, f"has_{name}")]


def count(platform: Platform, words: str, place: Place | None = None) -> int:
    """How often the bot has written these words in a place."""
    return sum(text.count(words) for text in platform.texts(place))


# The marks and the fixtures name their loop, so that no setting of pytest-asyncio in the user's project matters.
@pytest.mark.asyncio(loop_scope="function")
class Fixtures:
    """The base of each part of the suite."""

    platform_class: ClassVar[type[Platform]]
    """The server that the adapter under test talks to."""

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        """Run each test on `platform_class`, with its marks, or skip it and say which ability it lacks."""
        if "platform" not in metafunc.fixturenames:
            return
        kind = getattr(self, "platform_class", None)
        if not (isinstance(kind, type) and issubclass(kind, Platform)):
            pytest.fail(f"Set {type(self).__name__}.platform_class to your subclass of Platform.", pytrace=False)
        marks = list(kind.marks)
        if lacked := lacking(kind, metafunc.fixturenames):
            marks.append(pytest.mark.skip(reason=f"needs {kind.__name__}.{' and '.join(lacked)}"))
        metafunc.parametrize("platform", [pytest.param(kind, id=kind.name, marks=marks)], indirect=True)

    @pytest_asyncio.fixture(loop_scope="function")
    async def platform(self, request: pytest.FixtureRequest) -> AsyncIterator[Platform]:
        """The platform's server, running. The test fails if it had to refuse a call."""
        async with request.param() as server:
            yield server
        assert not server.refused

    @pytest_asyncio.fixture(loop_scope="function")
    async def model(self) -> AsyncIterator[ModelServer]:
        """The model's server, running."""
        async with ModelServer() as server:
            yield server

    @pytest_asyncio.fixture(loop_scope="function")
    async def bot(self, model: ModelServer, platform: Platform, tmp_path: Path) -> AsyncIterator[Daemon]:
        """A daemon on `platform`, not yet started."""
        platform.daemon = daemon = Daemon(tmp_path / "daemon", model, platform)
        yield daemon
        await daemon.finish()

    @pytest.fixture
    def groups(self) -> None:
        """Several people can share a place."""

    @pytest.fixture
    def topics(self) -> None:
        """People can open threads in a group."""

    @pytest.fixture
    def guests(self) -> None:
        """Members and strangers can write."""

    @pytest.fixture
    def buttons(self) -> None:
        """A message can offer choices."""

    @pytest.fixture
    def uploads(self) -> None:
        """Files can be sent both ways."""

    @pytest.fixture
    def previews(self) -> None:
        """A reply shows while it is being written."""

    @pytest.fixture
    def backlog(self) -> None:
        """Messages wait for a bot that is down."""

    @pytest.fixture
    def rich_messages(self) -> None:
        """People can edit, forward, and send more than text and files."""

    @pytest.fixture
    def history(self) -> None:
        """The bot can look for a send that was cut off."""
