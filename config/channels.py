"""Settings for the chat platforms."""

from pydantic import Field

from .fields import Duration, Section, Url


class PlatformSettings(Section):
    """The base of a platform's table. A route can name each platform that has one in `Settings`."""


class TelegramSettings(PlatformSettings):
    """Starts when `TELEGRAM_BOT_TOKEN` is set."""

    api_url: Url = Field(default="https://api.telegram.org", description="The Bot API server.")
    poll_timeout: Duration = Field(default=30, description="How long one poll for updates stays open.")


class SlackSettings(PlatformSettings):
    """Starts when `SLACK_BOT_TOKEN` and `SLACK_APP_TOKEN` are set."""

    api_url: Url = Field(default="https://slack.com/api/", description="The Web API.")


class DiscordSettings(PlatformSettings):
    """Starts when `DISCORD_BOT_TOKEN` is set."""

    api_url: Url = Field(default="https://discord.com/api/v10", description="The REST API.")
    gateway_url: Url = Field(default="wss://gateway.discord.gg", description="The gateway.")
    threads: bool = Field(
        default=True, description="A mention in a channel opens a thread. Off, it is answered in place."
    )


class MatrixSettings(PlatformSettings):
    """Starts when `MATRIX_ACCESS_TOKEN` is set. It needs the extra `matrix`."""

    homeserver: Url | None = Field(default=None, description="The homeserver, such as `https://matrix.example.org`.")
    threads: bool = Field(default=True, description="A mention in a room opens a thread. Off, it is answered in place.")
    events_per_second: float = Field(
        default=0.2,
        ge=0.001,
        le=10_000,
        description="What the homeserver allows the bot, which is `rc_message.per_second` in Synapse. "
        "Previews use only what is spare, so raise this if the bot's limit is lifted.",
    )


class DeliverySettings(Section):
    """How replies go out."""

    previews: bool = Field(default=True, description="Show a reply while it is being written.")
    pacing: bool = Field(
        default=True, description="Keep within each platform's rate limits. Turn off only for a local server."
    )
