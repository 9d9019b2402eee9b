"""A server that is reached over HTTP: which calls share a session, how one is made, and what its errors mean."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...config.load import Config
from ...config.mcp import McpServer
from ..contracts.people import Person, is_errand
from ..contracts.tools import Context, ToolError
from .connection import Failure, HangUp, cause_of, client_on, innermost
from .logins.logins import Logins
from .logins.needed import Lack, LoginNeeded
from .logins.records import Login
from .variables import filled

if TYPE_CHECKING:
    import httpx2
    from mcp import Client

_NOT_STREAMABLE = (400, 404, 405)
"""How a server that has only the older transport answers the newer one's greeting."""
_NOBODY = "sayso:nobody"
"""In whose name a call with no login is made. No token is ever stored under it."""

TellPerson = Callable[[Context, LoginNeeded], Awaitable[None]]
"""Tells the person whose call it was that they have to log in."""


@dataclass(frozen=True, slots=True)
class SessionKey:
    """Calls share a session only if they agree on both of these."""

    instance: str
    """Empty if the config shares the server."""
    login: str
    """The id of the login. Empty for calls that have none."""


@dataclass(frozen=True)
class RemoteServer:
    """A configured server with a `url`."""

    name: str
    settings: McpServer
    config: Config
    logins: Logins
    tell_person: TellPerson
    cap = None

    @contextlib.asynccontextmanager
    async def access(self, context: Context) -> AsyncIterator[tuple[Hashable, "RemoteEndpoint"]]:
        """With the login of the person whose turn it is, if they have one."""
        login, auth = await self._login_of(context.person)
        key = SessionKey("" if self.settings.shared else context.session.instance, login.id if login else "")
        if login:
            await self.logins.note_use(login)
        try:
            yield key, RemoteEndpoint(self.name, self.settings, self.config, auth, has_login=login is not None)
        except LoginNeeded as needed:
            await self._explain(context, needed)
            raise
        finally:
            await self.logins.masks.catch_up()  # The answer may hold a token that another process has got.

    async def _login_of(self, person: Person) -> "tuple[Login | None, httpx2.Auth | None]":
        if not self.logins.takes_logins(self.name):
            return None, None
        try:
            login = await self.logins.used_by(person, self.name)
            provider = await self.logins.provider(self.name, self.logins.url_of(self.name))
            return login, provider.auth(login.person.id if login else _NOBODY)
        except ToolError as error:
            raise ToolError(f"The MCP server {self.name} failed: {error}.") from None

    async def _explain(self, context: Context, needed: LoginNeeded) -> None:
        """Raises another error where logging in is no remedy."""
        person = context.person
        if is_errand(person.id):
            raise ToolError(
                f"{needed.need}, so nothing ran. This work is no person's, and so has no login. A person can ask for "
                "the same in a chat, or an owner can give the server a key of its own in the config's headers."
            )
        if person.role == "stranger":
            raise ToolError(f"{needed.need}, so nothing ran. The person who asked for this no longer has access.")
        if needed.challenge is not None:
            await self.logins.note_refusal(person, self.name, needed.challenge)
        await self.tell_person(context, needed)


@dataclass
class RemoteEndpoint:
    """One session with a remote server."""

    name: str
    settings: McpServer
    config: Config
    auth: "httpx2.Auth | None"
    has_login: bool
    _is_sse: bool = False

    async def connect(self, stack: contextlib.AsyncExitStack, hang_up: HangUp) -> "Client":
        from . import http_transports

        url = filled(self.settings.url, self.config.env)
        headers = {name: filled(value, self.config.env) for name, value in self.settings.headers.items()}

        async def connect_by_sse() -> "Client":
            transport = http_transports.sse(self.config.network, url, headers, self.auth, hang_up)
            client = await stack.enter_async_context(client_on(transport, handshake_only=True))
            self._is_sse = True
            return client

        if self.settings.type == "sse":
            return await connect_by_sse()
        self._is_sse = False
        transport = http_transports.Streamable(self.config.network, url, headers, self.auth)
        try:
            return await stack.enter_async_context(client_on(transport.streams()))
        except Exception as error:
            if transport.last_status in _NOT_STREAMABLE and self.settings.type is None:
                try:
                    return await connect_by_sse()
                except Exception as second_error:  # Any other says less about what is wrong than the first answer.
                    if _is_about_login(second_error):
                        raise
            if transport.last_status >= 400 and _is_from_protocol(error):
                raise ToolError(f"it answered with HTTP {transport.last_status} ({cause_of(error)})") from error
            raise

    def failure(self, error: BaseException) -> Failure | None:
        """Raises `LoginNeeded`."""
        import httpx2
        from mcp.client.oauth import AuthorizationRequiredError, OAuthError
        from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

        from .http_transports import Unacceptable
        from .logins import provider

        if isinstance(error, AuthorizationRequiredError):
            raise LoginNeeded(self.name, self._lack(error.reason), error.challenge.params if error.challenge else None)
        if isinstance(error, OAuthError):
            return Failure(f"its login can't be used now: {provider.cause_of(error)}", self._is_sse, never_ran=True)
        if isinstance(error, SessionNotFoundError):
            return Failure("it no longer knows the session", is_lost=True, never_ran=True)
        if isinstance(error, httpx2.HTTPStatusError):  # Its own text has the URL, which may hold a key.
            return Failure(f"it answered with HTTP {error.response.status_code}", is_lost=True)
        if not isinstance(error, ConnectionClosedError):
            return None
        # A streamable session outlives a broken request. If the server has lost it, the next request finds that out.
        cause = error.__cause__
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):  # Perhaps to pick up a broken answer.
            return Failure(f"it can't be reached ({cause_of(cause)})", is_lost=self._is_sse)
        return Failure(cause_of(cause if isinstance(cause, Unacceptable) else error), is_lost=self._is_sse)

    def _lack(self, reason: str) -> Lack:
        if not self.has_login:
            return "login or key" if self.settings.headers else "login"
        return "scopes" if reason == "insufficient_scope" else "new login"


def _is_about_login(error: BaseException) -> bool:
    from mcp.client.oauth import OAuthError

    return isinstance(innermost(error), OAuthError)


def _is_from_protocol(error: BaseException) -> bool:
    from mcp import MCPError

    return isinstance(innermost(error), MCPError)
