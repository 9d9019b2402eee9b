"""The clients that a `Network` makes, as a plug-in would use them, against real proxies."""

import asyncio
import contextlib
import subprocess

import aiohttp
import httpx
import httpx2
import pytest
from aiohttp import web

from sayso import Network
from tests.standins.abroad import PASSWORD
from tests.standins.server import Server


class Site(Server):
    def __init__(self):
        super().__init__()
        self.headers = []
        self.app.router.add_get("/", self._hello)
        self.app.router.add_get("/moved", self._moved)
        self.app.router.add_get("/socket", self._socket)
        self.app.router.add_post("/hang-up", self._hang_up)

    async def _hello(self, request):
        self.headers.append(request.headers)
        return web.Response(text="Hello")

    async def _moved(self, request):
        raise web.HTTPFound(request.query["to"])

    async def _socket(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str("Hello")
        await socket.close()
        return socket

    async def _hang_up(self, request):
        request.transport.abort()
        return web.Response()


async def by_aiohttp(network, url):
    async with network.aiohttp_session() as session, session.get(url) as response:
        return await response.text()


async def by_httpx(network, url):
    async with network.httpx_client(follow_redirects=True) as client:
        return (await client.get(url, timeout=60)).text


async def in_a_thread(network, url):
    with network.blocking_httpx2_client(follow_redirects=True) as client:
        return (await asyncio.to_thread(client.get, url, timeout=60)).text


NOT_SENT = {by_aiohttp: aiohttp.ClientConnectorError, by_httpx: httpx.ConnectError, in_a_thread: httpx2.ProxyError}


async def each_fails(env, url, *words):
    for get, not_sent in NOT_SENT.items():
        with pytest.raises(not_sent) as raised:
            await get(Network(env), f"{url}/?key=hunter2")
        said = f"{raised.value} {raised.value!r}"
        assert all(word in str(raised.value) for word in words), (get.__name__, said)
        assert PASSWORD not in said and "hunter2" not in said


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_each_request_goes_its_own_way_and_the_password_stays_with_the_proxy(abroad, scheme):
    proxy, site = await abroad.proxy(scheme), await abroad.serve(Site, "site.example.org")
    network = Network({"ALL_PROXY": proxy.url, "SSL_CERT_FILE": str(abroad.roots)})
    plain, near = f"site.example.org:{site.port}", f"http://127.0.0.1:{site.port}"
    for get in NOT_SENT:
        assert await get(network, f"{near}/moved?to={site.url}") == "Hello"
        assert await get(network, f"http://{plain}/moved?to={near}") == "Hello"
        assert await get(network, f"http://{plain}/moved?to={site.url}") == "Hello"
    async with network.aiohttp_session() as session:
        for origin in (f"ws://{plain}", f"wss://{site.front.host}"):
            async with session.ws_connect(f"{origin}/socket") as socket:
                assert await socket.receive_str() == "Hello"
    assert proxy.asked == {plain, site.front.host}
    assert not any("Proxy-Authorization" in headers for headers in site.headers)


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_a_failure_on_the_way_is_not_sent_and_names_its_cause(abroad, scheme):
    proxy, site = await abroad.proxy(scheme), await abroad.serve(Site, "site.example.org")
    impostor = await abroad.publish("impostor.example.org", site.port, trusted=False)
    env, named = {"ALL_PROXY": proxy.url, "SSL_CERT_FILE": str(abroad.roots)}, f"127.0.0.1:{proxy.port} (ALL_PROXY)"
    await each_fails(env, impostor.url, impostor.host, "SSL_CERT_FILE")
    await each_fails(env, "https://unknown.example.org", named, "refused")
    with pytest.raises(httpx.ConnectError, match=r"If chat\.lan is on your own network, add it to NO_PROXY"):
        await by_httpx(Network(env), "https://chat.lan")
    await each_fails(env | {"ALL_PROXY": proxy.url.replace(PASSWORD, f"{PASSWORD}x")}, site.url, named, "refused")
    if scheme == "https":
        await each_fails({"ALL_PROXY": proxy.url}, site.url, named, "SSL_CERT_FILE")
    else:
        await proxy.stop()
        await each_fails(env, site.url, named, "can't be reached: Connection refused")
    assert not site.headers


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
async def test_a_server_that_is_no_such_proxy_is_named(scheme):
    async def babble(reader, writer):
        with contextlib.closing(writer):
            await reader.read(1000)
            writer.write(f"SSH-2.0-{PASSWORD}\r\n\r\n".encode())

    async with await asyncio.start_server(babble, "127.0.0.1", 0) as server:
        host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        await each_fails(
            {"ALL_PROXY": f"{scheme}://me:{PASSWORD}@{host}"}, "https://example.org", f"{host} (ALL_PROXY)"
        )


async def test_a_proxys_demand_for_a_password_is_not_the_servers_answer(abroad):
    proxy = await abroad.proxy("http")
    for get in (by_aiohttp, by_httpx):
        with pytest.raises(NOT_SENT[get], match=r"\(HTTP_PROXY\) wants a user name and password"):
            await get(Network({"HTTP_PROXY": f"127.0.0.1:{proxy.port}"}), "http://site.example.org")


async def test_the_roots_are_those_of_the_file_or_the_folder(abroad, tmp_path):
    site = await abroad.serve(Site, "localhost")
    subprocess.run(["openssl", "rehash", abroad.roots.parent], check=True, capture_output=True)
    for get in NOT_SENT:
        assert await get(Network({"SSL_CERT_FILE": str(abroad.roots)}), site.url) == "Hello"
        assert await get(Network({"SSL_CERT_DIR": f"{tmp_path}:{abroad.roots.parent}"}), site.url) == "Hello"
        assert await get(Network({"SSL_CERT_FILE": str(abroad.roots), "SSL_CERT_DIR": "/none"}), site.url) == "Hello"
    (tmp_path / "words").write_text("No certificate")
    await each_fails({}, site.url, site.front.host, "SSL_CERT_FILE")
    await each_fails({"SSL_CERT_FILE": str(tmp_path / "none")}, site.url, "(SSL_CERT_FILE) can't be read")
    await each_fails({"SSL_CERT_FILE": str(tmp_path / "words")}, site.url, "(SSL_CERT_FILE) are not in the PEM format")
    await each_fails({"SSL_CERT_DIR": str(tmp_path / "none")}, site.url, "SSL_CERT_DIR", "not a folder")


async def test_a_connection_that_breaks_after_the_request_is_not_called_unsent():
    async with Site() as site, Network({}).httpx_client() as client:
        with pytest.raises(httpx.ReadError):
            await client.post(f"{site.url}/hang-up", timeout=60)
