import pytest

from tests.gateway.console.allowed.allowing import Allowing


@pytest.fixture
def allowing(daemon, telegram, ask_link, visit):
    return Allowing(daemon, telegram, ask_link, visit)
