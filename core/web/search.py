"""Asks a SearXNG server or Brave's API."""

import html
import re
from dataclasses import dataclass

import httpx

from ...config.network import Network, why_unreachable
from ...config.web import WebSettings
from ..contracts.tools import ToolError
from ..limits.capped_answer import Oversize, capped
from ..text.markup import clip
from .fetch import MAX_URL

_BRAVE = "https://api.search.brave.com/res/v1/web/search"
_RESULTS = 8


@dataclass(frozen=True, slots=True)
class SearchResults:
    """What a web search found, as text for the model."""

    text: str
    urls: list[str]
    """Where the results lead. An address in a title or a snippet may be an echo of the query."""


async def search(query: str, settings: WebSettings, key: str, network: Network) -> SearchResults:
    if settings.search == "brave":
        if not key:
            raise ToolError(f"Search is not set up: {settings.search_key_env} is not set.")
        url, asked, headers = settings.search_url or _BRAVE, {"count": str(_RESULTS)}, {"X-Subscription-Token": key}
    else:
        url = f"{(settings.search_url or '').rstrip('/').removesuffix('/search')}/search"
        asked, headers = {"format": "json"}, {}
    try:
        async with network.httpx_client(timeout=settings.timeout, event_hooks=capped()) as http:
            answer = await http.get(url, params={"q": query, **asked}, headers={"Accept": "application/json"} | headers)
        if answer.status_code == 403 and settings.search == "searxng":
            raise ToolError("SearXNG answered 403. Its settings.yml must list json under search.formats.")
        if not answer.is_success:
            raise ToolError(f"The search server answered {answer.status_code} {answer.reason_phrase}.")
        found = answer.json()
        results = (found.get("web", {}) if settings.search == "brave" else found).get("results", [])
        shown = results[:_RESULTS]
        lines = [_line(r["title"], r["url"], r.get("content") or r.get("description") or "") for r in shown]
    except Oversize as error:
        raise ToolError(f"The search server's answer is {error}.") from None
    except httpx.HTTPError as error:
        raise ToolError(f"The search server can't be reached ({why_unreachable(error)}).") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ToolError("The search server's answer is not a list of results.") from None
    if len(results) > len(shown):
        lines.append(f"[The first {len(shown)} of {len(results)} results. A narrower query finds the others.]")
    return SearchResults("\n".join(lines) or "Nothing was found.", [result["url"] for result in shown])


def _line(title: str, url: str, snippet: str) -> str:
    return f"- {_plain(title)} ({clip(url, MAX_URL)})\n  {_plain(snippet)}"


def _plain(snippet: str) -> str:
    return clip(html.unescape(re.sub("</?strong>", "", snippet)), 400)
