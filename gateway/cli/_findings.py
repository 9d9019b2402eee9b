"""Prints what a check found."""

import shutil
import sys
import textwrap

import click

from ...channels.protocol import Finding
from ...core.text.invisible import printable

_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red", "skip": "yellow"}


def print_finding(finding: Finding, lead: str = "", *, skipped: bool = False) -> None:
    """Its fix may end with commands, each on a line that starts with `$ `."""
    word = "FAIL"
    if skipped:
        word = "skip"
    elif finding.ok:
        word = "note" if finding.fix else "ok"
    margin = " " * (len(lead) + 6)
    click.echo(
        f"{click.style(lead, bold=True)}{click.style(word.ljust(6), _COLOURS[word])}{_fit(finding.text, margin)}"
    )
    if finding.fix:
        advice, *commands = finding.fix.split("\n$ ")
        click.echo(margin + _fit(f"→ {advice}", margin))
        for command in commands:  # One that was wrapped could not be pasted.
            click.echo(f"{margin}  {printable(command)}")


def _fit(text: str, margin: str) -> str:
    text = printable(text)
    width = max(30, shutil.get_terminal_size().columns - len(margin)) if sys.stdout.isatty() else len(text) + 1
    return f"\n{margin}".join(textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False))
