"""Checks a Slack app's two tokens and its scopes."""

from ...config.channels import SlackSettings
from ...config.network import Network
from ...core.contracts.people import Address
from ..protocol import Finding, Refused, SendError
from .manifest import OPTIONAL, SCOPES
from .web import BadToken, Denied, WebApi

BOT_TOKEN_FIX = "Copy the Bot User OAuth Token (xoxb-…) from the app's OAuth & Permissions page."
APP_TOKEN_FIX = "Make an app-level token (xapp-…) with the scope connections:write on the app's Basic Information page."


def misplaced(bot_token: str, app_token: str) -> list[Finding]:
    """Tokens that are missing or of the wrong kind."""
    tokens = [
        ("SLACK_BOT_TOKEN", bot_token, "xoxb-", BOT_TOKEN_FIX),
        ("SLACK_APP_TOKEN", app_token, "xapp-", APP_TOKEN_FIX),
    ]
    return [
        Finding(False, f"{name} does not start with {start}." if token else f"{name} is not set.", fix)
        for name, token, start, fix in tokens
        if not token.startswith(start)
    ]


async def check(settings: SlackSettings, bot_token: str, app_token: str, network: Network) -> list[Finding]:
    if wrong := misplaced(bot_token, app_token):
        return wrong
    web = WebApi(settings.api_url, bot_token, network)
    try:
        return [*await _bot(web), await _app(web, app_token)]
    except SendError as problem:
        return [Finding(False, f"{problem}.", "Check the network and slack.api_url.")]
    finally:
        await web.close()


async def look_at_chat(settings: SlackSettings, bot_token: str, network: Network, address: Address) -> None:
    """Raises `SendError` if the bot can't post there."""
    web = WebApi(settings.api_url, bot_token, network)
    try:
        if address.chat.startswith(("U", "W")):
            await web.call("users.info", user=address.chat)
            return
        channel = (await web.call("conversations.info", channel=address.chat)).get("channel", {})
    except Denied as problem:
        if problem.code == "missing_scope":  # Posting needs none of these, so there is no telling.
            return
        raise
    finally:
        await web.close()
    if channel.get("is_archived"):
        raise Refused("the channel is archived")
    if not channel.get("is_member", True):
        raise Refused("the bot is not in the channel")


async def _bot(web: WebApi) -> list[Finding]:
    try:
        me = await web.call("auth.test")
    except BadToken:
        return [Finding(False, "Slack refused SLACK_BOT_TOKEN.", BOT_TOKEN_FIX)]
    granted = {scope.strip() for scope in me.headers.get("X-OAuth-Scopes", "").split(",")}
    lacking = [
        Finding(
            scope in OPTIONAL,
            f"The Slack app lacks the scope {scope}, which it needs to {purpose}.",
            "Add it on the app's OAuth & Permissions page, and reinstall the app.",
        )
        for scope, purpose in SCOPES.items()
        if scope not in granted
    ]
    return [
        Finding(True, f"Slack knows the bot as @{me['user']} in {me['team']} (slack:{me['team_id']})."),
        *(lacking or [Finding(True, "The Slack app has every scope that it needs.")]),
    ]


async def _app(web: WebApi, app_token: str) -> Finding:
    try:
        await web.socket_url(app_token)
    except (BadToken, Denied):
        return Finding(False, "Slack refused SLACK_APP_TOKEN.", APP_TOKEN_FIX)
    return Finding(True, "Slack accepts the app token for Socket Mode.")
