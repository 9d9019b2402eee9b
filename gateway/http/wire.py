"""What every route shares: who may call it, reading a body, and refusing in JSON."""

import hmac
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError

from ..sdk.results import problems

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
H = TypeVar("H", bound=Handler)
B = TypeVar("B", bound=BaseModel)

TOKENS = web.AppKey("tokens", tuple[str, ...])


class Refusal(Exception):
    """Becomes a response with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Body(BaseModel):
    """The base of every route's JSON body. An unknown key is refused, so that a misspelt one is not ignored."""

    model_config = ConfigDict(extra="forbid")


def public(handler: H) -> H:
    """The route needs no bearer token: it is open, or it checks its callers itself."""
    handler.public = True  # type: ignore[attr-defined]
    return handler


def same(given: str, expected: str) -> bool:
    """Compares in constant time. Nothing matches an empty secret."""
    return bool(expected) and hmac.compare_digest(given.encode(errors="replace"), expected.encode(errors="replace"))


def bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def is_owners_token(request: web.Request, token: str) -> bool:
    return any(same(token, known) for known in request.app[TOKENS])


async def read_body(request: web.Request, shape: type[B]) -> B:
    try:
        return shape.model_validate_json((await request.read()).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Refusal(400, "The body is not UTF-8 text.") from None
    except ValidationError as error:
        raise Refusal(400, problems(error, "body")) from None
