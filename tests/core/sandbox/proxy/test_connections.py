"""Where the proxy lets a connection go, and that what goes through it arrives as it was sent."""

import contextlib
import socket

import pytest

from sayso.core.web.addresses import reachable
from tests.core.sandbox.proxy.wires import CHUNKED, OPEN, OTHER, SECRET, chunk, hello, message, request, response

_BIG = 20_000_000
"""More bytes than the sockets on the way can hold."""


def _refused(wires, target):
    status, words = wires.asking(target).answer()
    assert not wires.is_called
    return status, words.decode()


def only_the_named_hosts_and_ports_are_reached(wires):
    for target in (f"{OPEN}:443", f"{OPEN}:80", "OPEN.Example.org.:443", "a.b.wild.example.org:443"):
        wires.tunnel(target)
    for target in (f"{OTHER}:443", f"{OPEN}:8443", f"a.{OPEN}:443", "wild.example.org:443", "xwild.example.org:443"):
        assert _refused(wires, target)[0] == 403
    assert _refused(wires, f"127.0.0.1:{wires.port}")[0] == 403
    for target in (OPEN, f"{OPEN}:0", "*.wild.example.org:443", f"{OPEN}@{OTHER}:443", "0x7f.1:443", "2130706433:443"):
        assert _refused(wires, target)[0] == 400


def a_host_that_cannot_be_reached_is_explained(wires):
    assert _refused(wires, "unknown.example.org:443")[1].startswith("Can't find unknown.example.org")
    wires.tunnel(f"second.example.org:{wires.port}")  # Its first address refuses.


def a_tunnel_takes_only_tls_for_its_own_site(wires):
    right = hello(OPEN)
    in_two_records = b"".join(right[:3] + len(part).to_bytes(2) + part for part in (right[5:7], right[7:]))
    for first in (right, in_two_records, right + b"early data"):
        client, server = wires.tunnel(f"{OPEN}:443")
        client.send(first)
        assert server.take(len(first)) == first
    not_ascii = right.replace(b"open.", b"\xffpen.")
    for port in (443, wires.port):
        for first in (hello(OTHER), hello(None), not_ascii, b"\x16\3\1\0\0"):
            client, server = wires.tunnel(f"{OPEN}:{port}")
            client.send(first)
            assert (client.rest(), server.rest()[0]) == ((b"", False), b"")


def a_request_must_name_the_site_too(wires):
    for line, host in (("GET /", OTHER), ("GET /", f"{OPEN}:81"), (f"GET http://{OTHER}/", OPEN), ("CONNECT /", OPEN)):
        client, server = wires.tunnel(f"{OPEN}:80")
        client.send(request(line, host))
        assert (client.answer()[0], server.rest()[0]) == (421, b"")
    client, server = wires.answered(response(b"first"))
    assert client.answer() == (200, b"first")
    client.send(request("GET /", OPEN))
    assert (client.answer()[0], server.rest()[0]) == (421, b"")


def plain_http_goes_by_its_url(wires):
    client = wires.client()
    headers = ("Connection: X-Hop, Content-Length", "X-Hop: 1", "Proxy-Authorization: Basic YTpi", "Content-Length: 2")
    client.send(request(f"POST http://me@{OPEN}?a=b", OTHER, *headers), "hi", request(f"GET http://{OPEN}/", OPEN))
    server = wires.server()
    assert server.head() == ("POST /?a=b HTTP/1.1", {"host": OPEN, "content-length": "2", "connection": "close"})
    server.send(response(b"ok", "Connection: X-Hop", "X-Hop: 1"))
    assert client.head() == ("HTTP/1.1 200 OK", {"content-length": "2", "connection": "close"})
    assert (client.rest(), server.rest()) == ((b"ok", True), (b"hi", True))


def a_request_has_one_length(wires):
    _, server = wires.requesting("POST /", "Content-Length: 1", "Transfer-Encoding: chunked", body=chunk(b"abc"))
    assert "content-length" not in server.head()[1]


def what_is_not_http_is_refused(wires):
    too_long = request(f"GET http://{OPEN}/", OPEN, "A: " + "a" * 200_000)
    with_body = request(f"CONNECT {OPEN}:443", OPEN, "Content-Length: 1") + b"a"
    for sent in (b"SSH-2.0-Test\r\n\r\n", request("GET /", OPEN), request("GET ftp://a/", "a"), too_long, with_body):
        client = wires.client()
        client.send(sent)
        assert client.answer()[0] == 400
    assert not wires.is_called


def in_a_tunnel_either_side_may_speak_first_and_finish_first(wires):
    for order in (iter, reversed):
        first, second = order(wires.tunnel(f"{OPEN}:{wires.port}"))
        first.send("220 Ready")
        first.socket.shutdown(socket.SHUT_WR)
        assert second.rest() == (b"220 Ready", True)
        second.send("Goodbye")
        second.socket.close()
        assert first.rest() == (b"Goodbye", True)


def a_tunnel_passes_on_that_its_host_has_gone(wires):
    client, server = wires.tunnel(f"{OPEN}:{wires.port}")
    server.send("A part")
    server.reset()
    assert client.rest() == (b"A part", False)
    client, server = wires.tunnel(f"{OPEN}:{wires.port}")
    server.socket.close()
    with pytest.raises(ConnectionError):
        client.send(bytes(10 * _BIG))


def a_connection_is_kept_until_the_host_closes_it(wires):
    client, server = wires.answered(response(b"0"))
    assert client.answer() == (200, b"0")
    client.send(request("GET /1", SECRET), request("GET /2", SECRET))
    for number in (b"1", b"2"):
        assert server.head()[0] == f"GET /{number.decode()} HTTP/1.1"
        server.send(response(number))
        assert client.answer() == (200, number)
    server.socket.close()
    assert client.rest() == (b"", True)


def some_answers_have_no_body(wires):
    client, server = wires.answered(response())
    client.answer()
    for method, status in (("HEAD", "200 OK"), ("GET", "204 No Content"), ("GET", "304 Not Modified")):
        client.send(request(f"{method} /", SECRET))
        server.head()
        server.send(message(f"HTTP/1.1 {status}", "Content-Length: 7", "Content-Encoding: br"))
        assert client.head() == (f"HTTP/1.1 {status}", {"content-length": "7", "content-encoding": "br"})


def either_side_may_speak_http_1_0(wires):
    client, server = wires.tunnel(f"{SECRET}:443")
    client = wires.encrypted(client)
    client.send(request("GET /", None, version="1.0"))
    server = wires.serving(server)
    assert server.head()[1]["host"] == SECRET
    server.send(message("HTTP/1.1 103 Early Hints"), CHUNKED, chunk(b"whole"), b"0\r\nSum: 1\r\n\r\n")
    assert (client.head(), client.rest()) == (("HTTP/1.1 200 OK", {"connection": "close"}), (b"whole", True))
    client, server = wires.answered(message("HTTP/1.0 200 OK"), "whole")
    with contextlib.suppress(OSError):
        server.socket.unwrap()
    assert (client.head()[1]["connection"], client.chunks()[0]) == ("close", b"whole")


def a_cut_answer_does_not_look_whole(wires):
    starts = (CHUNKED + chunk(b"part\n"), response(b"part\nrest")[:-4], message("HTTP/1.1 200 OK") + b"part\n")
    for version in ("1.1", "1.0"):
        for start in starts:
            client, server = wires.answered(start, version=version)
            client.until(b"part\n")
            server.socket.close()  # It is a clean end for TCP, but not for TLS.
            assert client.rest() in ((b"\r\n", False), (b"", False))
    client = wires.client()
    client.send(request(f"GET http://{OPEN}/", None, version="1.0"))
    server = wires.server()
    server.send(starts[2])
    client.until(b"part\n")
    server.reset()
    assert client.rest() == (b"", False)


def a_client_may_wait_for_100_continue(wires):
    client, server = wires.requesting("PUT /", "Expect: 100-continue", "Transfer-Encoding: chunked")
    assert server.head()[1]["expect"] == "100-continue"
    server.send(message("HTTP/1.1 100 Continue"))
    assert client.head()[0] == "HTTP/1.1 100 Continue"
    client.send(chunk(b"file"), "0\r\nSum: 1\r\n\r\n")
    assert server.chunks() == (b"file", b"Sum: 1\r\n")
    client, server = wires.requesting("PUT /", "Expect: 100-continue", "Content-Length: 4")
    server.send(response(status="401 Unauthorized"))
    assert (client.head()[1]["connection"], client.rest()) == ("close", (b"", True))


def a_refused_upload_gets_its_answer(wires):
    """The client reads nothing until it has sent all, as Python's own does."""
    for _ in range(3):
        client, server = wires.requesting("PUT /", f"Content-Length: {_BIG}")
        sending = wires.background.submit(client.send, bytes(_BIG))
        server.take(100_000)
        server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server.send(response(b"Too large", status="413 Content Too Large"))
        server.reset()
        sending.result()
        assert client.answer() == (413, b"Too large")


def both_bodies_may_flow_at_once(wires):
    """Each end sends a piece only when it has read the other's."""
    piece, count = bytes(range(256)) * 400 + b"\n", 30
    client, server = wires.requesting("POST /", f"Content-Length: {count * len(piece)}", body=piece)
    server.head()
    server.send(message("HTTP/1.1 200 OK", f"Content-Length: {count * len(piece)}"))
    client.head()
    for number in range(1, count + 1):
        assert server.take(len(piece)) == piece
        server.send(piece)
        if number < count:
            client.send(piece)
        assert client.take(len(piece)) == piece


def events_arrive_one_by_one_until_the_client_leaves(wires):
    client, server = wires.answered(CHUNKED)
    client.head()
    for event in (b"data: real\n\n", b'{"line": "r"}\n', b'{"no line end": 1}'):
        server.send(chunk(event))
        client.until(event)
    client.socket.close()
    assert server.rest()[0] == b""


def a_websocket_needs_a_tunnel(wires):
    _, server = wires.requesting("GET /", "Connection: Upgrade", "Upgrade: websocket")
    assert not {"connection", "upgrade"} & set(server.head()[1])
    client, _ = wires.answered(message("HTTP/1.1 101 Switching Protocols", "Upgrade: websocket"), wires.token)
    assert client.answer()[0] == 502


async def test_connections_through_the_proxy(daemon, wires):
    await daemon.start()
    others = [f"{OPEN}:{wires.port}", f"second.example.org:{wires.port}", "unknown.example.org", "*.wild.example.org"]
    result = await wires.during(
        only_the_named_hosts_and_ports_are_reached,
        a_host_that_cannot_be_reached_is_explained,
        a_tunnel_takes_only_tls_for_its_own_site,
        a_request_must_name_the_site_too,
        plain_http_goes_by_its_url,
        a_request_has_one_length,
        in_a_tunnel_either_side_may_speak_first_and_finish_first,
        a_tunnel_passes_on_that_its_host_has_gone,
        hosts=[SECRET, OPEN, *others],
    )
    assert f'add "{OTHER}" to hosts' in result and f'add "{OPEN}:8443" to hosts' in result
    result = await wires.during(
        what_is_not_http_is_refused,
        a_connection_is_kept_until_the_host_closes_it,
        some_answers_have_no_body,
        either_side_may_speak_http_1_0,
        a_cut_answer_does_not_look_whole,
        a_client_may_wait_for_100_continue,
        a_refused_upload_gets_its_answer,
        both_bodies_may_flow_at_once,
        events_arrive_one_by_one_until_the_client_leaves,
        a_websocket_needs_a_tunnel,
    )
    assert f"{SECRET}:443 broke off its answer" in result and "passes no WebSocket" in result


async def test_an_approved_host_with_a_private_address_is_refused(daemon, wires):
    await daemon.start(web={"allow_networks": None})
    names = (OPEN, "mapped.example.org", "localhost", "127.0.0.1", "[::ffff:127.0.0.1]")
    hosts = [f"{name}:{wires.port}" for name in names]

    def each_is_refused(wires):
        for host in hosts:
            assert _refused(wires, host)[0] == 403
            client = wires.client()
            client.send(request(f"GET http://{host}/", host))
            assert client.answer()[0] == 403 and not wires.is_called

    result = await wires.during(each_is_refused, hosts=hosts, secrets=[])
    assert result.count("web.allow_networks doesn't list it") == len(hosts)


def test_the_verdict_on_addresses_that_no_test_may_dial():
    private = "10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 169.254.1.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1%lo fd00::1"
    carried = "::ffff:10.0.0.1 ::ffff:169.254.1.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1"
    assert not [address for address in f"{private} {carried}".split() if reachable(address)]
    assert all(map(reachable, ("11.0.0.1", "::ffff:11.0.0.1", "2600::1")))
