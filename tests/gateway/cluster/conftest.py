import pytest

from tests.gateway.cluster.fleet import Cluster


@pytest.fixture
async def cluster(daemon, postgres, database, temporal):
    """On Telegram, with no process started yet."""
    made = Cluster(daemon, postgres, database, temporal)
    yield made
    await made.close()
    print(made.log)
    assert "Traceback" not in made.log
