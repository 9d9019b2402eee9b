import pytest

from tests.standins.matrix import Matrix


@pytest.fixture(params=[pytest.param(None, id="synapse", marks=Matrix.marks)])
async def matrix(request):
    """Its group is encrypted too if the test has the fixture `encrypted_group`."""
    async with Matrix(encrypted_group="encrypted_group" in request.fixturenames) as server:
        yield server
    assert not server.refused


@pytest.fixture
def encrypted_group():
    """See `matrix`."""


@pytest.fixture
def bot(model, matrix, make_daemon):
    return make_daemon(model, matrix)
