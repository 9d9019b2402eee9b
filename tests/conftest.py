import os
import signal
import textwrap

import httpx
import pytest

from sayso.gateway.http.endpoint import find_daemon
from tests.daemon import Daemon
from tests.standins.model import Model
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram


def pytest_configure():
    # A shell's background job ignores Ctrl+C, and would pass that on to every command under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
async def model():
    async with Model() as server:
        yield server
    assert not server.refused


@pytest.fixture
async def telegram():
    async with Telegram() as server:
        yield server
    assert not server.refused


@pytest.fixture
async def slack():
    async with Slack() as server:
        yield server
    assert not server.refused


@pytest.fixture
async def make_daemon(tmp_path):
    """Makes daemons, not yet started, from a model server and platform servers. Ends them afterwards."""
    made = []

    def make(model, *platforms):
        made.append(Daemon(tmp_path / f"daemon{len(made)}", model, *platforms))
        return made[-1]

    yield make
    for daemon in made:
        await daemon.kill()
        print(daemon.log)
        assert "Traceback" not in daemon.log or getattr(daemon, "may_trace", False)


@pytest.fixture
def daemon(model, telegram, make_daemon):
    """A daemon on Telegram with an owner and a member, not yet started."""
    return make_daemon(model, telegram)


@pytest.fixture(scope="session")
def needs():
    """Skips a test that lacks a browser, a server or a model, except in CI, where that is a failure."""

    def check(present, reason):
        if not present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {reason}")

    return check


@pytest.fixture
def write_agent(tmp_path):
    """Makes an agent's folder, and gives its table for the config."""

    def write(name, code=None, instructions="Be brief."):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "AGENTS.md").write_text(instructions)
        if code is not None:
            (folder / "agent.py").write_text(textwrap.dedent(code).lstrip("\n"))
        return {"dir": str(folder)}

    return write


@pytest.fixture
async def connect():
    """Gives a client for a started daemon, with the token that a user would read from its home."""
    clients = []

    async def to(daemon):
        endpoint = await until(lambda: find_daemon(daemon.home))
        token = daemon.env.get("SAYSO_HTTP_TOKEN") or (daemon.home / "http-token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}"}
        clients.append(httpx.AsyncClient(base_url=endpoint.url, headers=headers, timeout=60, trust_env=False))
        return clients[-1]

    yield to
    for client in clients:
        await client.aclose()
