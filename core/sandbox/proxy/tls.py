"""The proxy's two parts in TLS: reading which site a client asks for, and standing in for a secret's host."""

import os
import ssl
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta

import trustme
from anyio.abc import ByteStream

from .traffic import Refusal

HANDSHAKE = b"\x16"
"""The first byte of a TLS connection."""
MAX_HELLO = 65536
"""The most bytes of a client's first message. Real ones have under 2,000."""
_VALID = timedelta(days=365)
"""Some clients refuse a certificate that lasts much longer."""


class Authority:
    """A certificate authority that one command trusts. Its keys are only ever in the daemon's memory."""

    def __init__(self) -> None:
        self._authority = trustme.CA(organization_name="Sayso")
        self._contexts: dict[str, ssl.SSLContext] = {}

    @property
    def pem(self) -> bytes:
        return self._authority.cert_pem.bytes()

    def context(self, name: str) -> ssl.SSLContext:
        """For answering a client in this host's name."""
        if name not in self._contexts:
            now = datetime.now(UTC)
            issued = self._authority.issue_cert(name, not_before=now - timedelta(days=1), not_after=now + _VALID)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.set_alpn_protocols(["http/1.1"])
            with ExitStack() as stack:
                certificate = _piped(issued.cert_chain_pems[0].bytes(), stack)
                context.load_cert_chain(certificate, _piped(issued.private_key_pem.bytes(), stack))
            self._contexts[name] = context
        return self._contexts[name]


def _piped(data: bytes, stack: ExitStack) -> str:
    """A path that gives the data once. Python loads a key only from a path."""
    read, write = os.pipe()
    stack.callback(os.close, read)
    with os.fdopen(write, "wb") as pipe:
        pipe.write(data)
    return f"/dev/fd/{read}"


async def read_hello(client: ByteStream) -> tuple[bytes, str]:
    """The bytes of a client's first message, and the site that it names, if any. OpenSSL does the parsing."""
    names: list[str] = []

    def note(connection: object, name: str | None, context: object) -> int:
        names.append(name or "")
        return ssl.ALERT_DESCRIPTION_USER_CANCELLED

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = note
    incoming, hello = ssl.MemoryBIO(), b""
    reader = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    with suppress(ssl.SSLError):
        while len(hello) < MAX_HELLO:
            data = await client.receive()
            hello += data
            incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                reader.do_handshake()
    if not names:
        raise Refusal(400, "The proxy refused a connection that began like TLS, but is not TLS 1.2 or later.")
    return hello, names[0].lower().removesuffix(".")
