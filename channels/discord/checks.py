"""Checks a Discord bot's token and settings."""

import discord

from ...config.channels import DiscordSettings
from ...config.network import Network
from ...core.contracts.people import Address
from ..protocol import ChannelError, Finding, Refused, SendError
from .rest import Rest, application

_WITHOUT_MESSAGES = (
    discord.ChannelType.category.value,
    discord.ChannelType.forum.value,
    discord.ChannelType.media.value,
)


async def check(settings: DiscordSettings, token: str, network: Network) -> list[Finding]:
    try:
        app = await application(settings, token, network)
    except ChannelError:
        fix = "Reset the token on the Bot page of the Developer Portal, and put it in DISCORD_BOT_TOKEN."
        return [Finding(False, "Discord refused the token.", fix)]
    except SendError as problem:
        return [Finding(False, f"Discord can't be reached: {problem}", "Check the network and discord.api_url.")]
    findings = [Finding(True, f"Discord knows the bot as {app['name']}.")]
    flags = app.get("flags", 0)
    if flags & (discord.ApplicationFlags(gateway_message_content=True, gateway_message_content_limited=True)).value:
        findings.append(Finding(True, "Discord's Message Content intent is on."))
    else:
        fix = "Switch it on under Privileged Gateway Intents on the Bot page of the Developer Portal."
        findings.append(Finding(False, "Discord's Message Content intent is off.", fix))
    if app.get("interactions_endpoint_url"):
        fix = "Clear Interactions Endpoint URL on the General Information page of the Developer Portal."
        findings.append(Finding(False, "Discord sends this bot's clicks and slash commands to a URL instead.", fix))
    if app.get("approximate_guild_count") == 0:
        findings.append(Finding(True, "The bot is in no Discord server.", "Open the link from `sayso discord invite`."))
    return findings


async def look_at_chat(settings: DiscordSettings, token: str, network: Network, address: Address) -> None:
    """Raises `SendError` if the bot can't see the channel, or nobody can post in it. Only a send can test a DM."""
    if address.private:
        return
    rest = Rest(settings, token, network)
    try:
        await rest.open()
        channel = await rest.channel("GET", address.thread or address.chat)
    finally:
        await rest.close()
    if channel.get("type") in _WITHOUT_MESSAGES:
        raise Refused("it is a forum or a category, which takes no messages")
