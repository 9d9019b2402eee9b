"""A command as a tool call asks for it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class CommandCall:
    """A command that a tool call wants run, with the ways in which it asks to leave the sandbox."""

    command: str
    network: bool = False
    host: bool = False
    secrets: Sequence[str] = ()
    background: bool = False

    @property
    def widens(self) -> tuple[str, ...]:
        """The ways in which it leaves the sandbox, as `Assessment.widens` names them."""
        ways = []
        if self.network:
            ways.append("network")
        if self.host:
            ways.append("host")
        ways += [f"secret:{name}" for name in self.secrets]
        return tuple(ways)
