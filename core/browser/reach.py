"""Which hosts a page may reach. The proxy holds it to that, whatever happens in the browser."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import httpx

from ...config.hosts import WEB_PORTS, Host
from ...config.rules import Rule
from ..contracts.tools import Context, ToolError
from ..contracts.ways import HOSTS, NETWORK, hosts_among
from ..sandbox.command_call import MAX_HOSTS
from ..sandbox.proxy.permit import Permit
from ..sandbox.proxy.traffic import Refusal
from ..tools.names import BROWSER
from ..web.addresses import site

REFUSAL = "Sayso's proxy refused this host."


@dataclass(frozen=True, slots=True)
class Reach(Permit):
    """The permit of a page. `hosts` are those that the call named and the gate passed, which no rule withholds."""

    others: frozenset[Host] | None = None
    """The page's own site and the hosts that were approved for it. None stands for every public host."""
    withheld: frozenset[str] = frozenset()
    """The hosts that rules ask about or deny, with `*` for all."""
    refused: list[str] = field(default_factory=list, compare=False)
    """The hosts that the page wanted in vain, as many as a call can name. Whoever tells the model empties the list."""

    def allows(self, server: Host) -> bool:
        is_listed = self.others is None or any(host.includes(server) for host in self.others)
        return any(host.includes(server) for host in self.hosts) or (is_listed and not self.withholds(server))

    def withholds(self, server: Host) -> bool:
        return any(host == "*" or Host.parse(host).concerns(server) for host in self.withheld)

    def check(self, server: Host) -> None:
        if self.allows(server):
            return
        if (name := str(as_named(server))) not in self.refused and len(self.refused) < MAX_HOSTS:
            self.refused.append(name)
        raise Refusal(403, REFUSAL, server)


def withheld_by(rules: Sequence[Rule], context: Context) -> frozenset[str]:
    """A page reaches these only if the call names them, so that the rule is heard."""
    uses = [
        f"{HOSTS}*" if use == NETWORK else use
        for rule in rules
        if rule.action != "allow" and fnmatchcase(BROWSER, rule.tool) and not rule.command
        if rule.agent in ("", context.session.agent) and rule.role in (None, context.person.role)
        for use in rule.uses
    ]
    return frozenset(hosts_among(uses))


def as_named(server: Host) -> Host:
    """The server as `hosts` would name it."""
    return Host(server.name) if server.port in WEB_PORTS else server


def host_of(url: httpx.URL) -> Host:
    name = url.raw_host.decode()
    try:
        return as_named(Host(Host.parse(name if ":" not in name else f"[{name}]").name, url.port))
    except ValueError as error:
        raise ToolError(f"{error}.") from None


def own_hosts(url: httpx.URL) -> set[Host]:
    """The host of an address, with and without `www.`."""
    host = host_of(url)
    return {host} if host.is_address else {Host(name + site(host.name), host.port) for name in ("", "www.")}


def beyond(hosts: Iterable[Host], approved: Collection[Host]) -> set[Host]:
    return {host for host in hosts if not any(one.includes(host) for one in approved)}


def subdomains(url: httpx.URL) -> set[Host]:
    host = host_of(url)
    return {Host(f"*.{site(host.name)}", host.port)} if "." in site(host.name) and not host.is_address else set()


def web_addresses(texts: Iterable[str]) -> list[httpx.URL]:
    """Those of a page's addresses that name a host on the web."""
    urls = []
    for text in texts:
        with suppress(httpx.InvalidURL, ToolError, UnicodeError):
            url = httpx.URL(text)
            if url.scheme in ("http", "https") and not host_of(url).is_wildcard:
                urls.append(url)
    return urls


def site_of(url: httpx.URL) -> str:
    return site(url.raw_host.decode())
