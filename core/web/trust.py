"""The certificate authorities that Sayso trusts."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import certifi


@dataclass
class Trust:
    """The roots that `SSL_CERT_FILE` and `SSL_CERT_DIR` name, or else the system's. The first use of each blocks."""

    env: Mapping[str, str]

    @property
    def is_custom(self) -> bool:
        """Whether a program would trust other roots, unless it is told of these."""
        return bool(self.env.get("SSL_CERT_FILE"))

    @cached_property
    def pem(self) -> bytes:
        try:
            return self._file.read_bytes()
        except OSError as error:
            raise OSError(f"The trusted certificates in {self._file} can't be read: {error.strerror}.") from None

    @cached_property
    def context(self) -> ssl.SSLContext:
        """For speaking HTTP/1.1 to a server whose certificate and name are checked."""
        folder = self.env.get("SSL_CERT_DIR") or ssl.get_default_verify_paths().capath
        context = ssl.create_default_context(cafile=self._file, capath=folder)
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)  # Early releases of Python 3.11 set this.
        context.set_alpn_protocols(["http/1.1"])
        return context

    @property
    def _file(self) -> Path:
        return Path(self.env.get("SSL_CERT_FILE") or ssl.get_default_verify_paths().cafile or certifi.where())
