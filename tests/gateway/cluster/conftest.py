import asyncio
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from deploy.cluster import servers
from sayso.core.contracts.ids import new_id
from tests.gateway.cluster.fleet import Cluster


@pytest.fixture(scope="session")
def postgres(needs):
    needs(servers.find_postgres() and find_spec("asyncpg"), "PostgreSQL's server programs and the cluster extra")
    with tempfile.TemporaryDirectory() as folder:  # Not under tmp_path, which only its owner can enter.
        server = servers.Postgres(Path(folder))
        try:
            yield asyncio.run(server.start())
        finally:
            server.stop()


@pytest.fixture(scope="session")
def temporal(needs, tmp_path_factory):
    needs(servers.find_temporal() and find_spec("temporalio"), "the `temporal` command and the cluster extra")
    server = servers.Temporal(tmp_path_factory.mktemp("temporal"))
    try:
        yield asyncio.run(server.start())
    finally:
        server.stop(crash=True)


@pytest.fixture
async def database(postgres):
    """The URL of an empty database, with no password in it."""
    import asyncpg

    connection = await asyncpg.connect(postgres.url(), password=postgres.password)
    await connection.execute(f"CREATE DATABASE {(name := f'test_{new_id()}'.lower())}")
    await connection.close()
    return postgres.url(name)


@pytest.fixture
async def cluster(daemon, postgres, database, temporal):
    """On Telegram, with no process started yet."""
    made = Cluster(daemon, postgres, database, temporal)
    yield made
    await made.close()
    print(made.log)
    assert "Traceback" not in made.log
