"""The authorities that are trusted: those of `SSL_CERT_FILE` or `SSL_CERT_DIR`, or else certifi's."""

import ssl
from functools import cache

import httpx


@cache
def trusted() -> ssl.SSLContext:
    """One for all clients, because each takes 25 ms to load and a mebibyte to keep."""
    return httpx.create_ssl_context()
