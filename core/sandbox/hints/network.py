"""Recognises a command that failed for want of a host or a secret, and tells the model which to ask for."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ....config.hosts import WEB_PORTS, Host
from ....config.settings import Settings
from ...web.addresses import reachable
from ..command_call import CommandCall

MAX_NAMED = 5
"""The most hosts that a hint names."""

_NO_CONNECTION = re.compile(
    r"Network is unreachable|resolve host|name resolution|Name or service not known|dial tcp"
    r"|\bENOTFOUND|EAI_AGAIN|ENETUNREACH|Connection refused|ECONNREFUSED|(Failed|Couldn't|Could not|Unable) to connect"
    r"|socket[^\n]{0,200}Permission denied|socket\.py[\s\S]{0,1000}Permission denied"
    r"|urlopen error (?!Tunnel|\[SSL)|Failed to establish a new connection|tcp (open|connect) error"
    r"|nodename nor servname|(connect|bind|listen):? (Operation not permitted|EPERM)",  # As macOS puts it.
    re.IGNORECASE,
)
_NOBODY_LISTENS = re.compile(r"Connection refused|ECONNREFUSED")
"""With no network, only a command's own loopback can answer so."""
_NO_SERVER = re.compile(r"\b(bind|listen)\b[\s\S]{0,200}(Network is unreachable|ENETUNREACH)", re.IGNORECASE)
"""How a server fails to start under Landlock, in a command with hosts."""
_NO_PACKAGES = "(from versions: none)"
"""The last words of pip when it has no index, and often all that a `| tail` lets through."""
_FROM_THE_PROXY = re.compile(r"Can't (find|connect to|reach) \S")
_REFUSED_BY_THE_PROXY = re.compile(r"The proxy refused (\S+)\. ")
_UNAUTHORIZED = re.compile(r"could not read Username|Authentication failed|Bad credentials|Unauthorized|\bE?401\b")
_SSH = re.compile(r"^ssh: ", re.MULTILINE)

_NAME = r"(?P<name>[\w.-]{1,253}|\[[\da-fA-F:]{2,45}\])"
_URL = rf"https?://([^\s/@]{{1,500}}@)?{_NAME}(:(?P<port>\d{{1,5}}))?(?![\w$:{{-])"
_ANY_URL = re.compile(_URL)
_FAILED_AT = (
    re.compile(rf"(unable to access|request to|Failed to fetch:?|for url|Looking in indexes:) ['`(]?{_URL}"),
    re.compile(rf"(resolve host(name| address)?:?|ENOTFOUND|EAI_AGAIN|dial tcp: lookup) ['\u2018]?{_NAME}"),
    re.compile(rf"connect to (host )?{_NAME} port (?P<port>\d{{1,5}})"),
    re.compile(rf"host='{_NAME}', port=(?P<port>\d{{1,5}})"),
    re.compile(rf"(ECONNREFUSED|ENETUNREACH) {_NAME}:(?P<port>\d{{1,5}})"),
)
"""How git, npm, uv, pip, curl, wget, ssh and Go name a server that they couldn't reach."""
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|::1")


@dataclass(frozen=True)
class NetworkHints:
    """The hints for one confined command."""

    settings: Settings
    call: CommandCall
    """With the hosts that its secrets bring along."""
    free_hosts: Sequence[str]
    why_no_hosts: Callable[[], str]
    """To find out may take a trial, which most outputs don't need."""

    def hint(self, output: str) -> str:
        """Empty if the output shows no such failure, or if the proxy's own remark says all."""
        if self.call.network:
            return ""
        if "OSStatus -26276" in output:
            sentences = [
                "It needs macOS's own check of certificates, which only network=true opens.",
                "With hosts, use curl or git, or give pip --use-deprecated=legacy-certs.",
            ]
        elif self._hosts and _NO_SERVER.search(output):
            sentences = ["In this sandbox, only a command with network=true can start a server. Leave out hosts."]
        elif self._got_nowhere(output):
            sentences = self._on_no_connection(output)
        else:
            sentences = self._on_secrets(self._turned_away_from(output)) or self._on_placeholders(output)
        return f"[{' '.join(sentences)}]" if sentences else ""

    @property
    def _hosts(self) -> list[Host]:
        """Those that it could reach. With any, it had a proxy."""
        return [Host.parse(host) for host in (*self.call.hosts, *self.free_hosts)]

    def _got_nowhere(self, output: str) -> bool:
        """Whether it failed to connect by itself, as opposed to through its proxy."""
        if not self._hosts:
            return bool(_NO_CONNECTION.search(output)) or _NO_PACKAGES in output
        return bool(_NO_CONNECTION.search(output)) and not _FROM_THE_PROXY.search(output)

    def _on_no_connection(self, output: str) -> list[str]:
        wanted = _servers_wanted(self.call.command, output)
        is_local = all(map(_is_loopback, wanted)) if wanted else bool(_NOBODY_LISTENS.search(output))
        if is_local and not self._was_given_loopback(wanted):
            return self._on_loopback(wanted)
        if self.why_no_hosts():
            return ["The sandbox has no network, and this machine can't limit one to hosts. network=true asks for it."]
        if _SSH.search(output):
            return self._on_ssh([Host(server.name) for server in wanted])
        if self._hosts:
            return [
                "The program did not use the proxy in $HTTPS_PROXY, which is the only way to hosts.",
                "Have it do so, or use one that does, such as curl. Or else ask for network=true, without hosts.",
            ]
        remote = [server for server in wanted if not _is_loopback(server)]
        if not remote:
            return ["The sandbox has no network. Ask for the hosts that it needs, or else for network=true."]
        return [f"The sandbox has no network. Ask for {_option(remote)}.", *self._on_secrets(remote)]

    def _was_given_loopback(self, wanted: Sequence[Host]) -> bool:
        """Whether its hosts have these ports of the machine's loopback. A bare socket's error names no server."""
        ports = {port for host in self._hosts if _is_loopback(host) for port in host.ports}
        return any(server.ports & ports for server in wanted) if wanted else bool(ports)

    def _on_loopback(self, wanted: Sequence[Host]) -> list[str]:
        sentences = ["This machine's localhost takes network=true. To reach a background process, both need it."]
        if wanted and reachable("127.0.0.1", self.settings.web.allow_networks) and not self.why_no_hosts():
            sentences += [f"For another server of this machine, ask for {_option(wanted)}.", *self._on_secrets(wanted)]
        return sentences

    def _on_ssh(self, wanted: Sequence[Host]) -> list[str]:
        """git reaches a bound secret's host over HTTPS, whatever its remote says."""
        if names := self._secrets_for(wanted):
            return [f"SSH doesn't work with hosts. With secrets={json.dumps(names[:1])}, git uses HTTPS there instead."]
        return ["SSH doesn't work with hosts. Use an https:// URL and name its host, or else ask for network=true."]

    def _turned_away_from(self, output: str) -> list[Host]:
        """The hosts that the proxy refused, and those that may have wanted a secret."""
        if not self._hosts:
            return []
        servers = _parsed(_REFUSED_BY_THE_PROXY.findall(output))
        if _UNAUTHORIZED.search(output):
            servers += _named_by([_ANY_URL], f"{self.call.command}\n{output}") or _parsed(self.call.hosts)
        return servers

    def _on_secrets(self, servers: Sequence[Host]) -> list[str]:
        names = self._secrets_for(servers)
        if not names:
            return []
        where = "use shell with" if self.call.background else "add"
        return [f"If it must sign in, {where} secrets={json.dumps(names)}."]

    def _on_placeholders(self, output: str) -> list[str]:
        """The proxy can't see what goes to a host that has no secret, such as a placeholder after a redirect."""
        secret_hosts = self.settings.sandbox.secret_hosts
        borrowed = {name: secret_hosts[name] for name in self.call.secrets if name in secret_hosts}
        theirs = [host for hosts in borrowed.values() for host in _parsed(hosts)]
        tried = [*_parsed(self.call.hosts), *_named_by([_ANY_URL], self.call.command)]
        if not _UNAUTHORIZED.search(output) or all(any(map(server.overlaps, theirs)) for server in tried):
            return []
        return [
            f"{name} works only at {', '.join(hosts)}. Any other host gets only its placeholder."
            for name, hosts in borrowed.items()
        ]

    def _secrets_for(self, servers: Sequence[Host]) -> list[str]:
        """The secrets that are bound to any of these, and that it has not borrowed."""
        return [
            name
            for name, hosts in self.settings.sandbox.secret_hosts.items()
            if name not in self.call.secrets and any(h.overlaps(server) for h in _parsed(hosts) for server in servers)
        ]


def _servers_wanted(command: str, output: str) -> list[Host]:
    """Those that the output names, or else the command. Where the output has no port, a URL may."""
    failed, in_command = _named_by(_FAILED_AT, output), _named_by([_ANY_URL], command)
    if not failed:
        return in_command[:MAX_NAMED]
    in_urls = [*_named_by(_FAILED_AT[:1], output), *in_command]
    servers: list[Host] = []
    for server in failed[:MAX_NAMED]:
        same_name = [other for other in in_urls if other.name == server.name and not server.port]
        servers += same_name or [server]
    return list(dict.fromkeys(servers))[:MAX_NAMED]


def _named_by(patterns: Iterable[re.Pattern[str]], text: str) -> list[Host]:
    """Each once, and without a port that goes without saying."""
    found = (match.groupdict() for pattern in patterns for match in pattern.finditer(text))
    hosts = _parsed(f"{parts['name']}:{parts['port']}" if parts.get("port") else parts["name"] for parts in found)
    return list(dict.fromkeys(Host(host.name) if host.port in WEB_PORTS else host for host in hosts))


def _parsed(texts: Iterable[str]) -> list[Host]:
    """Whatever is no host is left out."""
    hosts = []
    for text in texts:
        with suppress(ValueError):
            hosts.append(Host.parse(text))
    return hosts


def _is_loopback(host: Host) -> bool:
    return bool(_LOOPBACK.fullmatch(host.name))


def _option(hosts: Sequence[Host]) -> str:
    return f"hosts={json.dumps(list(map(str, hosts)))}"
