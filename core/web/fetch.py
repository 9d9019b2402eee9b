"""Fetches one address that was checked, and gives a page's main text, or the bytes of a document or a picture."""

import asyncio
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

import httpx

from ...config.decoding import NotText, decode
from ...config.hosts import Host
from ...config.network import Network, NetworkError
from ...config.network.failures import PROXY_TIMEOUT
from ...config.web import WebSettings
from ..contracts.tools import ToolError
from ..pictures import formats as pictures
from ..text.markup import clip
from ..workspace.contents import Contents
from ..workspace.documents import formats as documents
from .dialing import CONNECT_TIMEOUT, addresses_of, check_for_proxy

MAX_URL = 8000
MAX_BYTES = 3_000_000
"""The most bytes of a page that are read."""
_NOTICE, _FRAME = 80, 1000
"""The most characters of a notice such as "Loading…", and of all that stands round an app that hasn't started."""
_ASKS_FOR_SCRIPTS = re.compile(r"(enable|requires?|needs?|turn on|without) javascript|javascript is", re.IGNORECASE)
_EMPTY_MOUNT = re.compile(r"""\sid=["']?(root|app|__next|__nuxt)["']?\s?>\s*</|<app-root>\s*</""")
_ONLY_CHECKED = "The proxy is given only an address that Sayso has checked, unless web.names_to_proxy allows the name."
_HEADERS = {"User-Agent": "Sayso", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5", "Accept-Encoding": "gzip"}


@dataclass(frozen=True, slots=True)
class Page:
    """What one fetch gave: the page's text, a document or a picture, or the address that it redirects to."""

    text: str = ""
    is_cut: bool = False
    """The page is over `MAX_BYTES`."""
    needs_scripts: bool = False
    file: Contents | None = None
    moved_to: httpx.URL | None = None


class _NameWithheld(ToolError):
    """No request was made, and a proxy that was given the name might have found the server."""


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


def file_name(url: httpx.URL) -> str:
    """What messages call the file at an address."""
    return clip(url.path.rstrip("/").rpartition("/")[2] or url.host, 200)


async def fetch(url: httpx.URL, settings: WebSettings, network: Network) -> Page:
    """If a proxy can't take plain HTTP to a checked address, this asks for the same page over HTTPS."""
    try:
        return await _fetch(url, settings, network)
    except _NameWithheld as plain:
        if url.scheme == "https" or url.port:
            raise
        try:
            return await _fetch(url.copy_with(scheme="https"), settings, network)
        except ToolError as secure:
            raise ToolError(f"{plain} HTTPS was tried too: {secure}") from None


async def _fetch(url: httpx.URL, settings: WebSettings, network: Network) -> Page:
    """Connects to the very addresses that were checked, so that a second lookup can't give another.

    By default a proxy gets the name only for HTTPS, since the name may be blocked here. Whatever address it finds,
    the request goes to no server but one with a certificate for that name.
    """
    name = url.raw_host.decode()
    server = Host(name.rstrip("."), url.port or (443 if url.scheme == "https" else 80))
    try:
        proxy = network.proxy_for(server, is_plain_http=url.scheme == "http")
    except NetworkError as error:
        raise ToolError(f"{error}.") from None
    if proxy is None:
        hosts = await addresses_of(name, settings)
    else:
        hosts = await check_for_proxy(server.name, settings)
        if settings.names_to_proxy in ("all", url.scheme):
            hosts = [server.name]
    # Only a tunnel keeps an address apart from the name, which an HTTP proxy would otherwise take from the URL.
    is_pinned = hosts != [server.name]
    way = network.through(proxy) if is_pinned else network
    headers = _HEADERS | {"Host": url.netloc.decode()}
    tls = {"sni_hostname": server.name} if url.scheme == "https" else {}
    cause, is_withheld = "its name can't be found here", proxy is not None and is_pinned
    async with way.httpx_client(
        timeout=httpx.Timeout(None, connect=PROXY_TIMEOUT if proxy else CONNECT_TIMEOUT)
    ) as http:
        for host in hosts:
            try:
                async with http.stream("GET", url.copy_with(host=host), headers=headers, extensions=tls) as answer:
                    return await _read(url, answer)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = str(error) or type(error).__name__
                is_withheld &= isinstance(error, httpx.ConnectError)
    failure = f"Can't fetch {url.host}: {cause}."
    raise _NameWithheld(f"{failure} {_ONLY_CHECKED}") if is_withheld else ToolError(failure)


async def _read(url: httpx.URL, answer: httpx.Response) -> Page:
    if answer.has_redirect_location:
        return Page(moved_to=parse_url(str(url.join(answer.headers["Location"]))))
    if not answer.is_success:
        raise ToolError(f"{url.host} answered {answer.status_code} {answer.reason_phrase}.")
    kind = answer.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    name, chunks, body = file_name(url), answer.aiter_bytes(), bytearray()
    await _fill(body, chunks, documents.HEAD)
    head = bytes(body[: documents.HEAD])
    if (is_document := documents.is_document(name, head)) or pictures.is_picture(head):
        limit, stated = documents.MAX_BYTES if is_document else pictures.MAX_BYTES, answer.headers.get("Content-Length")
        if int(stated or 0) > limit or await _fill(body, chunks, limit):
            raise ToolError(f"{name} is over the limit of {limit:,} bytes. Download it with the shell.")
        return Page(file=Contents("document" if is_document else "picture", bytes(body)))
    if kind.startswith(("audio/", "video/")):
        raise _unreadable(kind)
    is_cut = await _fill(body, chunks, MAX_BYTES)
    is_text = kind.startswith("text/") or kind.endswith(("json", "xml"))
    charset = answer.encoding if is_text and answer.charset_encoding else None
    return replace(await asyncio.to_thread(_as_text, bytes(body[:MAX_BYTES]), kind, charset, url), is_cut=is_cut)


def _unreadable(kind: str) -> ToolError:
    return ToolError(f"That is {kind or 'binary'}, not text, a document or a picture. Download it with the shell.")


async def _fill(body: bytearray, chunks: AsyncIterator[bytes], limit: int) -> bool:
    """Reads on until the body is over the limit or ends, and says whether it is over."""
    while len(body) <= limit and (chunk := await anext(chunks, None)) is not None:
        body += chunk
    return len(body) > limit


def _as_text(body: bytes, kind: str, charset: str | None, url: httpx.URL) -> Page:
    """`charset` is the encoding that the server states, if it states one."""
    try:
        text = body.decode(charset, errors="replace") if charset else decode(body).plain
    except (NotText, UnicodeError, LookupError):
        raise _unreadable(kind) from None
    if kind and "html" not in kind:
        return Page(text)
    import trafilatura

    main = trafilatura.extract(text, str(url), output_format="markdown", include_links=True, favor_recall=True) or ""
    return Page(main, needs_scripts=_is_shell(text, main))


def _is_shell(html: str, main_text: str) -> bool:
    """Whether the page is only a frame that its scripts fill. It may have a notice, a menu and a footer."""
    if not main_text:
        return True
    if len(main_text) > _FRAME or not re.search("<script", html, re.IGNORECASE):
        return False
    return bool(_ASKS_FOR_SCRIPTS.search(main_text) or _EMPTY_MOUNT.search(html) or len(main_text) < _NOTICE)
