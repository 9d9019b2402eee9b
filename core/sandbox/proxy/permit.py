"""What one command may reach."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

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
        if not any(host.includes(server) for host in self.hosts):
            wanted = Host(server.name) if server.port in WEB_PORTS else server
            asked = json.dumps(str(wanted))
            raise Refusal(403, f"The proxy refused {wanted}. If the command needs it, add {asked} to hosts.", server)

    def secrets_for(self, server: Host) -> list[BoundSecret]:
        return [secret for secret in self.secrets if any(host.includes(server) for host in secret.hosts)]
