"""How Discord is set up, checked and started."""

from urllib.parse import urlencode

from ...config.load import Config
from ...core.contracts.people import Address
from ..protocol import Channel, Finding
from ..registration import ShippedPlatform

TOKEN = "DISCORD_BOT_TOKEN"
_PERMISSIONS = ("view_channel", "send_messages", "attach_files", "read_message_history", "send_messages_in_threads")


class _Discord(ShippedPlatform):
    name = "discord"
    tokens = {TOKEN: "Bot token"}
    steps = (
        "At https://discord.com/developers/applications choose New Application.",
        "On the Bot page, switch on Message Content Intent.",
        "On the same page, choose Reset Token, and copy the token.",
    )

    def adapter(self, config: Config) -> Channel:
        from .adapter import Discord

        return Discord(config.settings.discord, config.env[TOKEN], config.network)

    async def ask(self, config: Config) -> list[Finding]:
        from .checks import check

        return await check(config.settings.discord, config.env[TOKEN], config.network)

    async def look_at_chat(self, config: Config, address: Address) -> None:
        from .checks import look_at_chat

        await look_at_chat(config.settings.discord, config.env[TOKEN], config.network, address)

    async def before_pairing(self, config: Config) -> str:
        link = await invite_link(config)
        return f"Discord lets you write only to a bot that is in one of your servers. This link adds it:\n{link}"


async def invite_link(config: Config, application_id: int | None = None) -> str:
    """The link that adds the bot to a server. Without an id it asks Discord, and raises as `application` does."""
    from discord import Permissions

    from .rest import application

    settings = config.settings.discord
    if application_id is None:
        application_id = (await application(settings, config.env[TOKEN], config.network))["id"]
    permissions = Permissions(**dict.fromkeys(_PERMISSIONS, True), create_public_threads=settings.threads)
    query = {"client_id": application_id, "scope": "bot applications.commands", "permissions": permissions.value}
    return f"https://discord.com/oauth2/authorize?{urlencode(query)}"


PLATFORM = _Discord()
