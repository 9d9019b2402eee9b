"""Has git use a command's proxy and its bound secrets, with no change to a repository or to the user's own settings."""

from collections.abc import Iterator, Sequence

from ....config.hosts import Host
from .bound_secrets import BoundSecret

_USER = "x-access-token"
"""The name that goes with a token, unless a URL or the user's settings give one. Forges ask for this, or take any."""
_WILDCARD_LABELS = 4
"""The most labels in front of a wildcard's domain that git gets a secret for. Its own `*` stands for just one."""
_MAX_OWN_PROXIES = 200
"""The most hosts for which a user's `http.URL.proxy` is put aside too, since a variable's size is limited."""
_NOT_FOR_HTTPS = (22, 80)
"""The ports of SSH and of plain HTTP. For an SSH remote, a model may well name the first."""
_SSH_STARTS = ("git@{}:", "{}:", "ssh://git@{}/", "ssh://git@{}:22/", "ssh://{}/")


def git_variables(secrets: Sequence[BoundSecret]) -> dict[str, str]:
    """The variables that give git its credentials.

    Of several secrets for one host, git gets the first that names it outright, or else the first with a wildcard.
    """
    bindings = [(host, secret) for secret in secrets for host in secret.hosts]
    bindings.sort(key=lambda binding: binding[0].is_wildcard)
    settings = []
    for host, secret in reversed(bindings):  # Each puts aside the helpers before it, the user's own among them.
        helper = f"!grep -q ^username= || echo username={_USER}; echo password={secret.placeholder}; :"
        for site in _sites(host):
            settings += [(f"credential.{site}.helper", ""), (f"credential.{site}.helper", helper)]
    variables = {"GIT_CONFIG_COUNT": str(len(settings))} if settings else {}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def git_parameters(hosts: Sequence[Host], proxy: str) -> str:
    """For `GIT_CONFIG_PARAMETERS`. Git would prefer a proxy that the user's settings name, which it can't reach."""
    keys = ["http.proxy", *(f"http.https://{host}.proxy" for host in hosts[:_MAX_OWN_PROXIES])]
    return " ".join(f"'{key}={proxy}'" for key in keys)


def git_system_config(hosts: Sequence[Host]) -> bytes:
    """The file for `GIT_CONFIG_SYSTEM`, which has git reach these hosts over HTTPS. The proxy carries no SSH.

    Many people have git turn HTTPS into SSH. Of two such rules git takes the one that it reads first, so only the
    system's file can prevent that.
    """
    lines = []
    for host in hosts:
        if host.is_wildcard or host.port in _NOT_FOR_HTTPS:
            continue
        site = f"https://{host}/"
        lines += [f'[url "{site}"]', f"\tinsteadOf = {site}", f"\tpushInsteadOf = {site}"]
        lines += [f"\tinsteadOf = {start.format(Host(host.name))}" for start in _SSH_STARTS]
    return "\n".join([*lines, "[include]", "\tpath = /etc/gitconfig", ""]).encode()


def _sites(host: Host) -> Iterator[str]:
    """The URLs by which git's settings name all that the host stands for."""
    for more in range(_WILDCARD_LABELS if host.is_wildcard else 1):
        yield f"https://{'*.' * more}{host}"
