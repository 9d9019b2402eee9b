"""`sayso discord`: setting up the Discord bot."""

from urllib.parse import urlencode

import click

from ...channels.protocol import ChannelError, SendError
from ...config.load import load
from ._shared import asynchronous

_PERMISSIONS = ("view_channel", "send_messages", "attach_files", "read_message_history", "send_messages_in_threads")


@click.group("discord")
def command() -> None:
    """Set up the Discord bot."""


@command.command()
@click.option("--application-id", type=click.IntRange(1), help="Use this id instead of asking Discord for the token's.")
@asynchronous
async def invite(application_id: int | None) -> None:
    """Print the link that adds the bot to a server, with the permissions that it needs."""
    from discord import Permissions

    from ...channels.discord.rest import application

    config = load()
    settings = config.settings.discord
    if application_id is None:
        if not (token := config.env.get("DISCORD_BOT_TOKEN")):
            raise click.ClickException(f"Put DISCORD_BOT_TOKEN in {config.home / '.env'}, or give --application-id.")
        try:
            application_id = (await application(settings, token))["id"]
        except ChannelError as problem:
            raise click.ClickException(str(problem)) from None
        except SendError as problem:
            raise click.ClickException(f"Discord can't be reached: {problem}. Or give --application-id.") from None
    permissions = Permissions(**dict.fromkeys(_PERMISSIONS, True), create_public_threads=settings.threads)
    query = {"client_id": application_id, "scope": "bot applications.commands", "permissions": permissions.value}
    click.echo(f"https://discord.com/oauth2/authorize?{urlencode(query)}")
