"""Servers that the daemon can reach only through a real proxy, and only over TLS.

Each has a name under example.org. The proxies, tinyproxy and microsocks, run in a mount namespace whose hosts file
leads those names to loopback. The daemon can look up none of them, so whatever arrives has come through a proxy.
"""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import ssl

import psutil
import trustme

from deploy.cluster.servers import reserve_port
from tests.standins.server import until
from tests.standins.upstream import know_only
from tests.workbench import backend_works

USER, PASSWORD = "build", "w1ntersea-7"
_TINYPROXY = (
    "Listen 127.0.0.1\nPort {port}\nTimeout 600\nMaxClients 200\nLogLevel Connect\nBasicAuth {user} {password}\n"
)
_ASKED = re.compile(r"Request \(file descriptor \d+\): \w+ (?:http://)?([^\s/]+)|connected to (\S+)")


def proxies_are_installed():
    return backend_works("bubblewrap") and shutil.which("tinyproxy") and shutil.which("microsocks")


class TlsFront:
    """Ends TLS for a host, and passes the bytes on to the port `to` on loopback."""

    def __init__(self, authority, host, to=0):
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(host).configure_cert(self._tls)
        self._name, self.to, self._passing = host, to, set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, ssl=self._tls)
        self.port = self._server.sockets[0].getsockname()[1]
        self.host = f"{self._name}:{self.port}"
        self.url = f"https://{self.host}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        for task in self._passing:
            task.cancel()
        await asyncio.gather(*self._passing, return_exceptions=True)

    def _accept(self, reader, writer):
        self._passing.add(asyncio.create_task(self._pass_on(reader, writer)))

    async def _pass_on(self, reader, writer):
        async def copy(source, target):
            with contextlib.suppress(OSError), contextlib.closing(target):
                while data := await source.read(65536):
                    target.write(data)

        with contextlib.closing(writer):
            inner_reader, inner_writer = await asyncio.open_connection("127.0.0.1", self.to)
            await asyncio.gather(copy(reader, inner_writer), copy(inner_reader, writer))


class RealProxy:
    """tinyproxy, or microsocks if the scheme starts with `socks`. It wants a user name and a password."""

    def __init__(self, scheme, folder):
        self.scheme, self._folder = scheme, folder
        self.port = self.own_port = reserve_port()
        """`port` is that of the TLS in front of it, if it has that."""
        self._log, self._process = folder / f"{self.own_port}.log", None

    @property
    def url(self):
        return f"{self.scheme}://{USER}:{PASSWORD}@127.0.0.1:{self.port}"

    @property
    def asked(self):
        """Each `name:port` that its own log has."""
        return {by_http or by_socks for by_http, by_socks in _ASKED.findall(self._log.read_text())}

    async def start(self):
        """Also starts a stopped proxy again, on the same port."""
        if self.scheme.startswith("socks"):
            command = ["microsocks", "-i", "127.0.0.1", "-p", str(self.own_port), "-u", USER, "-P", PASSWORD]
        else:
            settings = self._log.with_suffix(".conf")
            settings.write_text(_TINYPROXY.format(port=self.own_port, user=USER, password=PASSWORD))
            command = ["tinyproxy", "-d", "-c", settings]
        own_names = [
            word for name in ("hosts", "nsswitch.conf") for word in ("--ro-bind", self._folder / name, f"/etc/{name}")
        ]
        with self._log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *("bwrap", "--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", *own_names, *command),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        await until(self._is_listening, lambda: f"the proxy to listen:\n{self._log.read_text()}")

    async def stop(self):
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            await self._process.wait()
            await until(lambda: not self._is_listening(), "the proxy to end")

    def _is_listening(self):
        return any(c.status == psutil.CONN_LISTEN and c.laddr.port == self.own_port for c in psutil.net_connections())


class Abroad:
    def __init__(self, folder):
        self._folder, self._stack = folder, contextlib.AsyncExitStack()
        self.authority, self.roots = trustme.CA(), folder / "roots.pem"
        self.servers = []
        """The stand-ins that `serve` has started."""
        folder.mkdir()
        self.authority.cert_pem.write_to_path(self.roots)
        self.context = ssl.create_default_context(cafile=self.roots)
        """For the test's own clients."""
        (folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")  # No name server.
        (folder / "hosts").write_text("127.0.0.1 localhost\n")

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        await self._stack.aclose()

    def add_name(self, name):
        """From now on the proxies find this name, at 127.0.0.1."""
        with (self._folder / "hosts").open("a") as hosts:
            hosts.write(f"127.0.0.1 {name}\n")

    async def publish(self, name, port=0, *, trusted=True):
        """Puts TLS, under this name, before a plain server on loopback. The result has its `url` and `host`."""
        self.add_name(name)
        authority = self.authority if trusted else trustme.CA()
        return await self._stack.enter_async_context(TlsFront(authority, name, port))

    async def serve(self, kind, name, *, trusted=True):
        """Starts a stand-in of this class, whose `url` is the published one. `front.host` is what proxies log."""
        front = await self.publish(name, trusted=trusted)
        server = await self._stack.enter_async_context(type(kind.__name__, (kind,), {"url": front.url})())
        server.front, front.to = front, server.port
        self.servers.append(server)
        return server

    async def proxy(self, scheme):
        """Starts one for `http`, `https`, `socks`, `socks5` or `socks5h`."""
        proxy = RealProxy(scheme, self._folder)
        self._stack.push_async_callback(proxy.stop)
        await proxy.start()
        if scheme == "https":
            front = await self._stack.enter_async_context(TlsFront(self.authority, "127.0.0.1", proxy.own_port))
            proxy.port = front.port
        return proxy

    def introduce(self, daemon, *, in_file=True, knows=None, **variables):
        """Gives the daemon these variables and the roots, in `.env` or its environment. It finds only `knows`."""
        variables = {"SSL_CERT_FILE": str(self.roots), **variables}
        know_only(daemon, knows or {})
        if not in_file:
            daemon.env |= variables
            return
        path = daemon.home / ".env"
        path.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        path.chmod(0o600)
