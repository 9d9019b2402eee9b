"""How each platform is set up and checked."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ...channels.protocol import Finding
from ...config.load import Config


@dataclass(frozen=True, slots=True)
class Platform:
    """A chat platform as `setup` and `doctor` know it: its tokens, the steps to get them, and its check."""

    name: str
    tokens: dict[str, str]
    """What people call each, by variable, in the order in which `ask_platform` takes them."""
    ask_platform: Callable[..., Awaitable[list[Finding]]]
    """Takes the config and the tokens. Each imports its platform's library itself, so an unused one never loads."""
    steps: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def is_set(self, config: Config) -> bool:
        return any(map(config.env.get, self.tokens))

    async def check(self, config: Config) -> list[Finding]:
        tokens = {name: config.env.get(name, "") for name in self.tokens}
        for name, token in tokens.items():
            if not all("!" <= character <= "~" for character in token):
                return [Finding(False, f"{name} holds a character that no token has.", "Copy the token again.")]
        return await self.ask_platform(config, *tokens.values())


async def _ask_telegram(config: Config, token: str) -> list[Finding]:
    from ...channels.telegram.checks import check

    return await check(config.settings.telegram, token)


async def _ask_slack(config: Config, bot_token: str, app_token: str) -> list[Finding]:
    from ...channels.slack.checks import check

    return await check(config.settings.slack, bot_token, app_token)


async def _ask_discord(config: Config, token: str) -> list[Finding]:
    from ...channels.discord.checks import check

    return await check(config.settings.discord, token)


PLATFORMS = (
    Platform(
        "telegram",
        {"TELEGRAM_BOT_TOKEN": "Bot token"},
        _ask_telegram,
        ("Open https://t.me/BotFather and send /newbot.", "Pick a name, and copy the token that it gives."),
    ),
    Platform(
        "slack",
        {"SLACK_BOT_TOKEN": "Bot User OAuth Token (xoxb-…)", "SLACK_APP_TOKEN": "App-level token (xapp-…)"},
        _ask_slack,
        (
            "At https://api.slack.com/apps, create an app from the manifest below.",
            "Under OAuth & Permissions, install it, and copy the bot token.",
            "Under Basic Information, make an app-level token with connections:write.",
        ),
    ),
    Platform(
        "discord",
        {"DISCORD_BOT_TOKEN": "Bot token"},
        _ask_discord,
        (
            "At https://discord.com/developers/applications choose New Application.",
            "On the Bot page, switch on Message Content Intent.",
            "On the same page, choose Reset Token, and copy the token.",
        ),
    ),
)
