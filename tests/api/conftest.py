import textwrap

import httpx
import pytest

from gateway.http.endpoint import find_daemon
from tests.standins.server import until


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
