"""Chooses the proxy through which Sayso reaches a server, from the usual variables."""

import base64
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Literal, Protocol
from urllib.parse import quote, unquote, urlsplit

from ..hosts import Host
from .failures import NetworkError

Kind = Literal["http", "https", "socks5"]

_KINDS: dict[str, Kind] = {"http": "http", "https": "https", "socks": "socks5", "socks5": "socks5", "socks5h": "socks5"}
_USUAL_PORTS = {"http": 80, "https": 443, "socks5": 1080}
_LOOPBACK = ("localhost", "127.0.0.0/8", "::1", "0.0.0.0", "::")
"""These never go to a proxy, which would take them for its own machine."""


@dataclass(frozen=True, slots=True)
class UpstreamProxy:
    """A proxy that stands between this machine and the internet. As text, it shows no credentials."""

    variable: str
    """The variable that names it."""
    kind: Kind
    name: str
    port: int
    user: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    def __str__(self) -> str:
        return f"the upstream proxy {Host(self.name, self.port)} ({self.variable})"

    @property
    def speaks_http(self) -> bool:
        return self.kind != "socks5"

    @property
    def url(self) -> str:
        """With its credentials, for another program. `socks5h` has the proxy look names up."""
        credentials = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}@" if self.authorization else ""
        return f"{self.kind if self.speaks_http else 'socks5h'}://{credentials}{Host(self.name, self.port)}"

    @property
    def authorization(self) -> str:
        """The value of `Proxy-Authorization`. Empty if it has no credentials."""
        if not (self.user or self.password):
            return ""
        return "Basic " + base64.b64encode(f"{self.user}:{self.password}".encode()).decode()

    @property
    def headers(self) -> list[tuple[bytes, bytes]]:
        """What each HTTP request to it must carry."""
        return [(b"Proxy-Authorization", self.authorization.encode())] if self.authorization else []

    def why_refused(self, status: int) -> str:
        """What to say when an HTTP proxy answers with this status."""
        if status not in (401, 407):  # tinyproxy answers a wrong password with 401.
            return f"{self} refused, with the status {status}"
        if self.authorization:
            return f"{self} refused its user name and password ({status})"
        return f"{self} wants a user name and password ({status})"


class ChooseProxy(Protocol):
    """Gives the proxy for a server, or None for a direct connection."""

    def __call__(self, server: Host, /, *, is_plain_http: bool) -> UpstreamProxy | None: ...


def upstream_proxy_for(server: Host, env: Mapping[str, str], *, is_plain_http: bool) -> UpstreamProxy | None:
    """The proxy for a server and its port, or None to connect directly. Raises `NetworkError` if it is malformed."""
    if any(_covers(entry, server) for entry in (*_LOOPBACK, *exceptions(env))):
        return None
    return usual_proxy(env, is_plain_http=is_plain_http)


def usual_proxy(env: Mapping[str, str], *, is_plain_http: bool) -> UpstreamProxy | None:
    """The proxy for a server that is no exception. Raises `NetworkError` if it is malformed."""
    variable = _first_set(env, "http_proxy" if is_plain_http else "https_proxy", "all_proxy")
    return _parsed(variable, env[variable].strip()) if variable else None


def proxies_with_credentials(env: Mapping[str, str]) -> list[UpstreamProxy]:
    """Those in use that have a user name or a password. A malformed variable gives none."""
    found = []
    for is_plain_http in (False, True):
        with suppress(NetworkError):
            found.append(usual_proxy(env, is_plain_http=is_plain_http))
    return [proxy for proxy in dict.fromkeys(found) if proxy and proxy.authorization]


def proxy_secrets(env: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each text that gives a proxy's password away, after its variable. An error page may quote the header."""
    for proxy in proxies_with_credentials(env):
        for text in (env[proxy.variable], proxy.url, proxy.authorization.removeprefix("Basic ")):
            yield proxy.variable, text


def exceptions(env: Mapping[str, str]) -> list[str]:
    """The entries of `NO_PROXY`."""
    return env.get(_first_set(env, "no_proxy"), "").replace(",", " ").split()


def _first_set(env: Mapping[str, str], *names: str) -> str:
    """Empty if none is. As in curl and Python, lower case comes first."""
    spellings = (spelling for name in names for spelling in (name, name.upper()))
    return next((spelling for spelling in spellings if env.get(spelling, "").strip()), "")


def _covers(entry: str, server: Host) -> bool:
    """Whether an entry of `NO_PROXY` stands for the server. Other programs have other forms, so none is an error."""
    if entry == "*":
        return True
    with suppress(ValueError):
        network = ip_network(re.sub(r"^\[(.*)\]/", r"\1/", entry), strict=False)
        return server.is_address and ip_address(server.name) in network
    with suppress(ValueError):
        domain = Host.parse(entry.removeprefix("*").removeprefix("."))
        has_name = server.name == domain.name or server.name.endswith(f".{domain.name}")
        return has_name and domain.port in (None, server.port)
    return False


def _parsed(variable: str, value: str) -> UpstreamProxy:
    """An error quotes nothing of the value, since any part of a malformed one could be the password."""
    with suppress(ValueError):
        url = urlsplit(value if "://" in value else f"http://{value}")
        if url.scheme not in _KINDS:
            raise NetworkError(f"Sayso's {variable} must start with http://, https://, socks5:// or socks5h://")
        host, kind = Host.parse(url.netloc.rpartition("@")[2]), _KINDS[url.scheme]
        if url.path in ("", "/") and not (url.query or url.fragment or host.is_wildcard):
            user, password = unquote(url.username or ""), unquote(url.password or "")
            return UpstreamProxy(variable, kind, host.name, host.port or _USUAL_PORTS[kind], user, password)
    raise NetworkError(
        f"Sayso's {variable} is not a proxy's URL, such as http://proxy.example.org:3128. "
        "In a user name or password, write / ? # [ ] as %2F %3F %23 %5B %5D"
    )
