"""What passed between a command and the hosts that it tried to reach."""

from dataclasses import dataclass

OTHER_HOSTS = "…"
"""Stands for the refused hosts that are too many to name. Its port is 0."""


@dataclass(frozen=True, slots=True)
class HostTraffic:
    """A command's traffic with one port of one host, so far."""

    host: str
    port: int
    connections: int = 0
    sent: int = 0
    """Bytes as they went over the network, so with those of TLS and HTTP."""
    received: int = 0
    refused: int = 0
    """How often Sayso's proxy refused it."""
    failed: int = 0
    """How often it was allowed, but could not be reached."""
