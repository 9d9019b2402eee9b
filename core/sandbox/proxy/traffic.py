"""What went through a command's proxy, and what was refused."""

from dataclasses import dataclass, field

from ....config.hosts import Host

MAX_REMARKS = 10
"""The most remarks that wait for the model at once."""


class Refusal(Exception):
    """The proxy won't or can't pass something on. Its words go to the client and to the model."""

    def __init__(self, status: int, words: str) -> None:
        super().__init__(words)
        self.status = status


@dataclass(slots=True)
class Traffic:
    """A command's connections to one host, and their bytes as they went over the network."""

    connections: int = 0
    sent: int = 0
    received: int = 0


@dataclass(slots=True)
class Report:
    """What a proxy has to tell of its command."""

    traffic: dict[Host, Traffic] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """For the model, since many clients hide why a proxy refused them. Whoever passes them on empties the list."""

    def remark(self, words: str) -> None:
        line = f"[{words}]"
        if line not in self.remarks and len(self.remarks) < MAX_REMARKS:
            self.remarks.append(line)
