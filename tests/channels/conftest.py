import importlib
import pkgutil

import pytest

from sayso.gateway.testing.suite.fixtures import lacking
from tests import standins
from tests.standins.platform import Platform


def pytest_generate_tests(metafunc):
    """A test that asks for one of the fixtures below, such as `groups`, is left out on a platform that has none."""
    if "platform" in metafunc.fixturenames:
        able = [kind for kind in _platforms() if not lacking(kind, metafunc.fixturenames)]
        cases = [pytest.param(kind, id=kind.name, marks=kind.marks) for kind in able]
        metafunc.parametrize("platform", cases, indirect=True)


@pytest.fixture
def groups():
    """The console has none: each owner's chats are their own."""


@pytest.fixture
def guests():
    """The console has no members or strangers: only owners can sign in."""


@pytest.fixture
def history():
    """A Telegram bot can't read what was said."""


@pytest.fixture
def rich_messages():
    """The console takes only text and files."""


def _platforms():
    """`tests/standins/slack.py` with a `Platform` named `Slack` joins the contract suite by being there."""
    for module in pkgutil.iter_modules(standins.__path__):
        found = getattr(importlib.import_module(f"tests.standins.{module.name}"), module.name.title(), None)
        if found and Platform in found.__mro__[1:]:
            yield found


@pytest.fixture
async def platform(request):
    """Each platform's server in turn."""
    async with request.param() as server:
        yield server
    assert not server.refused


@pytest.fixture
def bot(model, platform, make_daemon):
    """A daemon on `platform`, not yet started."""
    platform.daemon = make_daemon(model, platform)
    return platform.daemon
