"""Which ways out of the sandbox a rule's or a grant's `uses` stand for."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from ...config.hosts import Host
from ..contracts.ways import AT, HOST, HOSTS, NETWORK, is_narrow

_EVERY_HOST = (NETWORK, f"{HOSTS}*")


def include_all(uses: Sequence[str], ways: Sequence[str]) -> bool:
    """Whether the uses stand for the whole of each way. What allows a call must."""
    return all(any(_includes(use, way) for use in uses) for way in ways)


def touch_any(uses: Sequence[str], ways: Sequence[str]) -> bool:
    """Whether the uses stand for any part of a way, which is enough to ask about a call or to deny it."""
    return any(_includes(use, way) or _shares_a_host(use, way) for use in uses for way in ways)


def _includes(use: str, way: str) -> bool:
    """The host has the network and the view of itself, the network every host, and a secret its placeholder."""
    if use == HOST and (way == NETWORK or is_narrow(way)):
        return True
    if not way.startswith(HOSTS):
        return use == way or fnmatchcase(way.partition(AT)[0], use)
    return use in _EVERY_HOST or (use.startswith(HOSTS) and _host(use).includes(_host(way)))


def _shares_a_host(use: str, way: str) -> bool:
    """The whole network has every host in it."""
    if not use.startswith(HOSTS):
        return False
    if not way.startswith(HOSTS):
        return way == NETWORK
    return _host(use).concerns(_host(way))


def _host(way: str) -> Host:
    return Host.parse(way.removeprefix(HOSTS))
