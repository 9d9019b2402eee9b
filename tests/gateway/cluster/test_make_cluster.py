"""`make cluster` starts the whole set from the usual home, and leaves nothing running."""

import asyncio
import os
import re
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from deploy.cluster import servers
from tests.daemon import ROOT
from tests.standins.server import until


def test_a_reserved_port_stays_in_use_and_yet_a_server_can_listen_there():
    address = ("127.0.0.1", servers.reserve_port())
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(address)
    socket.create_server(address).close()


@pytest.mark.slow
async def test_it_answers_and_stops(needs, daemon, telegram):
    found = servers.find_postgres() and servers.find_temporal() and find_spec("asyncpg") and find_spec("temporalio")
    needs(found, "PostgreSQL's server programs, the `temporal` command and the cluster extra")
    log = daemon.folder / "cluster.log"
    with tempfile.TemporaryDirectory() as folder, log.open("wb") as out:
        Path(folder).chmod(0o755)  # As root, it runs PostgreSQL as another user.
        command = [sys.executable, "-m", "deploy.cluster", "--folder", folder]
        process = subprocess.Popen(command, env=daemon.env, cwd=ROOT, stdout=out, stderr=out)
        try:
            await until(lambda: "The cluster is up" in log.read_text() or process.poll() is not None, log.read_text)
            assert process.poll() is None, log.read_text()
            await telegram.say("hello")
            await telegram.reply("Echo: hello")
        finally:
            process.terminate()
            await asyncio.to_thread(process.wait)
        assert not Path(folder, "postgres/data/postmaster.pid").exists()
    said = log.read_text()
    assert (process.returncode, "Traceback" in said) == (0, False), said
    started = re.findall(r"\| process (\d+)", said)
    assert len(started) == 4
    for pid in started:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
