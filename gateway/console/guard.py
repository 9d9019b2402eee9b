"""What stands before every console route: the Host and Origin checks, the sign-in, and the browser's policies."""

import ipaddress
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace

from aiohttp import web
from yarl import URL

from ...config.http import host_and_port
from ...core.contracts.people import Person
from ..daemon.app import App
from ..http.wire import Handler, Refusal, public
from .signins import SignIns, digest
from .user_agents import browser_of

OwnerHandler = Callable[[web.Request, Person], Awaitable[web.StreamResponse]]

KEY_HEADER = "X-Console-Key"
"""The header that holds half of a sign-in.

Browsers give a cookie to every port of a host, so the cookie alone must open nothing.
"""

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class ConsoleGuard:
    """Wraps the console's handlers, so that only a signed-in owner at the console's own origin reaches its data."""

    def __init__(self, app: App) -> None:
        self._people = app.people
        self._settings = settings = app.settings.http
        self.signins = SignIns(app.engine, settings)
        outside = URL(settings.public_url)
        self._hosts = {"localhost", host_and_port(settings.listen)[0].lower(), outside.raw_host}
        self._origin = settings.public_url and str(outside.origin())

    def anyone(self, handler: Handler) -> Handler:
        @public
        async def checked(request: web.Request) -> web.StreamResponse:
            self._check(request)
            response = await handler(request)
            if not response.prepared:
                response.headers.update(HEADERS)
            return response

        return checked

    def owners(self, method: str, path: str, handler: OwnerHandler) -> web.RouteDef:
        async def signed_in(request: web.Request) -> web.StreamResponse:
            if not (person := await self.person(request)):
                raise Refusal(401, "You are not signed in.")
            zone = await self._people.zone(person.id, browsers_zone(request))
            return await handler(request, replace(person, zone=zone))

        return web.route(method, f"/console/api/{path}", self.anyone(signed_in))

    async def person(self, request: web.Request) -> Person | None:
        return await self.signins.person(_secret(request))

    async def sign_in(self, request: web.Request, token: str) -> web.Response:
        key, cookie = secrets.token_hex(20), secrets.token_hex(20)
        if not await self.signins.redeem(token, f"{key} {cookie}", browser_of(request.headers.get("User-Agent", ""))):
            raise Refusal(403, "This link has been used or has expired.")
        response = web.json_response({"key": key})
        # With no path, the cookie covers the folder of this request, under whatever prefix a proxy adds.
        response.set_cookie(
            _cookie_name(key),
            cookie,
            path="",
            max_age=int(self._settings.signin_expires),
            httponly=True,
            samesite="Strict",
            secure=request.headers["Origin"].startswith("https:"),
        )
        return response

    async def sign_out(self, request: web.Request, person: Person) -> web.Response:
        await self.signins.end(_secret(request))
        response = web.json_response({})
        response.del_cookie(_cookie_name(request.headers[KEY_HEADER]), path="")
        return response

    def _check(self, request: web.Request) -> None:
        if not self._is_ours(request.host):
            raise Refusal(403, "The console doesn't answer to this host name. Set http.public_url to use it.")
        origin = request.headers.get("Origin")
        if origin is None and request.method in ("GET", "HEAD"):
            return
        if not origin or origin not in (f"http://{request.host}", self._origin):
            raise Refusal(403, "This request is not from the console's own page. Behind a proxy, set http.public_url.")

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but it can't take an address for its name."""
        try:
            name = URL(f"http://{host}").raw_host or ""
            return name in self._hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def browsers_zone(request: web.Request) -> str:
    """The time zone that the page says its browser is in. It may be none that exists."""
    return request.headers.get("X-Time-Zone", "")


def signin_hash(request: web.Request) -> str:
    """The key under which the request's own sign-in is stored."""
    return digest(_secret(request))


def _cookie_name(key: str) -> str:
    """Its own for each sign-in, so that two daemons on one host don't sign each other out."""
    return f"sayso_{digest(key)[:8]}"


def _secret(request: web.Request) -> str:
    key = request.headers.get(KEY_HEADER, "")
    return f"{key} {request.cookies.get(_cookie_name(key), '')}"
