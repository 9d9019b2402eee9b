"""The stand-ins are built on the same `Server` and `until` that `sayso.testing` gives to others."""

from sayso.gateway.testing.server import PATIENCE, Server, until

__all__ = ["PATIENCE", "Server", "until"]
