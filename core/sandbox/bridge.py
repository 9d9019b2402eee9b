"""What a backend needs to connect a command to its proxy."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass

from ...config.hosts import Host
from ...config.network.programs import CERTIFICATE_VARIABLES
from .proxy.git_settings import git_parameters, git_system_config

_CERTIFICATES = ".sayso-certificates.pem"
_GIT_SETTINGS = ".sayso-gitconfig"
_WGET_SETTINGS = ".sayso-wgetrc"
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_OWN_PROXY_VARIABLES = (
    *("PIP_PROXY", "CARGO_HTTP_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
    *("npm_config_proxy", "npm_config_https_proxy"),
)
"""Yarn reads no others. The rest would prefer a proxy that their settings name, which no command can reach."""
_LOOPBACK = ("localhost", "127.0.0.1", "0.0.0.0", "::1")


@dataclass(slots=True)
class Bridge:
    """The way from one command to its proxy in the daemon."""

    channel: socket.socket
    """The proxy serves each TCP socket that is sent over this, a listening or a connected one.

    Bytes that come with no socket say why the bridge has failed. The command itself must never hold the channel.
    """
    hosts: Sequence[Host]
    certificates: bytes = b""
    """The roots that the command should trust, if they are not the system's own."""
    password: str = ""
    """A backend sets this if other programs can reach the proxy's port."""

    @property
    def credentials(self) -> str:
        return f"sayso:{self.password}"

    def furnish(self, home: str, port: int) -> tuple[dict[str, bytes], dict[str, str]]:
        """The files for the command's `HOME`, by name, and the variables that lead it to a port of its loopback."""
        url = f"http://{self.credentials}@127.0.0.1:{port}" if self.password else f"http://127.0.0.1:{port}"
        # A command's loopback is its own, where it may start a server, unless a host names the machine's.
        direct = ",".join(name for name in _LOOPBACK if all(host.name != name for host in self.hosts))
        variables = {**dict.fromkeys(_PROXY_VARIABLES, url), "no_proxy": direct}
        variables |= {name.upper(): value for name, value in variables.items()}
        variables |= dict.fromkeys(_OWN_PROXY_VARIABLES, url)
        variables |= {"NODE_USE_ENV_PROXY": "1", "GIT_CONFIG_PARAMETERS": git_parameters(self.hosts, url)}
        variables["npm_config_update_notifier"] = "false"  # In a new HOME, npm would ask its own registry every time.
        variables["GIT_CONFIG_SYSTEM"] = f"{home}/{_GIT_SETTINGS}"
        files = {_GIT_SETTINGS: git_system_config(self.hosts)}
        if not self.certificates:
            return files, variables
        roots = f"{home}/{_CERTIFICATES}"
        variables |= dict.fromkeys(CERTIFICATE_VARIABLES, roots)
        variables["SYSTEM_WGETRC"] = f"{home}/{_WGET_SETTINGS}"  # With GnuTLS, wget takes roots from no variable.
        files |= {_CERTIFICATES: self.certificates, _WGET_SETTINGS: f"ca_certificate = {roots}\n".encode()}
        return files, variables
