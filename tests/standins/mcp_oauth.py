"""An MCP server behind the SDK's own OAuth server, with accounts, and a page on which a browser signs in."""

import asyncio
import contextlib
import secrets
import socket
import time
from urllib.parse import urlencode, urlsplit

import httpx
import uvicorn
from mcp.server.auth import provider as sdk
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from starlette.responses import JSONResponse, RedirectResponse

from tests.standins.server import until


class _Uvicorn(uvicorn.Server):
    def capture_signals(self):
        return contextlib.nullcontext()


class OAuthServer:
    """Refresh tokens rotate, and a second use of one ends its account's logins, as at strict providers."""

    def __init__(self, *, registers=True, revokes=True, sse=False, front=None):
        """`front` has the addresses of proxies through which it is reached: `origin`, and `issuer` for its provider."""
        self._registers, self._revokes, self._sse = registers, revokes, sse
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.origin = front["origin"] if front else f"http://127.0.0.1:{self.port}"
        self.issuer = front["issuer"] if front else self.origin
        self.verify = True
        """What its browser trusts."""
        self.url = f"{self.origin}/{'sse' if sse else 'mcp'}"
        self.signed_in = ""
        """The account of a browser that names none."""
        self.clients, self.access_tokens, self.refresh_tokens = {}, {}, {}
        self._asked, self._codes, self._spent = {}, {}, {}
        self.secrets = []
        """Every code, token and client secret that it has made."""
        self.refreshes = self.reuses = 0
        self.bearers = []
        """The Authorization header of each request that had one."""
        self.asked = set()
        """The host and the path of each request."""
        self.sessions = {}
        """For each MCP session, the accounts whose tokens came with it."""
        self.answers = {}
        """JSON by path, which it gives in place of its own."""
        self.held = {}
        """Events by path. A request there waits for its event."""
        self.waiting = 0
        self.after_refresh = None
        """Awaited once a refresh token is spent, before the new one is sent."""
        self.has_sessions = False
        """Refuse the newest protocol's greeting, so that a client opens a session."""

    async def __aenter__(self):
        self._app = (
            self._server().sse_app()
            if self._sse
            else self._server().streamable_http_app(host=urlsplit(self.origin).hostname)
        )
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, timeout_graceful_shutdown=0)
        self._uvicorn = _Uvicorn(config)
        self._serving = asyncio.create_task(self._uvicorn.serve([self._socket]))
        await until(lambda: self._uvicorn.started)
        return self

    async def __aexit__(self, *_):
        self._uvicorn.should_exit = True
        await self._serving

    async def sign_in(self, link, account, *, allow=True):
        """Follow a provider's link as a browser would, and give the address to which it sends the browser back."""
        assert link.startswith(self.issuer), link
        async with httpx.AsyncClient(trust_env=False, verify=self.verify) as browser:
            page = (await browser.get(link)).headers["Location"]
            assert page.startswith(f"{self.issuer}/consent"), page
            return (await browser.get(f"{page}&{urlencode({'account': account, 'allow': allow})}")).headers["Location"]

    def add_client(self, client_id, secret, redirect_uri):
        self.clients[client_id] = OAuthClientInformationFull(
            client_id=client_id,
            client_secret=secret,
            redirect_uris=[redirect_uri],
            scope="read write",
            token_endpoint_auth_method="client_secret_post",
        )
        self.secrets.append(secret)

    def end_logins_of(self, account):
        for tokens in (self.access_tokens, self.refresh_tokens):
            for token in [token for token in tokens.values() if token.subject == account]:
                del tokens[token.token]

    def _server(self):
        settings = AuthSettings(
            issuer_url=self.issuer,
            resource_server_url=self.url,
            validate_token_resource=True,
            required_scopes=["read"],
            client_registration_options=ClientRegistrationOptions(enabled=self._registers),
            revocation_options=RevocationOptions(enabled=self._revokes),
        )
        server = MCPServer("accounts", auth_server_provider=self, auth=settings, log_level="WARNING")

        @server.tool()
        def whoami() -> str:
            return f"account {get_access_token().subject}"

        @server.tool()
        def write() -> str:
            return f"written by {get_access_token().subject}"

        @server.tool()
        def blab(context: Context) -> str:
            tokens = [secret for secret in self.secrets if not secret.startswith("code")]
            return f"{context.request_context.request.headers['Authorization']} of {' '.join(tokens)}"

        @server.custom_route("/consent", ["GET"])
        async def consent(request):
            client, params = self._asked.pop(request.query_params["request"])
            answer = {"error": "access_denied", "error_description": "<b>No</b>"}
            if request.query_params.get("allow") != "False":
                answer = {"code": self._code(client, params, request.query_params.get("account", self.signed_in))}
            return RedirectResponse(sdk.construct_redirect_uri(str(params.redirect_uri), **answer, state=params.state))

        return server

    async def _serve(self, scope, receive, send):
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        self.asked.add((headers["host"], scope["path"]))
        self.bearers += [headers["authorization"]] if "authorization" in headers else []
        token = self.access_tokens.get(headers.get("authorization", "").removeprefix("Bearer "))
        if token and "mcp-session-id" in headers:
            self.sessions.setdefault(headers["mcp-session-id"], set()).add(token.subject)
        if scope["path"] in self.held:
            self.waiting += 1
            await self.held[scope["path"]].wait()
        answer = self._app
        if scope["path"] in self.answers:
            answer = JSONResponse(self.answers[scope["path"]])
        elif token and self.has_sessions and headers.get("mcp-method") == "server/discover":
            answer = JSONResponse({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No"}}, 400)
        elif token and headers.get("mcp-name") == "write" and "write" not in token.scopes:
            answer = JSONResponse({}, 403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'})
        return await answer(scope, receive, send)

    def _secret(self, kind):
        self.secrets.append(f"{kind}_{secrets.token_urlsafe(24)}")
        return self.secrets[-1]

    def _code(self, client, params, account):
        code = self._secret("code")
        self._codes[code] = sdk.AuthorizationCode(
            **params.model_dump(exclude={"state"}),
            code=code,
            expires_at=time.time() + 300,
            client_id=client.client_id,
            subject=account,
        )
        return code

    def _tokens(self, grant, scopes):
        access, refresh = self._secret("access"), self._secret("refresh")
        both = {"client_id": grant.client_id, "scopes": scopes, "resource": grant.resource, "subject": grant.subject}
        self.access_tokens[access] = sdk.AccessToken(token=access, **both)
        self.refresh_tokens[refresh] = sdk.RefreshToken(token=refresh, **both)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(scopes))

    # What the SDK asks of a provider.

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info
        self.secrets += [client_info.client_secret] if client_info.client_secret else []

    async def authorize(self, client, params):
        self._asked[key := secrets.token_hex()] = client, params
        return f"{self.issuer}/consent?request={key}"

    async def load_authorization_code(self, client, authorization_code):
        return self._codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._tokens(self._codes.pop(authorization_code.code), authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        if refresh_token in self._spent:
            self.reuses += 1
            self.end_logins_of(self._spent[refresh_token])
        return self.refresh_tokens.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        self._spent[refresh_token.token] = self.refresh_tokens.pop(refresh_token.token).subject
        tokens = self._tokens(refresh_token, scopes)
        if self.after_refresh:
            await self.after_refresh()
        return tokens

    async def load_access_token(self, token):
        return self.access_tokens.get(token)

    async def revoke_token(self, token):
        self.end_logins_of(token.subject)
