"""Says which sandbox confines commands, whether it can limit them to hosts, and what in `[sandbox]` can't work."""

from collections.abc import Iterator
from pathlib import Path

from ...channels.protocol import Finding
from ...config.hosts import Host
from ...config.load import Config
from ...core.sandbox.lending import Lending
from ...core.sandbox.sandbox import Sandbox
from ...core.sandbox.seatbelt.launching import find_program
from ...core.web.addresses import reachable

_GET_BUBBLEWRAP = "Install bubblewrap, and allow it user namespaces (docs/security.md)."


def check_sandbox(config: Config) -> list[Finding]:
    """It blocks, and contacts no host."""
    sandbox = Sandbox(config, {})
    return [_backend(sandbox), _hosts(sandbox), *_secrets(sandbox), *_private_hosts(config)]


def has_seatbelt(sandbox: Sandbox) -> bool:
    """Whether the machine has `sandbox-exec`, as a Mac does."""
    return find_program(sandbox.trusted_path(Path.cwd())) is not None


def _backend(sandbox: Sandbox) -> Finding:
    backend, wanted = sandbox.backend, sandbox.config.settings.sandbox.backend
    text = f"Commands are confined by: {backend}."
    if backend.kind in ("bubblewrap", wanted):
        return Finding(True, text)
    if backend.kind != "none":
        return Finding(True, text, _GET_BUBBLEWRAP)
    return Finding(False, text, f'{_stronger_sandbox(sandbox)} Or set sandbox.backend = "none".')


def _stronger_sandbox(sandbox: Sandbox) -> str:
    """How to get one on this machine."""
    wanted = sandbox.config.settings.sandbox.backend
    if has_seatbelt(sandbox):
        if wanted == "seatbelt":
            return "Run Sayso in a Linux virtual machine."
        return "Run `sayso setup`, which tries Seatbelt, the sandbox of macOS."
    if wanted in ("auto", "bubblewrap"):
        return _GET_BUBBLEWRAP
    return f'Remove sandbox.backend = "{wanted}" from the config.'


def _hosts(sandbox: Sandbox) -> Finding:
    """To have no `hosts` is a fault only if the config counts on them."""
    if not sandbox.why_no_hosts:
        return Finding(True, "A command can be limited to the hosts on its card.")
    text = f"A command can't be limited to hosts: {sandbox.why_no_hosts}."
    idle = " and ".join(sandbox.config.settings.sandbox.needing_hosts)
    if not idle:
        return Finding(True, text, "One that needs the network asks for all of it.")
    fix = f"Remove {idle}. A secret that is only in sandbox.secrets is lent with its real value."
    if sandbox.backend.kind in ("landlock", "none"):
        fix = f"{_stronger_sandbox(sandbox)} Or: {fix}"
    return Finding(False, f"{text} So {idle} can't work.", fix)


def _secrets(sandbox: Sandbox) -> Iterator[Finding]:
    settings = sandbox.config.settings.sandbox
    for name in settings.lendable:
        if fault := Lending(sandbox).fault_of_secret(name):
            key = "secret_hosts" if name in settings.secret_hosts else "secrets"
            yield Finding(False, fault, f"Set it in {sandbox.config.home / '.env'}, or take it out of sandbox.{key}.")
    for name, hosts in settings.secret_hosts.items():
        for host in hosts:
            if Host.parse(host).port == 80:
                text = f"{name} is bound to {host}, but a secret is sent only over HTTPS."
                yield Finding(False, text, "Leave out the port, or name the one for HTTPS.")


def _private_hosts(config: Config) -> Iterator[Finding]:
    """Those that the proxy would refuse, as far as that shows without looking a name up."""
    settings = config.settings.sandbox
    named = [*settings.hosts, *(host for hosts in settings.secret_hosts.values() for host in hosts)]
    for host in map(Host.parse, dict.fromkeys(named)):
        if not (host.is_address or host.name == "localhost"):
            continue
        address = host.name if host.is_address else "127.0.0.1"
        if not reachable(address, config.settings.web.allow_networks):
            text = f"{host} is a private or local address, so commands can't reach it."
            yield Finding(False, text, "List it in web.allow_networks, which opens it to web_fetch too.")
