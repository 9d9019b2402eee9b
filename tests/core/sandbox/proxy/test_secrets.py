"""That a bound secret goes to its hosts alone, that nothing brings it back, and that the model learns why not."""

import base64
import gzip
import json
import re
import ssl
import zlib
from urllib.parse import quote

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store

from tests.core.sandbox.proxy.wires import (
    CHUNKED,
    OPEN,
    PLACEHOLDER,
    SECRET,
    chunk,
    message,
    request,
    response,
)

_BEARER = b"Authorization: Bearer " + PLACEHOLDER
_DENIED = response(status="401 Unauthorized")
_LONG_NAME = f"{'a' * 63}.{'b' * 63}.{'c' * 63}.{'d' * 42}.tokens.example.org"


def the_value_goes_into_headers_and_basic_credentials(wires):
    for credentials in (b"me:%s", b"%s:", b"%s:x-oauth-basic"):
        basic = b"Authorization: Basic " + base64.b64encode(credentials % PLACEHOLDER)
        _, server = wires.requesting("GET /", basic, b"Private-Token: " + PLACEHOLDER, "Other: Basic YQ")
        _, headers = server.head()
        assert base64.b64decode(headers["authorization"].removeprefix("Basic ")) == credentials % wires.token
        assert (headers["private-token"].encode(), headers["other"]) == (wires.token, "Basic YQ")


def a_masked_login_that_the_host_handed_back_works_there_and_nowhere_else(wires):
    client, server = wires.requesting("POST /lfs", b"Authorization: Basic " + base64.b64encode(b"me:" + PLACEHOLDER))
    real = server.head()[1]["authorization"]
    server.send(response(real.encode()))
    masked = client.answer()[1].decode()
    assert masked != real
    _, server = wires.requesting("PUT /lfs/object", f"Authorization: {masked}")
    assert server.head()[1]["authorization"] == real

    sibling = "other.tokens.example.org"
    client, server = wires.tunnel(f"{sibling}:443")
    wires.encrypted(client, sibling).send(request("PUT /lfs/object", sibling, f"Authorization: {masked}"))
    assert wires.serving(server, sibling).head()[1]["authorization"] == masked


def it_is_masked_in_every_part_of_an_answer(wires):
    token, stars = wires.token, b"*" * len(wires.token)
    early = message(b"HTTP/1.1 103 " + token, b"Link: " + token)
    head = message(b"HTTP/1.1 302 " + token, b"Location: /?" + token, "Transfer-Encoding: chunked")
    one_by_one = b"".join(chunk(bytes([byte])) for byte in b"<" + token + b">" + token)
    client, _ = wires.answered(early, head, one_by_one, b"0\r\nSeen: " + token + b"\r\n\r\n")
    assert client.until(b"\r\n\r\n") == early.replace(token, stars)
    assert client.until(b"\r\n\r\n") == head.replace(token, stars)
    assert client.chunks() == (b"<" + stars + b">" + stars, b"Seen: " + stars + b"\r\n")


def it_is_masked_however_it_is_escaped(wires):
    token = wires.token.decode()
    escaped = [
        quote(token),
        quote(token, safe=""),
        quote(token, safe="").lower(),
        quote(quote(token, safe="")),
        json.dumps(token)[1:-1].replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d"),
        token.replace("/", "&#x2F;").replace("+", "&#43;"),
        token.upper(),
    ]
    client, _ = wires.answered(response(" ".join(escaped).encode()))
    assert client.answer()[1].decode() == " ".join("*" * len(form) for form in escaped)
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for before in (b"", b"a", b"me:", b"user:"):
            client, _ = wires.answered(response(encode(before + wires.token + b"\n")))
            assert re.fullmatch(rb"[^*]{0,7}\*{%d,}[^*]{0,5}" % (len(token) * 4 // 3 - 1), client.answer()[1])


def what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one(wires):
    for guess in (wires.token[:10], b"wrongguess"):
        client, _ = wires.answered(CHUNKED, chunk(b"guess: " + guess))
        client.head()
        assert client.until(b" \r\n") == chunk(b"guess: ")


def a_broken_answer_is_not_quoted(wires):
    for broken in (message(wires.token), message("HTTP/1.1 200 OK", wires.token)):
        status, words = wires.answered(broken)[0].answer()
        assert status == 502 and wires.token not in words


def the_host_is_asked_for_whole_and_plain_answers(wires):
    client, server = wires.requesting("GET /", "Accept-Encoding: br", "Range: bytes=0-3", "If-Range: a", "TE: gzip")
    assert server.head()[1] == {"host": SECRET, "accept-encoding": "identity"}
    server.send(response(b"whole", "Accept-Ranges: bytes"))
    assert client.head()[1] == {"content-length": "5"}
    assert wires.requesting("GET /", "Range: items=0-24")[1].head()[1]["range"] == "items=0-24"


def a_file_that_was_stored_compressed_arrives_unchanged_unless_it_holds_the_secret(wires):
    text = b"a line\n" * 100_000 + b"the end"
    for encoding, stored in (("gzip", gzip.compress(text) * 2), ("deflate", zlib.compress(text)), ("utf-8", text)):
        assert wires.answered(response(stored, f"Content-Encoding: {encoding}"))[0].answer() == (200, stored)
    leaking = gzip.compress(b"The token is " + wires.token)
    head = message("HTTP/1.1 200 OK", "Content-Encoding: gzip", f"Content-Length: {len(leaking)}")
    client, server = wires.answered(head)
    for byte in leaking[:-8]:
        server.send(bytes([byte]))
    client.head()
    arrived, is_clean = client.rest()
    assert b"The token is ".startswith(zlib.decompressobj(31).decompress(arrived)) and not is_clean
    for encoding in ("br", "gzip, gzip"):
        assert wires.answered(response(b"?", f"Content-Encoding: {encoding}"))[0].answer()[0] == 502


def after_a_redirect_another_host_gets_the_placeholder(wires):
    client, _ = wires.answered(response(b"", f"Location: https://{OPEN}/", status="302 Found"))
    assert client.head()[1]["location"] == f"https://{OPEN}/" and not wires.is_called
    client, server = wires.tunnel(f"{OPEN}:443")
    serving = wires.background.submit(wires.serving, server, OPEN)
    wires.encrypted(client, OPEN).send(request("GET /", OPEN, _BEARER))
    assert serving.result().head()[1]["authorization"].encode() == b"Bearer " + PLACEHOLDER


def a_server_with_the_wrong_certificate_gets_nothing(wires):
    client, server = wires.tunnel(f"{SECRET}:443")
    client = wires.encrypted(client)
    client.send(request("GET /", SECRET, _BEARER))
    with pytest.raises((ssl.SSLError, ConnectionError)):
        wires.serving(server, OPEN)
    assert client.answer()[0] == 502


def a_program_may_refuse_the_certificate(wires):
    client, server = wires.tunnel(f"{SECRET}:443")
    with pytest.raises(ssl.SSLCertVerificationError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(client.socket, server_hostname=SECRET)
    server.rest()  # The proxy hangs up on the host too.


def a_url_a_body_and_plain_http_keep_the_placeholder(wires):
    client, server = wires.requesting(f"POST /?{PLACEHOLDER.decode()}", "Content-Length: 29", body=PLACEHOLDER)
    assert PLACEHOLDER.decode() in server.head()[0] and server.take(29) == PLACEHOLDER
    server.send(_DENIED)
    assert client.answer()[0] == 401
    client = wires.client()
    client.send(request(f"GET http://{SECRET}/", SECRET, _BEARER))
    server = wires.server()
    assert server.head()[1]["authorization"].encode() == b"Bearer " + PLACEHOLDER
    server.send(_DENIED)
    assert client.answer()[0] == 401


def strict_verifiers_accept_the_certificates(wires):
    for name in (_LONG_NAME, "r3---sn-a.tokens.example.org", "under_score.tokens.example.org", "127.0.0.1"):
        client, _ = wires.tunnel(f"{name}:{wires.port if name == '127.0.0.1' else 443}")
        if "_" in name:  # OpenSSL takes it, but the web's rules don't.
            wires.encrypted(client, name)
            continue
        shown = x509.load_der_x509_certificate(wires.encrypted(client, name).socket.getpeercert(binary_form=True))
        (subject,) = shown.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        roots = Store(x509.load_pem_x509_certificates(wires.roots.encode()))
        PolicyBuilder().store(roots).build_server_verifier(subject).verify(shown, [])


async def test_a_secret_goes_to_its_hosts_and_never_comes_back(daemon, wires, sites):
    await daemon.start()
    result = await wires.during(
        the_value_goes_into_headers_and_basic_credentials,
        it_is_masked_in_every_part_of_an_answer,
        it_is_masked_however_it_is_escaped,
        what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one,
        a_broken_answer_is_not_quoted,
        the_host_is_asked_for_whole_and_plain_answers,
        a_file_that_was_stored_compressed_arrives_unchanged_unless_it_holds_the_secret,
    )
    for words in ("has asterisks in its place", "not for a range of bytes", "compressed answer", "can't check"):
        assert words in result
    assert "placeholder" not in result
    result = await wires.during(
        after_a_redirect_another_host_gets_the_placeholder,
        a_server_with_the_wrong_certificate_gets_nothing,
        a_program_may_refuse_the_certificate,
        a_url_a_body_and_plain_http_keep_the_placeholder,
        a_masked_login_that_the_host_handed_back_works_there_and_nowhere_else,
        strict_verifiers_accept_the_certificates,
        hosts=[SECRET, OPEN, "*.tokens.example.org", f"127.0.0.1:{wires.port}"],
        prints="The server said 401.",
    )
    assert f"FORGE_TOKEN works only at {SECRET}" in result
    for words in ("doesn't trust the certificate", "$SSL_CERT_FILE", "not into a URL or a body", "was plain HTTP"):
        assert words in result
    stored = b"".join(path.read_bytes() for path in daemon.folder.rglob("*") if path.is_file())
    assert not sites.shows_token(stored) and b"PRIVATE KEY" not in stored
