"""`sayso slack`: setting up the Slack app."""

import json
import re

import click

from ...channels.slack.manifest import COMMAND, manifest


@click.group("slack")
def command() -> None:
    """Set up the Slack app."""


@command.command("manifest")
@click.option("--name", default="Sayso", show_default=True, help="The name of the app and its bot.")
@click.option("--command", "slash", default=COMMAND, show_default=True, help="The app's slash command.")
def print_manifest(name: str, slash: str) -> None:
    """Print the manifest to create the app from, with the fewest scopes that work."""
    if not 1 <= len(name := name.strip()) <= 35:
        raise click.BadParameter("Slack takes 1 to 35 characters.", param_hint="--name")
    if not re.fullmatch(r"/[a-z0-9_-]{1,31}", slash := "/" + slash.removeprefix("/")):
        raise click.BadParameter("Use up to 31 lower-case letters, digits, - and _.", param_hint="--command")
    click.echo(json.dumps(manifest(name, slash), indent=2, ensure_ascii=False))
