"""How each platform is set up and checked."""

import importlib
from dataclasses import dataclass

from ...channels.protocol import Finding
from ...config.load import Config


@dataclass(frozen=True, slots=True)
class Platform:
    name: str
    tokens: dict[str, str]
    """What people call each, by variable, in the order that its `check` takes them."""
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
        checks = importlib.import_module(f"sayso.channels.{self.name}.checks")
        findings: list[Finding] = await checks.check(getattr(config.settings, self.name), *tokens.values())
        return findings


PLATFORMS = (
    Platform(
        "telegram",
        {"TELEGRAM_BOT_TOKEN": "Bot token"},
        ("Open https://t.me/BotFather and send /newbot.", "Pick a name, and copy the token that it gives."),
    ),
    Platform(
        "slack",
        {"SLACK_BOT_TOKEN": "Bot User OAuth Token (xoxb-…)", "SLACK_APP_TOKEN": "App-level token (xapp-…)"},
        (
            "At https://api.slack.com/apps, create an app from the manifest below.",
            "Under OAuth & Permissions, install it, and copy the bot token.",
            "Under Basic Information, make an app-level token with connections:write.",
        ),
    ),
    Platform(
        "discord",
        {"DISCORD_BOT_TOKEN": "Bot token"},
        (
            "At https://discord.com/developers/applications choose New Application.",
            "On the Bot page, switch on Message Content Intent.",
            "On the same page, choose Reset Token, and copy the token.",
        ),
    ),
)
