"""Has git use a command's bound secrets, with no change to a repository or to the user's own settings."""

from collections.abc import Iterator, Sequence

from ....config.hosts import Host
from .bound_secrets import BoundSecret

_USER = "x-access-token"
"""The name that goes with a token, unless a remote's URL gives one. Forges ask for this one, or take any."""


def git_variables(secrets: Sequence[BoundSecret]) -> dict[str, str]:
    """Of several secrets for one host, git gets the first."""
    by_host = {host: secret for secret in reversed(secrets) for host in secret.hosts}
    settings = [setting for host, secret in by_host.items() for setting in _settings(host, secret)]
    variables = {"GIT_CONFIG_COUNT": str(len(settings))} if settings else {}
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables


def _settings(host: Host, secret: BoundSecret) -> Iterator[tuple[str, str]]:
    site = f"https://{host}"
    yield f"credential.{site}.username", _USER
    yield f"credential.{site}.helper", ""  # An empty one puts the user's own helpers aside.
    yield f"credential.{site}.helper", f"!echo password={secret.placeholder}; :"
    if not host.is_wildcard:  # The command has no key for SSH, and the same repository is there over HTTPS.
        yield f"url.{site}/.insteadOf", f"git@{Host(host.name)}:"
        yield f"url.{site}/.insteadOf", f"ssh://git@{Host(host.name)}/"
