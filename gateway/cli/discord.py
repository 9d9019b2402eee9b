"""`sayso discord`: setting up the Discord bot."""

import click

from ...channels.discord.platform import TOKEN, invite_link
from ...channels.protocol import ChannelError, SendError
from ...config.load import load
from ._shared import asynchronous


@click.group("discord")
def command() -> None:
    """Set up the Discord bot."""


@command.command()
@click.option("--application-id", type=click.IntRange(1), help="Use this id instead of asking Discord for the token's.")
@asynchronous
async def invite(application_id: int | None) -> None:
    """Print the link that adds the bot to a server, with the permissions that it needs."""
    config = load()
    if application_id is None and not config.env.get(TOKEN):
        raise click.ClickException(f"Put {TOKEN} in {config.home / '.env'}, or give --application-id.")
    try:
        click.echo(await invite_link(config, application_id))
    except ChannelError as problem:
        raise click.ClickException(str(problem)) from None
    except SendError as problem:
        raise click.ClickException(f"Discord can't be reached: {problem}. Or give --application-id.") from None
