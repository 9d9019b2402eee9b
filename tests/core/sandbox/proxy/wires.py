"""Puts both ends of a connection through the real proxy into a test's hands, to say every byte itself.

The command only connects to its proxy, and hands each connected socket to the test.
"""

import asyncio
import contextlib
import selectors
import socket
import ssl
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.standins.server import PATIENCE

SECRET, OPEN, OTHER = "secret.example.org", "open.example.org", "other.example.org"
"""The token's host, a host that the command may reach too, and one that it may not."""
PLACEHOLDER = b"sayso-FORGE_TOKEN-placeholder"

_COMMAND = """/usr/bin/python3 -I - <<'END'
import os, socket, urllib.parse
test = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
test.connect({path!r})
test.send(open(os.environ["SSL_CERT_FILE"], "rb").read())
proxy = urllib.parse.urlsplit(os.environ["https_proxy"])
while (word := test.recv(1000)) == b"connect":
    with socket.create_connection((proxy.hostname, proxy.port)) as client:
        socket.send_fds(test, [b"."], [client.fileno()])
print(word.decode())
END"""

_RESOLVER = """
import pathlib, socket, time
def resolve(name, port, *rest, real=socket.getaddrinfo, **options):
    text = name.decode() if isinstance(name, bytes) else name or ""
    if text.endswith(".slow.example.org"):
        with open({lookups!r}, "a") as lookups:
            print(text, file=lookups)
        while "Answer" not in pathlib.Path({lookups!r}).read_text():
            time.sleep(0.05)
    if text == "unknown.example.org":
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    addresses = {addresses!r}.get(text, ["127.0.0.1"]) if text.endswith(".example.org") else [name]
    port = {port} if port in (80, 443) and text.endswith("127.0.0.1") else port
    return [found for address in addresses for found in real(address, port, *rest, **options)]
socket.getaddrinfo = resolve
"""
_ADDRESSES = {"mapped.example.org": ["::ffff:127.0.0.1"], "second.example.org": ["127.0.0.9", "127.0.0.1"]}


class Wire:
    """One end of a connection. Every method blocks."""

    def __init__(self, connected):
        self.socket, self._read = connected, bytearray()
        connected.settimeout(PATIENCE)

    def send(self, *parts):
        self.socket.sendall(b"".join(part.encode() if isinstance(part, str) else part for part in parts))

    def until(self, end):
        while end not in self._read:
            self._more()
        return self.take(self._read.index(end) + len(end))

    def take(self, size):
        while len(self._read) < size:
            self._more()
        taken, self._read = bytes(self._read[:size]), self._read[size:]
        return taken

    def head(self):
        """The first line, and the headers by their names in lower case."""
        first, *lines = self.until(b"\r\n\r\n").decode("latin-1").split("\r\n")[:-2]
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        assert len(headers) == len(lines), lines
        return first, headers

    def chunks(self):
        """A chunked body, and its trailers."""
        body = b""
        while size := int(self.until(b"\r\n"), 16):
            body += self.take(size + 2)[:-2]
        return body, b"".join(iter(lambda: self.until(b"\r\n"), b"\r\n"))

    def answer(self):
        """The status and the body of an answer."""
        first, headers = self.head()
        body = self.chunks()[0] if "transfer-encoding" in headers else self.take(int(headers["content-length"]))
        return int(first.split()[1]), body

    def rest(self):
        """All that is still to come, and whether the end was clean."""
        try:
            while data := self.socket.recv(1 << 20):
                self._read += data
        except (ConnectionError, ssl.SSLError):
            return self.take(len(self._read)), False
        return self.take(len(self._read)), True

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
        self.socket.close()

    def _more(self):
        data = self.socket.recv(1 << 20)
        assert data, f"The connection ended after {bytes(self._read[-300:])}"
        self._read += data


class Wires(contextlib.ExitStack):
    """A server on loopback, which is every name below example.org to the daemon, on the ports 80 and 443 too."""

    def __init__(self, bench, sites):
        super().__init__()
        self._bench, self._sites, self.token = bench, sites, sites.token.encode()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory()))  # A socket's path must be short.
        self._door = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        self._door.bind(str(self._folder / "door"))
        self._door.listen()
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        for listening in (self._door, self._listener):
            listening.settimeout(PATIENCE)
        self.port = self._listener.getsockname()[1]
        self.enter_context(socket.socket()).bind(("127.0.0.9", self.port))  # It is ours, and refuses connections.
        self.lookups = self._folder / "lookups"
        """Lists the look-ups of names below slow.example.org, which last until "Answer" is added to it."""
        self.background = self.enter_context(ThreadPoolExecutor())
        self._opened = self.enter_context(contextlib.ExitStack())
        daemon = bench.daemon
        sites.introduce(daemon)
        daemon.run_first(_RESOLVER.format(port=self.port, addresses=_ADDRESSES, lookups=str(self.lookups)))
        bound = [SECRET, "*.tokens.example.org", f"127.0.0.1:{self.port}"]
        daemon.configure(sandbox={"read_only": [str(self._folder)], "secret_hosts": {"FORGE_TOKEN": bound}})

    async def during(self, *cases, hosts=(SECRET, OPEN), secrets=("FORGE_TOKEN",), prints="Done."):
        """Run each case with these wires, in one command, which then prints this. Gives the command's result."""
        call = asyncio.create_task(self._bench.shell(self._script, hosts=hosts, secrets=secrets, approve=True))
        try:
            with await asyncio.to_thread(self._meet_command):
                for case in cases:
                    await asyncio.to_thread(self._run, case)
                self._command.send(prints.encode())
                result = await call
        finally:
            call.cancel()
        assert not self._sites.shows_token(result + self._bench.daemon.log)
        return result

    async def start_process(self, hosts):
        """Have the command run in the background, from now on. Gives its id."""
        started = await self._bench.call("process", action="start", command=self._script, hosts=hosts, approve=True)
        self.enter_context(await asyncio.to_thread(self._meet_command))
        return started.split()[1]

    @property
    def _script(self):
        return _COMMAND.format(path=str(self._folder / "door"))

    def _meet_command(self):
        self._command, _ = self._door.accept()
        self._command.settimeout(PATIENCE)
        self.roots = self._command.recv(100_000).decode()
        return self._command

    def _run(self, case):
        try:
            case(self)
        except TimeoutError as error:  # asyncio would drop this one's traceback.
            raise AssertionError(f"Gave up waiting in {case.__name__}") from error
        self.close_all()

    def close_all(self):
        self._opened.close()
        while self.is_called:
            self._listener.accept()[0].close()

    @property
    def is_called(self):
        """Whether a connection to the server is waiting to be accepted."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            return bool(selector.select(0))

    def client(self):
        """A connection to the proxy."""
        self._command.send(b"connect")
        return self._wire(socket.socket(fileno=socket.recv_fds(self._command, 1, 1)[1][0]))

    def server(self):
        """The next connection that the proxy has made."""
        return self._wire(self._listener.accept()[0])

    def asking(self, target, client=None):
        """A client that has asked for a tunnel."""
        client = client or self.client()
        client.send(f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n")
        return client

    def tunnel(self, target):
        """Both ends of a tunnel."""
        client = self.asking(target)
        assert client.head()[0] == "HTTP/1.1 200 Connection established"
        return client, self.server()

    def encrypted(self, client, name=SECRET):
        """The client, in TLS with whoever answers it. It is as strict about certificates as Python 3.13."""
        context = ssl.create_default_context(cadata=self.roots)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return self._wire(context.wrap_socket(client.socket, server_hostname=name, suppress_ragged_eofs=False))

    def serving(self, server, name=SECRET):
        """The server, in TLS with a certificate for this name."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._sites.authority.issue_cert(name).configure_cert(context)
        return self._wire(context.wrap_socket(server.socket, server_side=True))

    def requesting(self, line="GET /", *headers, body=b"", version="1.1"):
        """Both ends, once a request has gone to the token's host. The server has yet to read it."""
        client, server = self.tunnel(f"{SECRET}:443")
        client = self.encrypted(client)
        client.send(request(line, SECRET, *headers, version=version), body)
        return client, self.serving(server)

    def answered(self, *parts, line="GET /", version="1.1"):
        """Both ends, once the token's host has sent these bytes in answer to a request."""
        client, server = self.requesting(line, version=version)
        server.head()
        server.send(*parts)
        return client, server

    def _wire(self, connected):
        return Wire(self._opened.enter_context(connected))


def request(line, host, *headers, version="1.1"):
    return message(f"{line} HTTP/{version}", *([f"Host: {host}"] if host else []), *headers)


def message(*lines):
    return b"".join((line.encode() if isinstance(line, str) else line) + b"\r\n" for line in (*lines, ""))


def response(body=b"", *headers, status="200 OK"):
    return message(f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers) + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


CHUNKED = message("HTTP/1.1 200 OK", "Transfer-Encoding: chunked")


def hello(name):
    """The first message of a real TLS client, in its record."""
    context, sent = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()
