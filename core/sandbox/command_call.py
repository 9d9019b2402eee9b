"""A command as a tool call asks for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from ...config.hosts import HostText
from ..contracts.ways import AT, HOST, HOST_VIEW, HOSTS, NETWORK, SECRET

MAX_HOSTS = 30
"""The most hosts that one call names."""

Hosts = Annotated[tuple[HostText, ...], Field(max_length=MAX_HOSTS)]
"""The type of a tool's parameter `hosts`."""


@dataclass(frozen=True, slots=True)
class CommandCall:
    """A command that a tool call wants run, with the ways in which it asks to leave the sandbox."""

    command: str
    network: bool = False
    host: bool = False
    secrets: Sequence[str] = ()
    hosts: Sequence[str] = ()
    host_view: bool = False
    background: bool = False
    bound: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each of its secrets that is bound, the hosts that get the real value. `Lending.completed` fills it in."""

    @property
    def widens(self) -> tuple[str, ...]:
        """The ways in which it leaves the sandbox, as `Assessment.widens` names them."""
        options = {NETWORK: self.network, HOST: self.host, HOST_VIEW: self.host_view}
        ways = [way for way, asked in options.items() if asked]
        ways += [HOSTS + host for host in dict.fromkeys(self.hosts)]
        ways += [SECRET + name for name in self.secrets if name not in self.bound]
        ways += [SECRET + name + AT + host for name, hosts in self.bound.items() for host in hosts]
        return tuple(ways)

    @property
    def goes_online(self) -> bool:
        """Whether it asks for the network, or for some of it."""
        return self.network or bool(self.hosts)
