"""A team whose webhook and jobs report to a group, on each platform in turn."""

import pytest

from tests.gateway.features.incidents.team import Team
from tests.standins.discord import Discord
from tests.standins.matrix import Matrix
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram


@pytest.fixture(params=[Slack, Discord, Telegram, pytest.param(Matrix, marks=Matrix.marks)], ids=lambda kind: kind.name)
async def platform(request):
    async with request.param() as server:
        yield server
    assert not server.refused


@pytest.fixture
def team(platform, model, make_daemon, connect):
    return Team(make_daemon(model, platform), platform, model, connect)


@pytest.fixture
def on_slack(slack, model, make_daemon, connect):
    """For what doesn't depend on the platform."""
    return Team(make_daemon(model, slack), slack, model, connect)
