"""Finds the web addresses that stand in a text, in a form that can be compared with one that is to be fetched."""

import contextlib
import re
from collections.abc import Iterator

import httpx

from ..contracts.tools import ToolError
from .fetch import MAX_URL, has_scheme, parse_url

_BETWEEN = re.compile(r"\]\(|[,;|](?=https?://)", re.IGNORECASE)
"""What parts two addresses with no space: the middle of a Markdown link, or a list's comma."""
_REST = r"[^\s<>\"`]"
_ADDRESS = re.compile(
    rf"https?://{_REST}+|(?<![a-z\d./@-])"
    r"(?:(?:[a-z\d\u00df-\u052f-]{1,63}\.){1,8}[a-z]{2,24}|\d{1,3}(?:\.\d{1,3}){3}|localhost)(?![a-z\d@-])"
    rf"(?::\d{{1,5}})?(?:[/?#]{_REST}*)?",
    re.IGNORECASE,
)
# These endings are real top-level domains, which anyone can register under.
_FILE = re.compile(r"[^/:]+\.(md|py|sh|rs|pl|pm|ps|cc|so|mk|ml|tf|zip|mov|am|rb|js|ts|txt|json|toml|ya?ml|pdf|log)")
_LINK_TARGET = re.compile(rf"\]\(({_REST}+)")
_PUNCTUATION = ".,;:!?'*_~|"
# Some scripts put no space after an address, and yet an address may be written in them.
_FOREIGN_ENDS = (re.compile(r"[^\x00-\x7f]"), re.compile(r"[^\x00-\x7f\w]"))


def comparable(url: httpx.URL) -> str:
    """All that a server is told of an address, apart from `www.` and a last slash. A fragment is never sent."""
    path, mark, query = url.raw_path.decode().partition("?")
    return f"{url.scheme}://{_host_and_port(url)}{path.removesuffix('/')}{mark}{query}"


def _host_and_port(url: httpx.URL) -> str:
    return url.netloc.decode().removeprefix("www.")


def forms(address: str) -> set[str]:
    """What may be fetched for one written address: itself, and the same over HTTPS. Nothing, if it is no address."""
    try:
        url = parse_url(address if has_scheme(address) else f"http://{address}")
    except ToolError:
        return set()
    return {comparable(url), comparable(url.copy_with(scheme="https"))}


def addresses_in(text: str) -> set[str]:
    """The forms of every address in the text."""
    found = set(_ADDRESS.findall(_BETWEEN.sub(" ", text)))
    readings = {reading for written in found for reading in _readings(written) if not _FILE.fullmatch(reading)}
    return {form for reading in readings for form in forms(reading)}


def links_in(text: str, page: httpx.URL) -> set[str]:
    """The forms of the addresses on a page's own host that stand in its text, relative Markdown links included."""
    found = addresses_in(text)
    for target in set(_LINK_TARGET.findall(text.replace("](", " ]("))):
        with contextlib.suppress(httpx.InvalidURL, ValueError):
            found |= forms(str(page.join(_inside_brackets(target))))
    return {link for link in found if re.split("[/?]", link)[2] == _host_and_port(page)}


def _readings(written: str) -> Iterator[str]:
    """An address may end in punctuation of its own, or be followed by the sentence's, so each reading counts."""
    whole = _inside_brackets(written)
    ends = (pattern.search(whole) for pattern in _FOREIGN_ENDS)
    for reading in (whole, *(whole[: end.start()] for end in ends if end and _has_host(whole[: end.start()]))):
        bare = reading.rstrip(_PUNCTUATION)
        yield from (reading, bare, reading[: len(bare) + 1])


def _has_host(start: str) -> bool:
    """Whether a cut here spares the host, of which a part would be someone else's."""
    return bool(re.match(r"(https?://)?+[^/]+(/|\.[a-z]{2,24}$|:\d+$)", start, re.IGNORECASE))


def _inside_brackets(written: str) -> str:
    """Up to the first bracket that closes one from before the address."""
    depth = 0
    for bracket in re.finditer(r"[][(){}]", written[: MAX_URL + 1]):
        depth += 1 if bracket[0] in "([{" else -1
        if depth < 0:
            return written[: bracket.start()]
    return written
