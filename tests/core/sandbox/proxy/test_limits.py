"""That one command's connections can't hold up or exhaust the daemon, and that none outlasts the command."""

import asyncio
import base64
import re
import resource
import shutil
import socket

import psutil
import pytest

from sayso.config.hosts import Host
from sayso.config.network import Network
from sayso.config.web import WebSettings
from sayso.core.sandbox.proxy.permit import Permit
from sayso.core.sandbox.proxy.serving import MAX_CONNECTIONS, proxy_for
from sayso.core.web.connecting import MAX_CONNECTING
from tests.core.sandbox.proxy.wires import CHUNKED, OPEN, SECRET, Wire, request
from tests.standins.server import until


def _held(daemon):
    """The daemon's descriptors, but for those of the store and of its own HTTP clients, and its children."""
    process = psutil.Process(daemon.process.pid)
    ports = {int(url.rpartition(":")[2].partition("/")[0]) for url in _urls(daemon.config)}
    clients = [one for one in process.net_connections() if one.raddr and one.raddr.port in ports]
    stored = [one for one in process.open_files() if "sayso.db" in one.path]
    return process.num_fds() - len(clients) - len(stored), len(process.children(recursive=True))


def _urls(config):
    return config["model"]["base_url"], config["telegram"]["api_url"]


def more_connections_than_the_limit_wait(wires):
    idle = [wires.client() for _ in range(MAX_CONNECTIONS - 1)]
    last, _ = wires.tunnel(f"{OPEN}:443")
    waiting = wires.asking(f"{OPEN}:443")
    last.send(request("GET /", "other.example.org"))
    assert last.answer()[0] == 421 and not wires.is_called
    idle[0].socket.close()
    assert waiting.head()[0].startswith("HTTP/1.1 200")


def a_side_that_does_not_read_stops_the_other(wires):
    """A sender that is still unstopped after this much would have filled the daemon's memory instead."""
    _, download = wires.answered(CHUNKED, "fffffff\r\n")
    upload, _ = wires.requesting("PUT /", "Content-Length: 1000000000")
    for sender in (download, upload, *wires.tunnel(f"{OPEN}:{wires.port}")):
        sender.socket.settimeout(0.1)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                sender.send(bytes(65536))


@pytest.mark.slow
async def test_a_flood_is_held_to_the_limits_and_nothing_outlasts_a_command(daemon, bench, wires, telegram, tmp_path):
    bubblewrap = tmp_path / "bin/bwrap"
    bubblewrap.parent.mkdir()
    bubblewrap.write_text(f'#!/bin/sh\nexec {shutil.which("bwrap")} "$@"\n')
    bubblewrap.chmod(0o755)
    daemon.env["PATH"] = f"{bubblewrap.parent}:{daemon.env['PATH']}"
    await daemon.start()
    hosts = [SECRET, OPEN, f"{OPEN}:{wires.port}"]
    await wires.during(lambda wires: wires.requesting())
    await daemon.settled()
    files, children = _held(daemon)

    async def nothing_is_left():
        await until(lambda: _held(daemon) == (files, children), lambda: f"{_held(daemon)} to be {files, children}")

    cases = more_connections_than_the_limit_wait, a_side_that_does_not_read_stops_the_other
    assert f"may have {MAX_CONNECTIONS} connections open" in await wires.during(*cases, hosts=hosts)
    await nothing_is_left()

    holding = f"curl -s https://{OPEN}/"  # The server never answers.
    assert "stopped after 1 seconds" in await bench.shell(holding, hosts=[OPEN], timeout=1, approve=True)
    await nothing_is_left()
    wires.close_all()

    await wires.start_process(hosts)
    _, server = await asyncio.to_thread(wires.tunnel, f"{OPEN}:443")
    await telegram.say("/stop")
    assert await asyncio.to_thread(server.rest) == (b"", True)
    await nothing_is_left()

    await daemon.settled()
    bubblewrap.write_text("#!/bin/sh\necho No namespaces today; exit 1\n")
    assert "No namespaces today" in await bench.shell("true", hosts=hosts, secrets=["FORGE_TOKEN"], approve=True)
    await nothing_is_left()


async def test_slow_names_and_many_sockets_leave_room_for_other_work(daemon, bench, wires):
    await daemon.start()
    process_id = await wires.start_process([OPEN, "*.slow.example.org"])
    wires.lookups.touch()
    names = [f"name{number}.slow.example.org:443" for number in range(MAX_CONNECTING + 8)]
    clients = await asyncio.to_thread(lambda: list(map(wires.asking, names)))
    await until(lambda: len(wires.lookups.read_text().split()) >= MAX_CONNECTING)
    assert await bench.shell("echo Still here") == "Still here"
    assert len(wires.lookups.read_text().split()) == MAX_CONNECTING
    with wires.lookups.open("a") as lookups:
        lookups.write("Answer\n")
    await asyncio.to_thread(lambda: [client.head() for client in clients])
    wires.close_all()

    process = psutil.Process(daemon.process.pid)
    process.rlimit(resource.RLIMIT_NOFILE, (200, 200))
    await asyncio.to_thread(lambda: [wires.client() for _ in range(200)])
    await until(lambda: process.num_fds() >= 145)
    assert await bench.shell("echo Still here") == "Still here"
    assert "too many files open" in await bench.call("process", action="poll", id=process_id)
    wires.close_all()
    await until(lambda: process.num_fds() < 100)
    await asyncio.to_thread(wires.tunnel, f"{OPEN}:443")


async def test_a_port_that_others_can_reach_demands_the_password_and_leaves_no_task():
    """The bridge is used as a backend would use it. A request that gets past the password is refused for its host."""
    tasks = asyncio.all_tasks()

    def status(*headers):
        with socket.create_connection(address) as connected:
            client = Wire(connected)
            client.send(request(f"CONNECT {OPEN}:443", OPEN, *headers))
            first, said = client.head()
            return int(first.split()[1]), "proxy-authenticate" in said

    async with proxy_for(Permit([Host(SECRET)]), WebSettings(), Network({})) as proxy:
        proxy.bridge.password = "a-password"
        with socket.create_server(("127.0.0.1", 0)) as listener:
            address = listener.getsockname()
            socket.send_fds(proxy.bridge.channel, [b"."], [listener.fileno()])
        idle = socket.create_connection(address)
        assert await asyncio.to_thread(status) == (407, True)
        for password, expected in ((b"", (407, True)), (b"a-passwor", (407, True)), (b"a-password", (403, False))):
            header = b"Proxy-Authorization: Basic " + base64.b64encode(b"sayso:" + password)
            assert await asyncio.to_thread(status, header) == expected
    with idle:
        assert Wire(idle).rest() == (b"", True)
    assert asyncio.all_tasks() == tasks


_NOTE_IMPORTS = """
import sys, threading
def note(event, arguments):
    if event == "import" and arguments[0] in ("python_socks", "sayso.core.sandbox.proxy.relay", "cryptography.x509"):
        print("Importing", arguments[0], threading.current_thread() is threading.main_thread(), file=sys.stderr)
sys.addaudithook(note)
"""


@pytest.mark.slow
async def test_the_proxy_is_imported_only_when_it_is_needed_and_its_heavy_part_off_the_loop(daemon, bench, wires):
    def imported():
        return re.findall(r"Importing \S*?(\w+) (\w+)", daemon.log)

    daemon.fresh = True
    daemon.run_first(_NOTE_IMPORTS)
    await daemon.start()
    await bench.shell("touch file", approve=True)
    assert imported() == []
    await bench.shell("true", hosts=[OPEN], approve=True)
    assert imported() == [("python_socks", "True"), ("relay", "True")]
    await bench.shell("true", secrets=["FORGE_TOKEN"], approve=True)
    assert imported()[2:] == [("x509", "False")]
