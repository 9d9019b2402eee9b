"""How Telegram is set up, checked and started."""

from ...config.load import Config
from ...core.contracts.people import Address
from ..protocol import Channel, Finding
from ..registration import ShippedPlatform

_TOKEN = "TELEGRAM_BOT_TOKEN"


class _Telegram(ShippedPlatform):
    name = "telegram"
    tokens = {_TOKEN: "Bot token"}
    steps = ("Open https://t.me/BotFather and send /newbot.", "Pick a name, and copy the token that it gives.")
    has_short_threads = False

    def adapter(self, config: Config) -> Channel:
        from .adapter import Telegram

        return Telegram(config.settings.telegram, config.env[_TOKEN], config.network)

    async def ask(self, config: Config) -> list[Finding]:
        from .checks import check

        return await check(config.settings.telegram, config.env[_TOKEN], config.network)

    async def look_at_chat(self, config: Config, address: Address) -> None:
        from .checks import look_at_chat

        await look_at_chat(config.settings.telegram, config.env[_TOKEN], config.network, address)


PLATFORM = _Telegram()
