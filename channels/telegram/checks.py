"""Checks a Telegram bot's token and settings."""

import contextlib

from telegram import Bot, error

from ...config.channels import TelegramSettings
from ...config.network import Network
from ...core.contracts.people import Address
from ..protocol import Finding, Moved
from .adapter import Telegram
from .request import Transport


async def check(settings: TelegramSettings, token: str, network: Network) -> list[Finding]:
    transport = Transport(network)
    bot = Bot(token, f"{settings.api_url.rstrip('/')}/bot", request=transport, get_updates_request=transport)
    try:
        me = await bot.get_me()
    except error.InvalidToken:
        return [Finding(False, "Telegram refused the token.", "Copy TELEGRAM_BOT_TOKEN again from @BotFather.")]
    except error.TelegramError as problem:
        reason = problem.message.replace(token, "…")
        return [Finding(False, f"Telegram can't be reached: {reason}", "Check the network and telegram.api_url.")]
    finally:
        await transport.shutdown()
    privacy = Finding(
        True,
        "Telegram's privacy mode is on, so in groups the bot sees commands and replies, but not mentions.",
        "For groups, send /setprivacy to @BotFather, choose Disable, and add the bot to each group again.",
    )
    return [
        Finding(True, f"Telegram knows the bot as @{me.username}."),
        Finding(True, "Telegram's privacy mode is off.") if me.can_read_all_group_messages else privacy,
    ]


async def look_at_chat(settings: TelegramSettings, token: str, network: Network, address: Address) -> None:
    """Raises `SendError` if the bot can't post there."""
    telegram = Telegram(settings, token, network)
    try:
        with contextlib.suppress(Moved):  # The group became a supergroup, and Sayso follows it.
            await telegram.chat(address)
    finally:
        await telegram.close()
