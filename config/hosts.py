"""A host, as the config, a rule or a call names it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import AfterValidator

WEB_PORTS = (443, 80)
"""The ports of a host that is named without one."""
MAX_NAME = 253
"""The most characters in a name, which is the limit of DNS."""

_WITH_PORT = re.compile(r"(?P<name>\[[^\]]*\]|[^:]*)(:(?P<port>[0-9]{1,5}))?")
_NAME = re.compile(r"([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z_][a-z0-9_-]{0,62}")
"""The last label starts with no digit, so that no name is an address in another spelling, such as `0x7f.1`."""
_LOCAL_DOMAINS = (".local", ".localdomain", ".internal", ".intranet", ".private", ".corp", ".home", ".lan", ".arpa")
_FORMS = "example.org, example.org:8443, *.example.org or [2001:db8::1]"


@dataclass(frozen=True, slots=True)
class Host:
    """A server's name or address, or all the names below a domain, with an optional port."""

    name: str
    """In lower case. `*.example.org` stands for every name that ends so, and not for `example.org` itself."""
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`, with the cause."""
        if not text.isascii():
            raise ValueError(f"{text[:MAX_NAME]!r} is not a host; write a name in other letters in its xn-- form")
        found = _WITH_PORT.fullmatch(text.strip().lower())
        name = _checked(found["name"]) if found else ""
        if not name and "*" in text and "/" not in text:
            raise ValueError(f"{text[:MAX_NAME]!r} is not a host; * stands only before a domain, as in *.example.org")
        if not found or not name:
            raise ValueError(f"{text[:MAX_NAME]!r} is not a host; leave out scheme and path, as in {_FORMS}")
        port = int(found["port"]) if found["port"] else None
        if port is not None and not 0 < port < 65536:
            raise ValueError(f"{port} is not a port")
        return cls(name, port)

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    @property
    def ports(self) -> frozenset[int]:
        return frozenset([self.port] if self.port else WEB_PORTS)

    @property
    def is_wildcard(self) -> bool:
        return self.name.startswith("*.")

    @property
    def is_address(self) -> bool:
        return ":" in self.name or self.name.rpartition(".")[2].isdecimal()

    @property
    def looks_local(self) -> bool:
        """Whether it is a private address, or a name that no public name server has. Nothing is looked up."""
        with suppress(ValueError):
            return not ip_address(self.name).is_global
        return "." not in self.name or self.name.endswith(_LOCAL_DOMAINS)

    def includes(self, other: "Host") -> bool:
        """Whether it stands for all that the other does."""
        return self._has_name(other.name) and other.ports <= self.ports

    def overlaps(self, other: "Host") -> bool:
        """Whether some server is both."""
        return self._shares_a_name(other) and not self.ports.isdisjoint(other.ports)

    def narrowed_to(self, other: "Host") -> "Host":
        """The servers that are both. The two must overlap."""
        return Host(other.name if self._has_name(other.name) else self.name, self.port or other.port)

    def concerns(self, other: "Host") -> bool:
        """Like `overlaps`, for a rule or a filter. There a host that names no port is about all ports."""
        return self.overlaps(other) if self.port else self._shares_a_name(other)

    def _shares_a_name(self, other: "Host") -> bool:
        return self._has_name(other.name) or other._has_name(self.name)

    def _has_name(self, name: str) -> bool:
        return name == self.name or (self.is_wildcard and name.endswith(self.name[1:]))


def _checked(name: str) -> str:
    """The one spelling of a name or an address. Empty if it is neither."""
    if "%" not in name:  # An IPv6 address may end in the name of an interface, which is free text.
        with suppress(ValueError):
            return str(ip_address(name.removeprefix("[").removesuffix("]")))
    name = name.removesuffix(".")
    domain = name.removeprefix("*.")
    too_wide = domain != name and "." not in domain
    return name if len(name) <= MAX_NAME and _NAME.fullmatch(domain) and not too_wide else ""


HostText = Annotated[str, AfterValidator(lambda text: str(Host.parse(text)))]
"""A host as text, checked and in its one spelling."""
