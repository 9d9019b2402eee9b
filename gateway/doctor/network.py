"""Says which proxies and trusted roots are in use. The checks of the model and the platforms then go through them."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ...channels.protocol import Finding
from ...config.hosts import Host
from ...config.load import Config
from ...config.network import Network, NetworkError
from ...config.network.failures import advice_if_local
from ...config.network.programs import PROXY_VARIABLES
from ...config.network.proxies import exceptions, proxies_with_credentials, usual_proxy
from ...config.network.trust import Trust

_MEND = "Correct it in .env or in the environment."
_ORIGIN = re.compile(r"(?:http|ws)(?P<tls>s?)://(?:[^/@\s]*@)?(?P<host>[^/?#\s]+)\S*")


def check_network(config: Config) -> list[Finding]:
    """It blocks."""
    proxies = [*_proxies(config.network), *local_servers_by_proxy(config), *_mcp_servers_with_no_proxy(config)]
    return [*proxies, _roots(config.network.trust)]


def local_servers_by_proxy(config: Config) -> list[Finding]:
    """A note on each server in the config that looks local, and that `NO_PROXY` doesn't list."""
    findings = []
    for url in filter(None, map(_ORIGIN.fullmatch, _texts(config.settings.model_dump(exclude={"http"})))):
        with suppress(ValueError, NetworkError):
            host = Host.parse(url["host"])
            server = Host(host.name, host.port or (443 if url["tls"] else 80))
            proxy = config.network.proxy_for(server, is_plain_http=not url["tls"])
            if proxy and (advice := advice_if_local(server)):
                findings.append(Finding(True, f"Requests to {server} go through {proxy}.", f"{advice}."))
    return list(dict.fromkeys(findings))


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | tuple | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def _mcp_servers_with_no_proxy(config: Config) -> list[Finding]:
    proxies = proxies_with_credentials(config.env)
    names = [
        name
        for name, server in config.settings.mcp_servers.items()
        if server.command and not server.disabled and server.env.keys().isdisjoint(PROXY_VARIABLES)
    ]
    if not (proxies and names):
        return []
    text = f"The proxy has a password, so these MCP servers are not told of it: {', '.join(names)}."
    return [Finding(True, text, f'If one needs it, put HTTPS_PROXY = "${{{proxies[0].variable}}}" in its env.')]


def _proxies(network: Network) -> list[Finding]:
    try:
        secure, plain = (usual_proxy(network.env, is_plain_http=is_plain) for is_plain in (False, True))
    except NetworkError as error:
        return [Finding(False, f"{error}.", _MEND)]
    if not (secure or plain):
        return [Finding(True, "No proxy is set, so connections are direct.")]
    if secure == plain:
        findings = [Finding(True, f"Connections go through {secure}.")]
    else:
        ways = [f"goes through {proxy}" if proxy else "is direct" for proxy in (secure, plain)]
        fix = "" if secure else "Nearly all of Sayso's connections are HTTPS, so set HTTPS_PROXY too."
        findings = [Finding(True, f"HTTPS {ways[0]}, and plain HTTP {ways[1]}.", fix)]
    if direct := exceptions(network.env):
        findings.append(Finding(True, f"NO_PROXY has these reached directly: {', '.join(direct)}."))
    return findings


def _roots(trust: Trust) -> Finding:
    try:
        _ = trust.context
    except NetworkError as error:
        return Finding(False, f"{error}.", _MEND)
    places = [f"{trust.file} (SSL_CERT_FILE)" if trust.is_custom else str(trust.file)]
    places += [f"{folder} (SSL_CERT_DIR)" if trust.env.get("SSL_CERT_DIR") else str(folder) for folder in trust.folders]
    return Finding(True, f"The trusted roots are those in {' and '.join(places)}.")
