"""The certificate authorities that Sayso trusts."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import certifi

from .failures import NetworkError

MAX_FILE = 10_000_000
"""The most bytes in a file of roots. That of a system has about 200,000."""


class BadRoots(NetworkError, OSError):
    """`SSL_CERT_FILE` or `SSL_CERT_DIR` names something that can't be used."""


@dataclass
class Trust:
    """The roots in a file and in a folder, as in OpenSSL: `SSL_CERT_FILE` and `SSL_CERT_DIR`, or else the system's.

    The first use of `pem` and of `context` blocks, and either may raise `BadRoots`.
    """

    env: Mapping[str, str] = field(repr=False)

    @property
    def is_custom(self) -> bool:
        """Whether a program would trust other roots, unless it is told of these."""
        return bool(self.env.get("SSL_CERT_FILE"))

    @property
    def file(self) -> Path:
        """On a system that keeps no such file, it is certifi's."""
        if self.is_custom:
            return Path(self.env["SSL_CERT_FILE"]).expanduser().absolute()
        system = Path(ssl.get_default_verify_paths().openssl_cafile)
        return system if system.is_file() else Path(certifi.where())

    @property
    def folders(self) -> list[Path]:
        """Each holds roots under the names that `openssl rehash` gives them."""
        named = self.env.get("SSL_CERT_DIR") or ssl.get_default_verify_paths().openssl_capath
        listed = (Path(folder).expanduser().absolute() for folder in named.split(":") if folder)
        return [folder for folder in listed if folder.is_dir()]

    @cached_property
    def pem(self) -> bytes:
        try:
            with self.file.open("rb") as file:
                roots = file.read(MAX_FILE + 1)
        except OSError as error:
            raise self._bad_file(f"can't be read: {error.strerror}") from None
        if len(roots) > MAX_FILE:
            raise self._bad_file(f"are over the limit of {MAX_FILE:,} bytes")
        return roots

    @cached_property
    def context(self) -> ssl.SSLContext:
        """For speaking HTTP/1.1 to a server whose certificate and name are checked.

        All clients share it, because each takes 25 ms to load and a mebibyte to keep.
        """
        if self.env.get("SSL_CERT_DIR") and not (self.folders or self.is_custom):
            raise BadRoots(f"SSL_CERT_DIR names {self.env['SSL_CERT_DIR']}, which is not a folder")
        try:
            context = ssl.create_default_context(cafile=self.file, capath=":".join(map(str, self.folders)) or None)
        except ssl.SSLError:
            raise self._bad_file("are not in the PEM format, which starts with -----BEGIN CERTIFICATE-----") from None
        except OSError as error:
            raise self._bad_file(f"can't be read: {error.strerror}") from None
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # Early releases of Python 3.11 set this.
        context.set_alpn_protocols(["http/1.1"])
        return context

    def _bad_file(self, problem: str) -> BadRoots:
        variable = " (SSL_CERT_FILE)" if self.is_custom else ""
        return BadRoots(f"The trusted certificates in {self.file}{variable} {problem}")
