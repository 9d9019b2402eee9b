"""The servers that commands talk to, over TLS on loopback: an API, a git remote, a Python index and an npm registry."""

import asyncio
import base64
import contextlib
import os
import secrets
import ssl
import subprocess
from dataclasses import dataclass
from urllib.parse import quote

import trustme
from aiohttp import web
from multidict import CIMultiDict

from tests.standins import packages

LOOPBACK = ["127.0.0.0/8", "::1/128"]
_RESOLVE_EXAMPLES = """
import socket

def getaddrinfo(host, *more, real=socket.getaddrinfo, **options):
    name = host.decode() if isinstance(host, bytes) else str(host)
    return real("127.0.0.1" if name.endswith(".example.org") else host, *more, **options)

socket.getaddrinfo = getaddrinfo
"""
_GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    """With its query, as it was sent."""
    headers: CIMultiDict
    body: bytes

    @property
    def credentials(self):
        """Whatever could be a token: the value of each header, a Bearer token, and both parts of Basic credentials."""
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        in_basic = base64.b64decode(value).decode().split(":", 1) if scheme.lower() == "basic" else []
        return [*self.headers.values(), value, *in_basic]


class Site:
    """One server, which records every connection and request.

    - `/hello` answers "Hello from" and its host.
    - `/api/user` answers `{"login": "owner"}`, and always needs the token.
    - `/echo` gives the request back as JSON, and its Authorization in the header `X-Echo` too.
    - `/drip` sends a line at a time, until the client goes.
    - `/git/NAME.git` is a repository from `add_repository`. A push needs the token.
    - `/simple/` and `/npm/` have the package `doubling`.

    If it is `private`, repositories and packages can be read only with the token.
    """

    def __init__(self, name, folder, token, context, *, private):
        self.name, self.token, self.private, self.port = name, token, private, 0
        self.alias = None
        """Another Host that it answers to, such as the name under which an upstream proxy knows it."""
        self.connections = 0
        """How many were accepted, even if no TLS handshake followed."""
        self.server_names = []
        """The name that each TLS handshake asked for, or None."""
        self.requests = []
        self.refused = []
        """Requests that were meant for another host. A test fails if it leaves any here."""
        self.dripping = 0
        """How many clients are reading `/drip` now."""
        self.routes = {
            "/hello": self._hello,
            "/api/": self._user,
            "/echo": self._echo,
            "/drip": self._drip,
            "/git/": self._git,
            "/simple/": self._python_index,
            "/npm/": self._npm_registry,
        }
        """An aiohttp handler for each start of a path. A test may add its own."""
        self._folder, self._context = folder, context
        if context:
            context.sni_callback = lambda _socket, name, _context: self.server_names.append(name)

    @property
    def host(self):
        """As `hosts` and `sandbox.secret_hosts` name it."""
        return f"{self.name}:{self.port}"

    @property
    def url(self):
        return f"{'https' if self._context else 'http'}://{self.host}"

    @property
    def saw_token(self):
        return any(self.token in request.credentials for request in self.requests)

    def add_repository(self, name="project", source=None):
        """Serve a repository, empty or with the commits of the one in `source`. Gives its URL."""
        making = ["clone", "-q", "--bare", "--no-local", source] if source else ["init", "-q", "--bare", "-b", "main"]
        subprocess.run(["git", *making, self.repository(name)], env=_GIT_ENV, check=True)
        return f"{self.url}/git/{name}.git"

    def repository(self, name="project"):
        """The folder of a bare repository."""
        return self._folder / f"{name}.git"

    async def __aenter__(self):
        app = web.Application(client_max_size=256_000_000)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        address = self.name if self.name.startswith("127.") else "127.0.0.1"
        self._listener = await asyncio.get_running_loop().create_server(self._accept, address, 0, ssl=self._context)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._listener.close()
        await self._runner.cleanup()

    def _accept(self):
        self.connections += 1
        return self._runner.server()

    async def _handle(self, request):
        seen = Request(request.method, request.raw_path, CIMultiDict(request.headers), await request.read())
        self.requests.append(seen)
        if request.host not in (self.host, self.alias):
            self.refused.append(seen)
            return web.Response(status=421, text=f"This is not {request.host}.")
        if self._needs_token(request) and self.token not in seen.credentials:
            challenge = {"WWW-Authenticate": 'Basic realm="site"'}
            return web.json_response({"message": "Bad credentials"}, status=401, headers=challenge)
        for start, handler in reversed(self.routes.items()):
            if request.path.startswith(start):
                return await handler(request)
        raise web.HTTPNotFound

    def _needs_token(self, request):
        if request.path.startswith("/api/") or "git-receive-pack" in request.raw_path:
            return True
        return self.private and request.path.startswith(("/git/", "/simple/", "/npm/"))

    async def _hello(self, request):
        return web.Response(text=f"Hello from {self.host}")

    async def _user(self, request):
        return web.json_response({"login": "owner"})

    async def _echo(self, request):
        """It compresses if the client allows that, as real servers do."""
        seen = Request(request.method, request.raw_path, request.headers, await request.read())
        said = {
            "method": seen.method,
            "path": seen.path,
            "headers": dict(seen.headers),
            "credentials": seen.credentials[len(seen.headers) :],
            "body": seen.body.decode(errors="replace"),
        }
        response = web.json_response(said, headers={"X-Echo": seen.headers.get("Authorization", "")})
        response.enable_compression()
        return response

    async def _drip(self, request):
        response = web.StreamResponse()
        await response.prepare(request)
        self.dripping += 1
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    await response.write(b"drip\n")
                    await asyncio.sleep(0.05)
        finally:
            self.dripping -= 1
        return response

    async def _git(self, request):
        body = await request.read()  # aiohttp has undone any Content-Encoding.
        env = _GIT_ENV | {
            "GIT_PROJECT_ROOT": str(self._folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "REMOTE_USER": "owner",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path.removeprefix("/git"),
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "CONTENT_LENGTH": str(len(body)),
        }
        ran = await asyncio.to_thread(subprocess.run, ["git", "http-backend"], env=env, input=body, capture_output=True)
        head, _, content = ran.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=content)

    async def _python_index(self, request):
        if request.path == f"/simple/{packages.NAME}/":
            return web.Response(text=packages.wheel_page(), content_type="text/html")
        if request.path == f"/simple/files/{packages.WHEEL}":
            return web.Response(body=packages.wheel())
        raise web.HTTPNotFound

    async def _npm_registry(self, request):
        if request.path == f"/npm/{packages.NAME}":
            return web.json_response(packages.packument(f"{self.url}/npm/"))
        if request.path == f"/npm/{packages.NAME}/-/{packages.TARBALL}":
            return web.Response(body=packages.tarball())
        raise web.HTTPNotFound


class Sites(contextlib.AsyncExitStack):
    """A certificate authority, a token, and the servers that share them. Leaving it stops the servers."""

    def __init__(self, folder):
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self.authority = folder, trustme.CA()
        self.started = []
        self.token = f"real+{secrets.token_hex(12)}/token="
        """It has characters that a URL escapes."""

    async def start(self, name="localhost", *, private=False, tls=True, certificate=None):
        """A server at `localhost`, at an address of loopback, or under `example.org`, which only the daemon resolves.

        `certificate` takes the place of a right one.
        """
        context = None
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            (certificate or self.authority.issue_cert(name)).configure_cert(context)
        site = Site(name, self._folder / str(len(self.started)), self.token, context, private=private)
        self.started.append(site)
        return await self.enter_async_context(site)

    def introduce(self, daemon, *bound):
        """Let a daemon reach loopback and trust these servers. The token is `FORGE_TOKEN`, for the sites in `bound`."""
        roots = daemon.folder / "roots.pem"
        self.authority.cert_pem.write_to_path(roots)
        daemon.env |= {"SSL_CERT_FILE": str(roots), "FORGE_TOKEN": self.token}
        daemon.configure(web={"allow_networks": LOOPBACK}, sandbox={"secrets": ["FORGE_TOKEN"]})
        if any(site.name.endswith(".example.org") for site in self.started):
            daemon.run_first(_RESOLVE_EXAMPLES)
        if bound:
            daemon.configure(sandbox={"secret_hosts": {"FORGE_TOKEN": [site.host for site in bound]}})

    def shows_token(self, data):
        """Whether this text or these bytes hold the token: plain, escaped for a URL, or anywhere within base64."""
        forms = [self.token.encode(), quote(self.token).encode(), quote(self.token, safe="").encode()]
        for shift in range(3):  # The first and last groups also depend on what stands around the token.
            forms.append(base64.b64encode(b"x" * shift + self.token.encode())[4:-4])
        data = data.encode() if isinstance(data, str) else data
        return any(form in data for form in forms)
