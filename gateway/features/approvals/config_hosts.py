"""The hosts that the config opens and the secrets that it binds to hosts, and when each was last used."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ....config.hosts import Host
from ....config.rules import rule_in_words
from ....config.settings import Settings
from ....core.contracts.store import Op, Store
from ....core.contracts.tools import Context
from ....core.contracts.traffic import HostTraffic
from ....core.contracts.ways import AT, HOSTS, SECRET, hosts_among
from ....core.policy.ways import include_all
from ....core.store.table import Table
from ...access.allowances import Allowance, Refused, Section

CONFIG_USES = Table("config_use", float, kept="for ever", on_erase_person="nothing personal", on_restore="kept")
"""When a host of the config was last reached, or a bound secret last lent to one. Keyed by that way out.

There are only as many as the config has had, and each is written over.
"""


@dataclass(frozen=True, slots=True)
class OpenHost:
    """A host that needs no card, because of the config."""

    host: str
    kind: str
    place: str
    """Where the config has it."""


def open_hosts(settings: Settings) -> list[OpenHost]:
    hosts = [OpenHost(host, "Free host", "sandbox.hosts") for host in settings.sandbox.hosts]
    hosts += [OpenHost(host, "For every page in the browser", "browser.hosts") for host in settings.browser.hosts]
    for number, rule in enumerate(settings.rules, 1):
        if rule.action == "allow":
            place = rule_in_words(rule.name, number)
            hosts += [OpenHost(host, "Allowed by a rule", place) for host in hosts_among(rule.uses)]
    return list(dict.fromkeys(hosts))


@dataclass(frozen=True, slots=True)
class ConfigHosts:
    """The `Allowances` of the config's hosts and bound secrets. Only an edit of the config takes one away."""

    settings: Settings
    store: Store
    sections: tuple[Section, ...] = ("hosts",)

    async def note_uses(self, context: Context, traffic: Sequence[HostTraffic]) -> list[Op]:
        """Goes into the commit that records the traffic."""
        reached = [f"{HOSTS}{Host(each.host, each.port)}" for each in traffic if each.connections]
        hosts = {HOSTS + opened.host for opened in open_hosts(self.settings)}
        used = {way for way in hosts if _includes_any(way, reached)}
        for way in context.assessment.widens if context.assessment else ():
            secret, _, host = way.partition(AT)
            if host and _includes_any(HOSTS + host, reached):
                used.add(secret)
        return [CONFIG_USES.put(way, time.time()) for way in sorted(used)]

    async def listed(self) -> list[Allowance]:
        uses = await CONFIG_USES.find(self.store)

        def row(way: str, what: str, kind: str, place: str) -> Allowance:
            return Allowance(
                id=f"{place} {way}",
                section="hosts",
                what=what,
                kind=kind,
                is_from_config=True,
                last_used=uses.get(way),
                note=f"To take it away, edit {place} in config.toml.",
            )

        hosts = [row(HOSTS + each.host, each.host, each.kind, each.place) for each in open_hosts(self.settings)]
        secrets = [
            row(SECRET + name, f"{name} at {', '.join(bound)}", "Bound secret", "sandbox.secret_hosts")
            for name, bound in self.settings.sandbox.secret_hosts.items()
        ]
        return [*hosts, *secrets]

    async def revoke(self, allowance_id: str) -> str:
        raise Refused("That comes from the config. To take it away, edit config.toml.")


def _includes_any(use: str, ways: Sequence[str]) -> bool:
    return any(include_all([use], [way]) for way in ways)
