"""What went through a command's proxy, and what was refused."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import asdict, dataclass, field

from ....config.hosts import Host
from ...contracts.store import StoreError
from ...contracts.traffic import OTHER_HOSTS, HostTraffic

MAX_REMARKS = 10
"""The most remarks that wait for the model at once."""
MAX_REACHED = 500
"""The most hosts that one command may try to reach. Each is on record, and a wildcard allows any number."""
MAX_REFUSED = 100
"""The most other hosts that are on record by name, for having been refused."""


class Refusal(Exception):
    """The proxy won't or can't pass something on. Its words go to the client and to the model."""

    def __init__(self, status: int, words: str, host: Host | None = None) -> None:
        """`host` is the one that the command wanted and may not have, with its port."""
        super().__init__(words)
        self.status, self.host = status, host


@dataclass(slots=True)
class Traffic:
    """A command's connections to one host, and their bytes as they went over the network."""

    connections: int = 0
    sent: int = 0
    received: int = 0
    refused: int = 0
    failed: int = 0


@dataclass(slots=True)
class Report:
    """What a proxy has to tell of its command."""

    traffic: dict[Host, Traffic] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """For the model, since many clients hide why a proxy refused them. Whoever passes them on empties the list."""
    save: Callable[[], Awaitable[None]] | None = None
    """Stores the `totals`. `recording.py` sets it."""
    _tried: set[Host] = field(default_factory=set)
    _on_record: set[Host] = field(default_factory=set)
    _announcing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def count_connection(self, host: Host) -> Traffic:
        """Count a connection that is about to be made. Only a host's first waits for the store. Raises `Refusal`."""
        if host not in self._tried and len(self._tried) >= MAX_REACHED:
            raise Refusal(403, f"The proxy lets one command reach at most {MAX_REACHED} hosts.", host)
        self._tried.add(host)
        traffic = self.traffic.setdefault(host, Traffic())
        traffic.connections += 1
        try:
            await self._announce(host)
        except StoreError:
            traffic.connections -= 1
            raise Refusal(503, f"The proxy refused {host}, because the audit log can't be written.", host) from None
        return traffic

    def count_refusal(self, host: Host) -> None:
        if host not in self.traffic and len(self.traffic) - len(self._tried) >= MAX_REFUSED:
            host = Host(OTHER_HOSTS)
        self.traffic.setdefault(host, Traffic()).refused += 1

    def totals(self) -> tuple[HostTraffic, ...]:
        return tuple(HostTraffic(host.name, host.port or 0, **asdict(counts)) for host, counts in self.traffic.items())

    def remark(self, words: str) -> None:
        line = f"[{words}]"
        if line not in self.remarks and len(self.remarks) < MAX_REMARKS:
            self.remarks.append(line)

    async def _announce(self, host: Host) -> None:
        """Have the host on record. Connections that come together share a write."""
        if host in self._on_record or self.save is None:
            return
        async with self._announcing:
            if host not in self._on_record:
                tried = set(self._tried)
                await self.save()
                self._on_record |= tried
