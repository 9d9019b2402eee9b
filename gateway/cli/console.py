"""`sayso console`: a sign-in link for the local owner."""

import click

from ...config.load import load
from ..console.greeting import why_no_link
from ._daemon import api
from ._shared import asynchronous


@click.command("console")
@asynchronous
async def command() -> None:
    """Print a link that signs the local owner in to the web console, once."""
    if reason := why_no_link(load()):
        raise click.ClickException(reason)
    async with api() as call:
        click.echo((await call("POST", "/console/links"))["link"])
