"""A company's proxy on loopback, which speaks HTTP or SOCKS 5, and the name server of a machine that is behind one."""

import asyncio
import base64
import contextlib
from urllib.parse import quote, urlsplit

import h11

USER, PASSWORD = "build@example.org", "w1nter/sea#7"

_NAME_SERVER = """
import ipaddress, socket
def getaddrinfo(name, *more, real=socket.getaddrinfo, names={"localhost": "127.0.0.1", **NAMES}, **options):
    name = name.decode() if isinstance(name, bytes) else name
    try:
        ipaddress.ip_address(names.get(name, name))
    except ValueError:
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known") from None
    return real(names.get(name, name), *more, **options)
socket.getaddrinfo = getaddrinfo
"""


def know_only(daemon, names):
    """The daemon finds these names at these addresses, and no others. It asks no real name server."""
    daemon.run_first(_NAME_SERVER.replace("NAMES", repr(names)))


class UpstreamProxy:
    """It demands credentials, refuses a tunnel to port 80, and reaches only what `routes` names.

    Like real ones, it answers CONNECT in pieces, and quotes the request in its error pages.
    """

    def __init__(self, scheme="http", context=None):
        self.scheme, self.port, self._context = scheme, 0, context
        self.routes = {}
        """For each `name:port`, the port of loopback at which that server really is."""
        self.greetings = set()
        """The servers that speak first. Their first bytes come along with the end of the answer to CONNECT."""
        self.asked = []
        """The method and target of each request."""
        self.carried = b""
        """All that was sent to servers."""
        self.password = PASSWORD
        self._serving = set()

    @property
    def url(self):
        return f"{self.scheme}://{quote(USER, safe='')}:{quote(PASSWORD, safe='')}@127.0.0.1:{self.port}"

    @staticmethod
    def shows_password(text):
        basic = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        return any(form in text for form in (PASSWORD, quote(PASSWORD, safe=""), basic[:24]))

    async def __aenter__(self):
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", 0, ssl=self._context)
        self.port = self._listener.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self.stop_listening()
        for task in self._serving:
            task.cancel()
        await asyncio.gather(*self._serving, return_exceptions=True)

    def stop_listening(self):
        self._listener.close()

    async def _serve(self, reader, writer):
        self._serving.add(asyncio.current_task())
        ended = (OSError, asyncio.IncompleteReadError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            await (self._socks if self.scheme.startswith("socks") else self._http)(reader, writer)

    async def _http(self, reader, writer):
        head, parser = await reader.readuntil(b"\r\n\r\n"), h11.Connection(h11.SERVER)
        parser.receive_data(head)
        request = parser.next_event()
        method, target = request.method.decode(), request.target.decode()
        self.asked.append(f"{method} {target}")
        given = [value for name, value in request.headers if name == b"proxy-authorization"]
        if given != [b"Basic " + base64.b64encode(f"{USER}:{self.password}".encode())]:
            return _refuse(writer, 407, head)
        if method == "CONNECT":
            if target.endswith(":80") or target not in self.routes:
                return _refuse(writer, 403, head)
            async with self._server(target) as server:
                writer.write(b"HTTP/1.0 200 Connection established\r\n")
                greeting = await server[0].readline() if target in self.greetings else await asyncio.sleep(0.01, b"")
                writer.write(b"Proxy-Agent: stand-in\r\n\r\n" + greeting)
                return await self._join((reader, writer), server)
        url = urlsplit(target)
        if url.scheme != "http":
            return _refuse(writer, 400, head)
        if (name := f"{url.hostname}:{url.port or 80}") not in self.routes:
            return _refuse(writer, 503, head)
        kept = [(key, value) for key, value in request.headers if key not in (b"proxy-authorization", b"connection")]
        path = target.removeprefix(f"http://{url.netloc}")
        passed = h11.Request(method=method, target=path, headers=[*kept, ("Connection", "close")])
        async with self._server(name) as server:
            server[1].write(h11.Connection(h11.CLIENT).send(passed))
            await self._join((reader, writer), server)

    async def _socks(self, reader, writer):
        async def counted():
            return await reader.readexactly((await reader.readexactly(1))[0])

        if await reader.readexactly(1) != b"\5" or 2 not in await counted():
            return writer.write(b"\5\xff")
        writer.write(b"\5\2")
        if (await reader.readexactly(1), await counted(), await counted()) != (
            b"\1",
            USER.encode(),
            self.password.encode(),
        ):
            return writer.write(b"\1\1")
        writer.write(b"\1\0")
        if await reader.readexactly(4) != b"\5\1\0\3":  # CONNECT, to a name.
            return writer.write(b"\5\x08\0\1" + bytes(6))
        target = f"{(await counted()).decode()}:{int.from_bytes(await reader.readexactly(2))}"
        self.asked.append(f"SOCKS {target}")
        if target not in self.routes:
            return writer.write(b"\5\2\0\1" + bytes(6))
        async with self._server(target) as server:
            writer.write(b"\5\0\0\1" + bytes(6))
            await self._join((reader, writer), server)

    @contextlib.asynccontextmanager
    async def _server(self, target):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.routes[target])
        with contextlib.closing(writer):
            yield reader, writer

    async def _join(self, client, server):
        async def send():
            with contextlib.closing(server[1]), contextlib.suppress(OSError):
                while data := await client[0].read(65536):
                    self.carried += data
                    server[1].write(data)

        sending = asyncio.create_task(send())
        try:
            while data := await server[0].read(65536):
                client[1].write(data)
                await client[1].drain()
        finally:
            sending.cancel()


def _refuse(writer, status, head):
    page = b"The proxy could not handle this request:\n" + head + quote(head).encode() + b"\n"
    writer.write(b"HTTP/1.1 %d No\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (status, len(page), page))
