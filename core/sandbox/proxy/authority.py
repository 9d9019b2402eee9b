"""The certificates with which the proxy stands in for a secret's host."""

import os
import secrets
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ....config.hosts import Host

MAX_CERTIFICATES = 64
"""How many of the latest hosts' certificates a command's proxy keeps. Any other is made again."""
_VALID = timedelta(days=365)
"""Some clients refuse a certificate that lasts much longer."""
_PEM = serialization.Encoding.PEM


class Authority:
    """A certificate authority that one command trusts. Its keys are only ever in the daemon's memory."""

    def __init__(self) -> None:
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = _named(f"Sayso's proxy {secrets.token_hex(8)}")
        self.pem = self._signed(self._name, self._key, (x509.BasicConstraints(ca=True, path_length=0), True))
        self._contexts: dict[str, ssl.SSLContext] = {}

    def context(self, host: Host) -> ssl.SSLContext:
        """For answering a client in this host's name."""
        context = self._contexts.pop(host.name, None) or self._new_context(host)
        self._contexts[host.name] = context
        if len(self._contexts) > MAX_CERTIFICATES:
            del self._contexts[next(iter(self._contexts))]
        return context

    def _new_context(self, host: Host) -> ssl.SSLContext:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ip_address(host.name)) if host.is_address else x509.DNSName(host.name)
        certificate = self._signed(
            _named("A host behind Sayso's proxy"),  # A host's own name may be too long for this field.
            key,
            (x509.BasicConstraints(ca=False, path_length=None), True),
            (x509.SubjectAlternativeName([name]), False),
            (x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), False),
        )
        key_pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.options |= ssl.OP_NO_RENEGOTIATION
        context.num_tickets = 0  # They cost every handshake time, and few commands resume a session.
        context.set_alpn_protocols(["http/1.1"])
        with ExitStack() as stack:
            context.load_cert_chain(_piped(certificate, stack), _piped(key_pem, stack))
        return context

    def _signed(
        self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, *extensions: tuple[x509.ExtensionType, bool]
    ) -> bytes:
        """A certificate with these extensions, each critical or not, and with those that strict verifiers demand."""
        now, is_own = datetime.now(UTC), key is self._key
        builder = x509.CertificateBuilder(
            issuer_name=self._name,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
        )
        builder = builder.not_valid_before(now - timedelta(days=1)).not_valid_after(now + _VALID)
        usage = x509.KeyUsage(
            digital_signature=True,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            key_cert_sign=is_own,
            crl_sign=is_own,
            encipher_only=False,
            decipher_only=False,
        )
        for extension, is_critical in (
            *extensions,
            (usage, True),
            (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
            (x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False),
        ):
            builder = builder.add_extension(extension, is_critical)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _named(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _piped(data: bytes, stack: ExitStack) -> str:
    """A path that gives the data once. Python loads a key only from a path."""
    read, write = os.pipe()
    stack.callback(os.close, read)
    with os.fdopen(write, "wb") as pipe:
        pipe.write(data)
    return f"/dev/fd/{read}"
