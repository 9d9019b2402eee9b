"""The names of the ways in which a call can leave the sandbox, as assessments, rules and grants give them."""

from collections.abc import Iterable

NETWORK = "network"
HOST = "host"
"""No sandbox at all."""
HOST_VIEW = "host_view"
"""A look at the machine's processes, disks and logs."""
HOSTS = "hosts:"
"""Followed by one host, which the call reaches through the proxy."""
SECRET = "secret:"
"""Followed by the name of a secret that the call borrows. For one that is bound to hosts, `AT` and one of those follow.

So neither a card nor a grant for a placeholder can answer for the real value, once the config has changed.
"""
AT = "@"


def is_narrow(way: str) -> bool:
    """Whether the sandbox still bounds what any command can do with it. Such a way is granted for every command."""
    return way == HOST_VIEW or way.startswith(HOSTS)


def hosts_among(ways: Iterable[str]) -> tuple[str, ...]:
    return tuple(way.removeprefix(HOSTS) for way in ways if way.startswith(HOSTS))
