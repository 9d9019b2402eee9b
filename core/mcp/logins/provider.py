"""Speaks OAuth with one server's provider, through the official SDK. That is a heavy import, so this one is too."""

import contextlib
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthorizationRequest,
    Challenge,
    OAuthApp,
    OAuthError,
    OAuthUnavailableError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
)

from ....config.load import Config
from ....config.mcp import McpOAuth
from ....config.network import network_error_in
from ...contracts.tools import ToolError
from ...secrets.login_addresses import RETURN_PATH, ReturnAddress
from ...text.markup import clip
from ...web.dialing import PrivateAddress, UnknownName, addresses_of
from .files import LoginFiles
from .masks import LoginMasks
from .records import Attempt
from .token_store import TokenStore

_CAUSES = {
    "access_denied": "access was refused on the provider's page",
    "expired": "its link has expired",
    "unknown_state": "its link has expired",
    "settings_changed": "the server's settings have changed meanwhile",
    "insecure_server_url": "a token is sent only over HTTPS, and the config gives an http:// address",
    "metadata_not_found": "it offers no login by OAuth. It may need none, or a key in its headers",
    "pkce_not_advertised": "its provider doesn't offer PKCE, which MCP requires",
    "resource_mismatch": "the server says that its address is another than the config's",
    "issuer_not_listed": "the server doesn't name the provider that oauth.issuer gives",
    "scope_excluded": "the server needs a scope that oauth.scopes leaves out",
}
"""By the SDK's `reason`, where its own message speaks to a programmer."""


class Provider:
    """The provider of one server's logins. Its methods raise `ToolError`, with a cause that follows a colon."""

    def __init__(self, name: str, url: str, oauth: McpOAuth, config: Config, masks: LoginMasks) -> None:
        self._name, self._url, self._oauth, self._config = name, url, oauth, config
        self._app = OAuthApp(
            "Sayso",
            store=TokenStore(LoginFiles(config.home), masks),
            server_settings={url: self._settings()},
            http_client_factory=partial(
                config.network.httpx2_client, event_hooks={"request": [self._refuse_private_address]}
            ),
        )

    def auth(self, person_id: str) -> UserAuth:
        """Sends this person's token to the server, and to no other address, and refreshes it."""
        with _as_tool_error():
            return self._app.auth(self._url, user_id=person_id, account=self._name)

    async def start(self, person_id: str, returns_to: str, challenge: dict[str, str] | None) -> AuthorizationRequest:
        auth = self.auth(person_id)
        with _as_tool_error():
            if self._oauth.client_id and not self._oauth.issuer:
                issuer = (await auth.discover()).authorization_server.issuer
                raise ToolError(
                    f"its oauth.client_id needs oauth.issuer in the config. The server names {clip(issuer, 200)}, "
                    "which an owner should check"
                )
            return await auth.start_authorization(
                None if challenge is None else Challenge(server_url=self._url, params=challenge),
                session_id=person_id,
                redirect_uri=f"{returns_to}{RETURN_PATH}{{issuer_hash}}",
            )

    async def finish(self, attempt: Attempt, returned: ReturnAddress) -> None:
        """The caller has made sure that the address comes from the person who began the attempt."""
        address = f"{attempt.returns_to}{RETURN_PATH}{returned.provider}?{returned.query}"
        with _as_tool_error():
            await self._app.finish_authorization(address, user_id=attempt.person.id, session_id=attempt.person.id)

    async def works(self, person_id: str) -> bool:
        """As far as is known, without asking the provider."""
        with _as_tool_error():
            return (await self.auth(person_id).status()).state == "authorized"

    async def end(self, person_id: str) -> bool:
        """Remove the person's tokens, and return whether the provider has revoked them too."""
        with _as_tool_error():
            return await self.auth(person_id).delete_tokens()

    def _settings(self) -> ServerSettings:
        oauth, client = self._oauth, None
        secret = self._config.env.get(oauth.client_secret_env)
        if oauth.client_secret_env and not secret:
            raise ToolError(f"{oauth.client_secret_env} is not set")
        if oauth.client_id and oauth.issuer:
            client = RegisteredClient(issuer=oauth.issuer, client_id=oauth.client_id, client_secret=secret)
        try:
            return ServerSettings(client=client, issuer=oauth.issuer or None, scopes=oauth.scopes)
        except ValueError as error:
            raise ToolError(f"its oauth table is wrong: {error}") from None

    async def _refuse_private_address(self, request: httpx2.Request) -> None:
        """A server chooses where these requests go. Only a host that the config names may have a private address.

        The SDK reaches any other host only over HTTPS, so a name that changes its address after this fails there.
        """
        host = request.url.raw_host.decode()
        if request.url.host in (urlsplit(self._url).hostname, urlsplit(self._oauth.issuer).hostname):
            return
        try:
            with contextlib.suppress(UnknownName):  # A proxy may know it.
                await addresses_of(host, self._config.settings.web)
        except PrivateAddress:
            raise OAuthError(
                f"It leads to {host}, which is a private address. If that is right, an owner can name the provider "
                "in its oauth.issuer, or the network in web.allow_networks",
                reason="private_address",
            ) from None


def cause_of(error: OAuthError) -> str:
    """Why a step failed, to follow a colon. It quotes none of the provider's own sentences."""
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"its provider takes only clients that were registered with it. An owner can register one at "
            f"{clip(error.issuer, 200)}, with the redirect URI {error.redirect_uri} , and put it in the server's "
            "oauth table"
        )
    if blocked := network_error_in(error):
        return str(blocked)
    if error.reason in _CAUSES:
        return _CAUSES[error.reason]
    message = clip(str(error), 400).rstrip(".")
    message = message[:1].lower() + message[1:]
    return f"{message}. That may pass" if isinstance(error, OAuthUnavailableError) else message


@contextlib.contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except OAuthError as error:
        raise ToolError(cause_of(error)) from None
