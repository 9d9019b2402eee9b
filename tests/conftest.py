"""The fixtures that every folder shares, which tests are slow, and the rule that CI skips nothing."""

import asyncio
import contextlib
import gc
import os
import random
import shutil
import signal
import sys
import tempfile
import textwrap
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest

from deploy.cluster import servers
from sayso.core.contracts.ids import new_id
from sayso.gateway.http.endpoint import find_daemon
from tests.daemon import Daemon
from tests.drafting import Drafting, overlay_works
from tests.nursery import nursery
from tests.standins.abroad import Abroad, proxies_are_installed
from tests.standins.discord import Discord
from tests.standins.model import Model
from tests.standins.server import until
from tests.standins.sites import Sites
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram
from tests.terminal import new_terminal
from tests.workbench import Workbench

SLOW_FIXTURES = {"postgres", "temporal", "browse"}
"""A test that uses one of these, even through another fixture, is slow without a mark of its own."""
NURSERIES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--fresh", action="store_true", help="start each sayso command in a new interpreter")


def pytest_configure(config):
    # A shell's background job ignores Ctrl+C, and would pass that on to every command under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    is_worker = hasattr(config, "workerinput")
    config.stash[NURSERIES] = config.workerinput["nurseries"] if is_worker else _open_nurseries(config)


def _open_nurseries(config):
    """Two, which a home's commands use in turn, so that a restart changes the order of sets as a real one does."""
    if config.getoption("fresh") or sys.platform != "linux":  # The system libraries of macOS don't survive a fork.
        return []
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    return [stack.enter_context(nursery()) for _ in range(2)]


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["nurseries"] = node.config.stash[NURSERIES]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Keeps the garbage collector away from the modules that the tests import, which it would visit again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_itemcollected(item):
    if SLOW_FIXTURES.intersection(item.fixturenames):
        item.add_marker(pytest.mark.slow)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Keeps the cores busy: tests that wait are mixed with tests that work, and the short ones come last."""
    if hasattr(config, "workerinput"):
        with_daemon = [item for item in items if "make_daemon" in item.fixturenames]
        without = [item for item in items if "make_daemon" not in item.fixturenames]
        random.Random(0).shuffle(with_daemon)  # Every worker must arrive at the same order.
        items[:] = with_daemon + without


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        _, _, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"CI may skip nothing. {reason}"
    return report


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
async def discord():
    async with Discord() as server:
        yield server
    assert not server.refused


@pytest.fixture
async def sites(tmp_path):
    """Starts the TLS servers that commands talk to."""
    async with Sites(tmp_path / "sites") as servers:
        yield servers
    assert not [request for site in servers.started for request in site.refused]


@pytest.fixture
async def abroad(tmp_path, needs):
    """Starts real proxies, and the TLS servers that only they can reach."""
    needs(proxies_are_installed(), "tinyproxy, microsocks and bubblewrap")
    async with Abroad(tmp_path / "abroad") as servers:
        yield servers
    assert not [request for server in servers.servers for request in server.refused]


@pytest.fixture
async def make_daemon(tmp_path, pytestconfig):
    """Makes daemons, not yet started, from a model server and platform servers. Ends them afterwards."""
    made = []

    def make(model, *platforms):
        made.append(Daemon(tmp_path / f"daemon{len(made)}", model, *platforms, nurseries=pytestconfig.stash[NURSERIES]))
        return made[-1]

    yield make
    for daemon in made:
        await daemon.finish()


@pytest.fixture
def daemon(model, telegram, make_daemon):
    """A daemon on Telegram with an owner and a member, not yet started."""
    return make_daemon(model, telegram)


@pytest.fixture
def bench(daemon, telegram, model):
    """Has the model of `daemon` make one tool call at a time."""
    return Workbench(daemon, telegram, model)


@pytest.fixture
def drafting(daemon, telegram, model, needs):
    """Has the model of `daemon` do whole jobs in drafts."""
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    return Drafting(daemon, telegram, model)


@pytest.fixture
def terminal(needs):
    needs(shutil.which("tmux"), "tmux")
    with new_terminal() as opened:
        yield opened


@pytest.fixture(scope="session")
def needs():
    """Skips a test that lacks a program, a server or a model, and says which. In CI that is a failure."""

    def check(present, reason):
        if not present:
            pytest.skip(f"needs {reason}")

    return check


@pytest.fixture(params=[pytest.param(8, id="sample"), pytest.param(1, id="all", marks=pytest.mark.slow)])
def stride(request):
    """Runs a costly sweep twice: over one case in `stride` in `make test`, and over all in `make test-slow`."""
    return request.param


@pytest.fixture(params=[pytest.param(False, id="forked"), pytest.param(True, id="fresh", marks=pytest.mark.slow)])
def fresh(request):
    """A value for `Daemon.fresh`, so that `make test-slow` runs the test again in a new interpreter.

    Only that imports modules in their real order, and reports at its exit what was left open.
    """
    return request.param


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
