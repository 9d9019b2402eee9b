"""Fetches one page from an address that was checked, and gives its main text."""

import asyncio
import re
from dataclasses import dataclass

import httpx

from ...config.web import WebSettings
from ..contracts.tools import ToolError
from .dialing import CONNECT_TIMEOUT, addresses_of

MAX_URL = 8000
MAX_BYTES = 3_000_000
"""The most bytes of a page that are read."""
MAX_TEXT = 200_000
"""The most characters of a page's text that are given back."""
_THE_REST = "For the rest, download it with the shell."
_HEADERS = {"User-Agent": "Sayso", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5", "Accept-Encoding": "gzip"}


@dataclass(frozen=True, slots=True)
class Page:
    """What one fetch gave: the page's text, or the address that it redirects to."""

    text: str = ""
    moved_to: httpx.URL | None = None


def has_scheme(text: str) -> bool:
    return bool(re.match(r"\s*[\w+.-]+://", text))


def parse_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip() if has_scheme(text) else f"https://{text.strip()}")
        if len(text) <= MAX_URL and url.scheme in ("http", "https") and url.host and not url.userinfo:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise ToolError(f"Give an http or https URL of at most {MAX_URL:,} characters, with no user name or password.")


async def fetch(url: httpx.URL, settings: WebSettings) -> Page:
    """Connects to the very address that was checked, so that a second lookup can't give another."""
    failure: Exception | None = None
    headers, name = _HEADERS | {"Host": url.netloc.decode()}, {"sni_hostname": url.raw_host.decode()}
    resolved = await addresses_of(url.raw_host.decode(), settings)
    # A transport of its own keeps proxies out, since a proxy would look the name up again.
    timeout = httpx.Timeout(None, connect=CONNECT_TIMEOUT)
    async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(), timeout=timeout) as http:
        for address in resolved:
            try:
                async with http.stream("GET", url.copy_with(host=address), headers=headers, extensions=name) as answer:
                    return await _read(url, answer)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                failure = error
    raise ToolError(f"Can't fetch {url.host}: {failure or type(failure).__name__}.")


async def _read(url: httpx.URL, answer: httpx.Response) -> Page:
    if answer.has_redirect_location:
        return Page(moved_to=parse_url(str(url.join(answer.headers["Location"]))))
    if not answer.is_success:
        raise ToolError(f"{url.host} answered {answer.status_code} {answer.reason_phrase}.")
    kind = answer.headers.get("Content-Type", "text/html").partition(";")[0].strip().lower()
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise ToolError(f"That is {kind}, not a page of text. Download it with the shell.")
    body = bytearray()
    async for chunk in answer.aiter_bytes():
        body += chunk
        if len(body) > MAX_BYTES:
            break
    kept = bytes(body[:MAX_BYTES])
    text = kept.decode(answer.encoding or "utf-8", errors="replace")
    if "html" in kind:
        text = await asyncio.to_thread(_main_text, text if answer.charset_encoding else kept, url)
    if len(text) > MAX_TEXT:
        return Page(f"{text[:MAX_TEXT]}\n\n[Cut after {MAX_TEXT:,} characters. {_THE_REST}]")
    if len(body) > MAX_BYTES:
        return Page(f"{text}\n\n[Cut: only the page's first {MAX_BYTES:,} bytes were read. {_THE_REST}]")
    return Page(text)


def _main_text(page: str | bytes, url: httpx.URL) -> str:
    import trafilatura

    text = trafilatura.extract(page, str(url), output_format="markdown", include_links=True, favor_recall=True)
    return text or "(The page has no readable text. It may need JavaScript.)"
