"""Which hosts and secrets the config lends to a command, and what the card and the model are told of them."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ...config.hosts import Host
from ...config.sandbox import SandboxSettings
from ..contracts.tools import Assessment, ToolError
from ..contracts.ways import hosts_among
from ..secrets.masking import SHORTEST
from .command_call import CommandCall
from .proxy.bound_secrets import BoundSecret
from .proxy.git_settings import git_variables
from .proxy.permit import Permit
from .sandbox import Sandbox

_WHOLE_NETWORK = (
    "It can use the network, and not only named hosts: all the internet, the local network and this machine."
)
_HOSTS_IN_A_LINE = 500
"""Characters of hosts in one warning. A card cuts a longer warning short, and must hide no host."""


@dataclass(frozen=True)
class Lending:
    """Applies `sandbox.hosts`, `sandbox.secrets` and `sandbox.secret_hosts` to calls."""

    sandbox: Sandbox

    @property
    def description(self) -> str:
        """What the model must know of this config. Empty if it lends nothing."""
        settings, sentences = self._settings, []
        if settings.hosts:
            sentences.append(f"Reachable without asking: {', '.join(settings.hosts)}.")
        if settings.secret_hosts:
            bound = "; ".join(f"{name} for {', '.join(hosts)}" for name, hosts in settings.secret_hosts.items())
            sentences.append(
                f"Secrets for hosts: {bound}. Name one in secrets, and git uses it unaided; elsewhere put $NAME in a "
                "header or Basic auth. You see a placeholder, and only its hosts get the real value, over HTTPS."
            )
        if unbound := [name for name in settings.secrets if name not in settings.secret_hosts]:
            sentences.append(f"Secrets lent as they are: {', '.join(unbound)}.")
        return " ".join(sentences)

    def completed(self, call: CommandCall) -> CommandCall:
        """The call, with the hosts of each bound secret for which it names none. Raises `ToolError` if it can't be."""
        hosts, bound = list(call.hosts), {}
        for name in call.secrets:
            self._check_secret(name, call)
            if own_hosts := self._settings.secret_hosts.get(name):
                named = [host for host in own_hosts if _overlaps_any(host, call.hosts)]
                bound[name] = named or own_hosts
                if not named:
                    hosts += own_hosts
        call = replace(call, hosts=tuple(dict.fromkeys(hosts)), bound=bound)
        if call.host_view and len(call.widens) > 1:
            raise ToolError("host_view only looks, so it can't go with hosts, network, host or secrets.")
        if call.hosts and (call.network or call.host):
            raise ToolError("network and host each reach every host. To reach only the named hosts, leave them out.")
        return call

    def check_machine(self, call: CommandCall) -> None:
        """Raise `ToolError` if this machine can't hold the call to its hosts. It blocks."""
        if not (call.hosts and self.sandbox.why_no_hosts):
            return
        bound = ", ".join(call.bound)
        way_round = f"So {bound} can't be lent." if bound else "network=true asks for the whole network."
        raise ToolError(f"This machine can't limit a command to hosts: {self.sandbox.why_no_hosts}. {way_round}")

    def free_hosts(self, call: CommandCall) -> tuple[str, ...]:
        """The hosts that it needs no card for. One that holds a secret's real value has none. It blocks."""
        holds_secret = any(name not in call.bound for name in call.secrets)
        if not self._settings.hosts or call.network or call.host or holds_secret or self.sandbox.why_no_hosts:
            return ()
        return self._settings.hosts

    def warnings(self, call: CommandCall) -> Iterator[str]:
        """What the card says of the hosts and secrets of a call."""
        if call.network and not call.host and self.sandbox.backend.kind != "none":
            yield _WHOLE_NETWORK
        for number, line in enumerate(textwrap.wrap(", ".join(call.hosts), _HOSTS_IN_A_LINE, break_on_hyphens=False)):
            yield f"It can {'also reach' if number else 'reach'} {line.removesuffix(',')}."
        for secret in self._lent(call):
            yield f"It can use the secret {secret.name} at {', '.join(map(str, secret.hosts))}, and never sees it."
        if unbound := [name for name in call.secrets if name not in call.bound]:
            yield f"It is given the secrets {', '.join(unbound)}."

    def variables(self, call: CommandCall) -> dict[str, str]:
        """The variables through which a command has its secrets."""
        bound = self._bound(call)
        placeholders = {secret.name: secret.placeholder for secret in bound}
        values = {name: placeholders.get(name) or self.sandbox.config.env[name] for name in call.secrets}
        return values | git_variables(bound)

    def permit(self, call: CommandCall, passed: Assessment) -> Permit | None:
        """What the command's proxy lets through. None if it has no hosts, and so no proxy."""
        hosts = (*hosts_among(passed.widens), *passed.free_hosts)
        return Permit(tuple(map(Host.parse, hosts)), self._lent(call)) if hosts else None

    def fault_of_secret(self, name: str) -> str:
        """Why the value of a secret that the config lists can't be lent, as a sentence. Empty if it can."""
        value = self.sandbox.config.env.get(name)
        if value is None:
            return f"{name} is set neither in .env nor in Sayso's environment."
        is_one_line = value == value.strip() and value.isprintable()
        if name in self._settings.secret_hosts and not (is_one_line and len(value) >= SHORTEST):
            return f"{name} is bound to hosts, so it must be one line of at least {SHORTEST} characters."
        return ""

    @property
    def _settings(self) -> SandboxSettings:
        return self.sandbox.config.settings.sandbox

    def _bound(self, call: CommandCall) -> list[BoundSecret]:
        env = self.sandbox.config.env
        return [BoundSecret(name, env[name], tuple(map(Host.parse, hosts))) for name, hosts in call.bound.items()]

    def _lent(self, call: CommandCall) -> list[BoundSecret]:
        """Each bound secret, for the call's own hosts alone. Its wildcard could take in a free host too."""
        named = [Host.parse(host) for host in call.hosts]
        return [replace(secret, hosts=_within(secret.hosts, named)) for secret in self._bound(call)]

    def _check_secret(self, name: str, call: CommandCall) -> None:
        lendable = self._settings.lendable
        if name not in lendable:
            raise ToolError(
                f"{name} can't be lent. The config's sandbox.secrets lists: {', '.join(lendable) or 'none'}."
            )
        if fault := self.fault_of_secret(name):
            raise ToolError(fault)
        if name in self._settings.secret_hosts and (call.network or call.host):
            hosts = ", ".join(self._settings.secret_hosts[name])
            raise ToolError(f"{name} is bound to {hosts}, and works only with hosts. Leave out network and host.")


def _overlaps_any(host: str, others: Sequence[str]) -> bool:
    return any(Host.parse(host).overlaps(Host.parse(other)) for other in others)


def _within(hosts: Sequence[Host], limits: Sequence[Host]) -> tuple[Host, ...]:
    return tuple(dict.fromkeys(host.narrowed_to(limit) for host in hosts for limit in limits if host.overlaps(limit)))
