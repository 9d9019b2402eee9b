"""The questions of `sayso setup`. Unattended, each has its default as its answer."""

from dataclasses import dataclass

import click
from pydantic import TypeAdapter, ValidationError

from ...channels.protocol import Finding
from ...config.fields import Url
from ...config.load import Config
from ..daemon.wiring import known_secrets
from ..doctor.network import local_servers_by_proxy
from ._findings import print_finding


def heading(title: str) -> None:
    click.secho(f"\n{title}", bold=True)


@dataclass(slots=True)
class SetupQuestions:
    """Puts the questions of one `sayso setup`, and remembers whether any check has failed."""

    interactive: bool
    checks: bool
    failed: bool = False

    def text(self, label: str, default: str) -> str:
        return str(click.prompt(label, default=default or None)).strip() if self.interactive else default

    def url(self, label: str, default: str) -> str:
        while self.interactive:
            try:
                return TypeAdapter[str](Url).validate_python(self.text(label, default))
            except ValidationError:
                click.echo("Write it like http://127.0.0.1:8000/v1.")
        return default

    def secret(self, label: str, known: str) -> str:
        if not self.interactive:
            return known
        hint = "hidden; Enter keeps the one that is set" if known else "hidden"
        typed = click.prompt(f"{label} [{hint}]", default="", hide_input=True, show_default=False)
        return str(typed).strip().strip("'\"") or known

    def report(self, config: Config, findings: list[Finding]) -> bool:
        """Prints them. Returns whether all is well."""
        well = all(finding.ok for finding in findings)
        for finding in known_secrets(config).scrub(findings if well else [*findings, *local_servers_by_proxy(config)]):
            print_finding(finding, "  ")
        self.failed |= not (well or self.interactive)
        return well
