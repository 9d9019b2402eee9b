"""What one command may reach."""

import json
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from ....config.hosts import WEB_PORTS, Host
from .bound_secrets import BoundSecret
from .traffic import Refusal


@dataclass(frozen=True, slots=True)
class Permit:
    """The hosts that the gate passed for a command, and the bound secrets that it has borrowed."""

    hosts: Sequence[Host]
    secrets: Sequence[BoundSecret] = ()

    def check(self, server: Host) -> None:
        """Raises `Refusal`, with the host to ask for, unless the command may reach this server."""
        if any(host.includes(server) for host in self.hosts):
            return
        wanted = Host(server.name) if server.port in WEB_PORTS else server
        words = f"The proxy refused {wanted}. If the command needs it, add {json.dumps(str(wanted))} to hosts."
        if _could_be_its_own(server):
            words += f" If the command started that server itself, add {server.name} to $no_proxy instead."
        raise Refusal(403, words, server)

    def secrets_for(self, server: Host) -> list[BoundSecret]:
        return [secret for secret in self.secrets if any(host.includes(server) for host in secret.hosts)]


def _could_be_its_own(server: Host) -> bool:
    """A test suite may call its own server by any address of the loopback, or by the machine's name."""
    if server.is_address:
        return ip_address(server.name).is_loopback
    return server.name in ("localhost", socket.gethostname().lower())
