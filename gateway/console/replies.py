"""What the console's routes share: reading a query within its limits, and replying with JSON."""

import math
from typing import Any

from aiohttp import web
from pydantic_core import to_jsonable_python

from ...core.store.terms import MAX_QUERY
from ..http.wire import Refusal

PAGE = 50
"""How many rows a page of the console gets at a time."""
MAX_ID = 1000
"""Characters of an id in a query. Nobody types those, and they may be longer than a search."""
MAX_SHOWN = 20_000
"""Characters of one step. `sayso sessions export` gives all of it."""


def plain(value: Any) -> Any:
    return to_jsonable_python(value, inf_nan_mode="strings")


def reply(value: Any) -> web.Response:
    return web.json_response(plain(value))


def parameter(request: web.Request, name: str, most: int = MAX_QUERY) -> str:
    """The text of a search or a filter. Empty if it is absent."""
    text = request.query.get(name, "").strip()
    if len(text) > most:
        raise Refusal(400, f"{name} is over the limit of {most:,} characters.")
    if "\0" in text:
        raise Refusal(400, f"{name} must not hold a NUL character.")
    return text


def number(request: web.Request, name: str) -> float | None:
    """The query's parameter as a finite number, 0 or more. None if it is absent or empty."""
    if not (text := request.query.get(name)):
        return None
    try:
        value = float(text)
        if math.isfinite(value) and value >= 0:
            return value
    except ValueError:
        pass
    raise Refusal(400, f"{name} must be a number, 0 or more.")


def page_start(request: web.Request, count: int) -> int:
    """The row at which the query's page starts. Rows may have gone, so it is never beyond the last page."""
    return min(int(number(request, "start") or 0), max(count - 1, 0) // PAGE * PAGE)


def shortened(text: str, command: str = "sayso sessions export") -> str:
    """As much of the text as a page shows, and the command that gives the rest."""
    if len(text) <= MAX_SHOWN:
        return text
    return f"{text[:MAX_SHOWN]}\n… and {len(text) - MAX_SHOWN:,} more characters, which `{command}` gives"
