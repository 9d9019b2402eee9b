"""A real Synapse on loopback, with its default rate limits. One serves all the tests of a process."""

import atexit
import functools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from deploy.cluster.servers import reserve_port

PYTHON = Path(__file__).parents[2] / ".synapse/bin/python"
"""`make test-slow` installs Synapse here. It is AGPL, and has pins of its own, so it stays out of Sayso's venv."""
SERVER = "matrix.example.org"
PUPPETEER = "puppeteer-token"
"""The token of an application service, which can act as any user whose name starts with `u.`, and date events back."""

_WITH_ITS_PARENT = """
import os, runpy, sys, threading
threading.Thread(target=lambda: (sys.stdin.read(), os._exit(0)), daemon=True).start()
runpy.run_module("synapse.app.homeserver", run_name="__main__")
"""
_UNLIMITED = {"per_second": 1000, "burst_count": 1000}


def _write_config(folder, port):
    service = {
        "id": "tests",
        "url": None,
        "as_token": PUPPETEER,
        "hs_token": "unused",
        "sender_localpart": "puppeteer",
        "rate_limited": False,
        "namespaces": {
            "users": [{"exclusive": False, "regex": r"@u\..*"}],
            "aliases": [{"exclusive": False, "regex": "#.*"}],
        },
    }
    config = {
        "server_name": SERVER,
        "report_stats": False,
        "listeners": [
            {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key": f"ed25519 a_test {'A' * 43}",
        "macaroon_secret_key": "for tests",
        "registration_shared_secret": "for tests",
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "app_service_config_files": [str(folder / "service.yaml")],
        "bcrypt_rounds": 4,
        # All the tests sign in from one address.
        "rc_login": {"address": _UNLIMITED},
        "rc_registration": _UNLIMITED,
    }
    (folder / "service.yaml").write_text(json.dumps(service))
    (folder / "homeserver.yaml").write_text(json.dumps(config))


@functools.cache
def synapse_url():
    """Starts it at the first call. It ends with this process."""
    folder, port = Path(tempfile.mkdtemp(prefix="sayso-synapse-")), reserve_port()
    _write_config(folder, port)
    with (folder / "log").open("wb") as log:
        command = [PYTHON, "-c", _WITH_ITS_PARENT, "-c", folder / "homeserver.yaml"]
        process = subprocess.Popen(command, cwd=folder, env={}, stdin=subprocess.PIPE, stdout=log, stderr=log)

    @atexit.register
    def stop():
        process.kill()
        process.communicate()
        shutil.rmtree(folder)

    url = f"http://127.0.0.1:{port}"
    while process.poll() is None:
        try:
            httpx.get(f"{url}/health", trust_env=False).raise_for_status()
            return url
        except httpx.HTTPError:
            time.sleep(0.1)
    sys.exit(f"Synapse did not start:\n{(folder / 'log').read_text()[-3000:]}")
