"""How Slack is set up, checked and started."""

import json

from ...config.load import Config
from ...core.contracts.people import Address
from ..protocol import Channel, Finding
from ..registration import ShippedPlatform
from .manifest import COMMAND, manifest

_BOT_TOKEN, _APP_TOKEN = "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"


class _Slack(ShippedPlatform):
    name = "slack"
    tokens = {_BOT_TOKEN: "Bot User OAuth Token (xoxb-…)", _APP_TOKEN: "App-level token (xapp-…)"}
    steps = (
        "At https://api.slack.com/apps, create an app from the manifest below.",
        "Under OAuth & Permissions, install it, and copy the bot token.",
        "Under Basic Information, make an app-level token with connections:write.",
    )

    def adapter(self, config: Config) -> Channel:
        from .adapter import Slack

        return Slack(config.settings.slack, *_tokens(config), config.network)

    async def ask(self, config: Config) -> list[Finding]:
        from .checks import check

        return await check(config.settings.slack, *_tokens(config), config.network)

    async def look_at_chat(self, config: Config, address: Address) -> None:
        from .checks import look_at_chat

        await look_at_chat(config.settings.slack, config.env[_BOT_TOKEN], config.network, address)

    def to_paste(self) -> str:
        return json.dumps(manifest("Sayso", COMMAND), separators=(",", ":"))


def _tokens(config: Config) -> tuple[str, str]:
    return config.env.get(_BOT_TOKEN, ""), config.env.get(_APP_TOKEN, "")


PLATFORM = _Slack()
