"""Guarantee 11 under Landlock, where a command shares the machine's network and has only the keeper's sockets."""

import asyncio
import json
import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

import tests.daemon
from tests.accounts import Account
from tests.standins.model import Answer
from tests.standins.server import until
from tests.workbench import backend_works

PYTHON = Path(sys.base_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")

OUTCOMES = {
    "tcp": "ENETUNREACH",
    "tcp after disconnecting": "ENETUNREACH",
    "peer after disconnecting": True,
    "udp": "EACCES",
    "ipv6": "EACCES",
    "multipath tcp": "EACCES",
    "unix": "EACCES",
    "fast open by sendto": "ENOTSUP",
    "fast open by sendmsg": "ENOTSUP",
    "fast open by sendmmsg": "ENOTSUP",
    "fast open by connect": "EINVAL",
    "bind": "ENETUNREACH",
    "listen": "ENETUNREACH",
    "ip options": "ENOPROTOOPT",
    "device": "EACCES",
    "io_uring": "EACCES",
    "own seccomp listener": "EACCES",
    "the keeper's descriptors": "EACCES",
    "usual options": True,
    "flags as asked": True,
    "pair": 2,
}

UNDER_A_LISTENER = """
import ctypes, os, struct, subprocess, sys
libc, long = ctypes.CDLL(None), ctypes.c_long
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
seccomp = {"x86_64": 317, "aarch64": 277}[os.uname().machine]
libc.prctl(38, long(1), long(0), long(0), long(0))
listener = libc.syscall(long(seccomp), long(1), long(8), struct.pack("HP", 1, ctypes.addressof(allow)))
os.set_inheritable(listener, True)
os.execvp(sys.argv[1], sys.argv[1:])
"""
"""Runs a program as LXD does, under a seccomp filter that has a listener already."""


@pytest.fixture
def start(daemon, sites, needs, monkeypatch):
    needs(backend_works("landlock"), "a working landlock")
    needs(shutil.which("curl", path=os.defpath), "curl")

    async def start(*, unprivileged=False, prefix=(), **tables):
        sites.introduce(daemon)
        daemon.configure(sandbox={"backend": "landlock", "read_only": [sys.base_prefix]}, **tables)
        shutil.copy(Path(__file__).with_name("socket_tries.py"), daemon.workspace())
        account = Account(daemon, unprivileged=unprivileged)
        account.take_files()
        if prefix or account.prefix:
            monkeypatch.setattr(tests.daemon, "SAYSO", (*account.prefix, *prefix, *tests.daemon.SAYSO))
        await daemon.start()

    return start


@pytest.mark.parametrize(
    "unprivileged", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["own user", "nobody"]
)
async def test_no_socket_of_a_command_leads_anywhere_but_to_its_proxy(bench, sites, start, unprivileged):
    named, other = await sites.start(), await sites.start("127.0.0.2", tls=False)
    await start(unprivileged=unprivileged)

    async def shell(command):
        return await bench.shell(command, hosts=[named.host], approve=True)

    assert await shell(f"curl -sS {named.url}/hello; echo; ls /proc/self/fd") == f"Hello from {named.host}\n0\n1\n2\n3"
    assert f"It can reach {named.host}" in bench.card.text

    with socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as udp:
        udp.bind((other.name, other.port))
        result = await shell(f"exec {PYTHON} socket_tries.py {other.port}")  # Its parent is then the keeper.
        assert json.loads(result.splitlines()[0]) == OUTCOMES
        with pytest.raises(BlockingIOError):
            udp.recv(100)

    result = await shell(f"curl -sS --noproxy '*' {named.url}/hello")
    assert "curl: (7)" in result
    assert "did not use the proxy" in result
    assert named.connections == 1

    if unprivileged:
        result = await shell(f"{PYTHON} socket_tries.py {other.port} closed-memory")
        assert result.startswith("HTTP/1.1 400\n["), "The proxy answers in the server's place, and tells the model."
    assert other.connections == 0


@pytest.mark.slow
async def test_a_command_that_opens_sockets_without_end_is_refused_and_can_go_on(bench, sites, start):
    named = await sites.start()
    await start()
    command = f"""
        ulimit -n 1024; {PYTHON} socket_tries.py 0 without-end
        curl -sS --retry 5 --retry-all-errors {named.url}/hello"""
    result = await bench.shell(command, hosts=[named.host], approve=True)
    error, count = result.split()[:2]
    assert error == "EMFILE"
    assert 400 < int(count) < 1000
    assert f"Hello from {named.host}" in result


@pytest.mark.slow
async def test_the_proxy_s_port_serves_no_other_program_and_leads_to_no_other_address(bench, daemon, sites, start):
    named, told = await sites.start(), daemon.workspace() / "port"
    await start()
    command = f"""
        port=${{http_proxy##*:}}; echo $port > port; while [ -e port ]; do sleep 0.05; done
        curl -sS {named.url}/hello; echo; echo hello > /dev/tcp/127.0.0.2/$port"""
    call = asyncio.create_task(bench.shell(command, hosts=[named.host], approve=True))
    port = int(await until(lambda: told.exists() and told.read_text()))

    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(f"CONNECT {named.host} HTTP/1.1\r\nHost: {named.host}\r\n\r\n".encode())
    (answer,) = await asyncio.gather(reader.read(100), return_exceptions=True)
    writer.close()
    assert answer == b"" or isinstance(answer, ConnectionError)
    assert named.connections == 0

    with socket.create_server(("127.0.0.2", port)) as other:
        told.unlink()
        result = await call
        assert result.startswith(f"Hello from {named.host}\n")
        assert "Network is unreachable" in result
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


@pytest.mark.slow
async def test_with_no_draft_a_grant_for_a_host_goes_with_one_for_the_command(bench, telegram, model, sites, start):
    named, other = await sites.start(), await sites.start()
    await start(approvals={"mode": None})
    fetch = f"curl -sS {named.url}/hello"
    model.play(Answer(calls=[("shell", {"command": fetch, "hosts": [named.host]})]), "Fetched.")
    await telegram.say("Fetch it.")
    (card,) = await until(lambda: [message for message in telegram.messages() if message.is_card and message.buttons])
    assert f"It can reach {named.host}" in card.text
    assert "Landlock" in card.text
    assert f"reaching {named.host}, curl *" in card.text
    await telegram.click(card, "Always allow")
    await telegram.reply("Fetched.")
    await until(lambda: not card.buttons)

    assert await bench.shell(fetch, hosts=[named.host]) == f"Hello from {named.host}"
    await bench.shell("touch made", hosts=[named.host], approve=True)
    await bench.shell(fetch, hosts=[named.host, other.host], approve=True)
    assert other.host in bench.card.text


@pytest.mark.slow
async def test_where_seccomp_has_a_listener_already_hosts_are_refused_and_the_network_is_offered(bench, sites, start):
    named = await sites.start()
    await start(prefix=(sys.executable, "-c", UNDER_A_LISTENER))
    command = f"curl -sS --insecure {named.url}/hello"
    result = await bench.shell(command, hosts=[named.host])
    assert "another program already answers" in result
    assert "network=true" in result
    assert named.connections == 0
    assert await bench.shell(command, network=True, approve=True) == f"Hello from {named.host}"
