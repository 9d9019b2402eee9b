"""Words for why a connection was not made. They never quote a proxy, which could repeat its password."""

import os
import socket
import ssl

from ..hosts import Host

PROXY_TIMEOUT = 30
"""Seconds in which a proxy must be reached, and must itself have reached the server."""
HUNG_UP = "hung up, or is another kind of proxy than its URL says"
SOCKS_LIMIT = "takes at most 255 ASCII characters in a user name or password"


class NetworkError(Exception):
    """Nothing was sent, because of a proxy, a certificate or a variable that names one. The message says which.

    It is a sentence without its full stop, and holds no password and no URL.
    """


def network_error_in(error: BaseException | None) -> NetworkError | None:
    """The `NetworkError` that an HTTP library has wrapped in errors of its own, if there is one."""
    while error is not None and not isinstance(error, NetworkError):
        error = error.__cause__
    return error


def why_unreachable(error: BaseException) -> str:
    """A short cause of a failed request. A library's own message is left out, since its URL may hold a key."""
    return str(network_error_in(error) or type(error).__name__)


def why_not_connected(error: BaseException) -> str:
    """The system's words for why a connection failed, which libraries wrap in errors of their own."""
    if isinstance(error, socket.gaierror):
        return "its name can't be found"
    if isinstance(error, BaseExceptionGroup):
        return why_not_connected(error.exceptions[0])
    if isinstance(error, OSError) and error.errno and error.errno > 0:
        return os.strerror(error.errno)
    return why_not_connected(error.__cause__) if error.__cause__ else "it doesn't answer"


def advice_if_local(server: Host) -> str:
    """For a server that goes by a proxy, which often can't reach this machine's own network. Empty for a public one."""
    return f"If {server.name} is on your own network, add it to NO_PROXY" if server.looks_local else ""


def why_untrusted(error: ssl.SSLCertVerificationError) -> str:
    """What follows the name of the server, or of the proxy, whose certificate was refused."""
    cause = error.verify_message.rstrip(".")
    return f"has a certificate that Sayso doesn't trust ({cause}); SSL_CERT_FILE names the roots to trust"


def why_proxy_failed(error: OSError) -> str:
    """What follows the name of a proxy to which no connection was made."""
    if isinstance(error, TimeoutError):
        return "did not answer in time"
    if isinstance(error, ssl.SSLCertVerificationError):
        return why_untrusted(error)
    if isinstance(error, ssl.SSLError):
        return "did not answer in TLS; perhaps its URL should start with http://"
    return f"can't be reached: {why_not_connected(error)}"
