"""A real PostgreSQL and a real Temporal server on loopback, for `make cluster` and for the tests."""

import asyncio
import contextlib
import glob
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
from pathlib import Path


def find_postgres():
    """The folder of the server's programs, which Debian keeps off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


def find_temporal():
    return shutil.which("temporal")


def reserve_port():
    """A port for a server that starts soon, which the system gives to nobody else meanwhile.

    The end of a connection that closes first keeps its port in TIME_WAIT, for a minute on Linux. A server that names
    the port can still listen there, since servers set SO_REUSEADDR.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


class _Server:
    def __init__(self, folder, port=None):
        self.folder, self.port, self.process = folder, port or reserve_port(), None
        folder.mkdir(0o700, parents=True, exist_ok=True)

    async def _launch(self, command, probe, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
            )
        while (await asyncio.to_thread(subprocess.run, probe, capture_output=True)).returncode:
            if self.process.poll() is not None:
                raise RuntimeError(f"{command[0]} stopped:\n{(self.folder / 'log').read_text()[-2000:]}")
            await asyncio.sleep(0.1)
        return self

    def _end(self, number):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                self.process.send_signal(number)
            self.process.wait()


class Postgres(_Server):
    """It refuses to run as root, so root runs it as `nobody`, who must be able to reach `folder`."""

    @property
    def password(self):
        return (self.folder / "password").read_text()

    def url(self, database="postgres"):
        return f"postgresql://sayso@127.0.0.1:{self.port}/{database}"

    async def start(self):
        programs, data, options = find_postgres(), self.folder / "data", {"cwd": self.folder}
        if not (password := self.folder / "password").exists():
            # A preview holds back an end that may begin a secret. With a fixed start, it does so alike in every run.
            password.write_text(f"sayso_{secrets.token_hex(16)}")
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, password):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        if not data.exists():
            flags = ["-U", "sayso", "-A", "scram-sha-256", f"--pwfile={password}", "-E", "UTF8", "--no-locale", "-N"]
            subprocess.run([programs / "initdb", "-D", data, *flags], check=True, stdout=subprocess.DEVNULL, **options)
        where = ["-h", "127.0.0.1", "-p", str(self.port)]
        command = [programs / "postgres", "-D", data, *where, "-k", ""]
        return await self._launch(command, [programs / "pg_isready", *where, "-U", "sayso"], **options)

    def stop(self, *, crash=False):
        """A crash is PostgreSQL's immediate shutdown: no checkpoint, and recovery at the next start."""
        self._end(signal.SIGQUIT if crash else signal.SIGINT)


class Temporal(_Server):
    """The development server, which keeps its state in one file."""

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    async def start(self):
        program = find_temporal()
        flags = ["--ip", "127.0.0.1", "--port", str(self.port), "--headless", "--log-level", "error"]
        command = [program, "server", "start-dev", *flags, "--db-filename", self.folder / "temporal.db"]
        probe = [program, "operator", "namespace", "describe", "-n", "default", "--address", self.address]
        return await self._launch(command, probe)

    def stop(self, *, crash=False):
        self._end(signal.SIGKILL if crash else signal.SIGTERM)
