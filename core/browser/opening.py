"""Going to an address, by the rules of `web_fetch`."""

import asyncio
import re
from dataclasses import dataclass, replace
from typing import TypeVar

import httpx

from ...config.hosts import Host
from ..contracts.store import Op
from ..contracts.tools import Assessment, Context, Preview, ToolError
from ..web.fetch import parse_url
from ..web.reading import MAX_REDIRECTS
from ..web.sources import UrlSource, UrlSources, note_links
from .browsers import Browser
from .judging import fingerprint, listed, part, with_hosts, with_others_logins
from .profiles import Profile, approved_for
from .reach import beyond, host_of, own_hosts, site_of, subdomains, web_addresses
from .visit import Visit
from .visits import Visits

T = TypeVar("T")

_OTHER_SCHEME = re.compile(r"\s*(?!https?:)[a-z][a-z+-]*:(?!\d+([/?#]|$))", re.IGNORECASE)


def web_address(text: str) -> httpx.URL:
    """Raises `ToolError` for anything else, such as a `file:`, `chrome:` or `javascript:` address."""
    if _OTHER_SCHEME.match(text):
        raise ToolError("The browser opens only http and https addresses.")
    url = parse_url(text)
    if host_of(url).is_wildcard:
        raise ToolError("An address can't have * in its host.")
    return url


@dataclass(frozen=True)
class Opening:
    """Judges an address, and readies the browser for it."""

    visits: Visits
    sources: UrlSources

    async def assess(self, context: Context, url: httpx.URL, named: tuple[str, ...]) -> Assessment:
        visit, profile = await self.visits.now(context)
        continued = visit if _goes_on(visit, url) else None
        # The links of a limited page may hold typed text, so they count only where the visit stays limited.
        own_links = continued.page.links if continued and continued.profile_id else ()
        all_links = visit.page.links if visit and not visit.is_limited else own_links
        assessment = await self.sources.assess_for_scripts(context, url, own_links, all_links)
        approved = _approved(profile, url)
        offered = _offered(continued, approved) if assessment.action == "ask" else set()
        assessment = replace(
            assessment,
            preview=Preview(f"{url}{listed(offered)}", title=f"open {site_of(url)} in the browser"),
            fingerprint=_fingerprint(url, offered),
            parts=(part("read", site_of(url)),),
        )
        has_logins = (continued and continued.profile_id) or (profile and site_of(url) in profile.sites)
        if has_logins and self.visits.are_others_logins(context, profile):
            assessment = with_others_logins(assessment, {site_of(url), *named})  # It gets those hosts' logins too.
        return with_hosts(assessment, self.visits.to_ask_for(context, named, approved), site_of(url))

    async def go(
        self, context: Context, browser: Browser, url: httpx.URL, named: tuple[str, ...], request: str, shape: type[T]
    ) -> T:
        """Have the worker open or download the address. Unless the visit is limited, it may redirect to other sites."""
        visit = await self._prepare(context, browser, url, named)
        for _ in range(MAX_REDIRECTS + 1):
            try:
                answer = await browser.chromium.ask(request, shape, url=str(url))
            except ToolError:
                if not (target := await _refused_redirect(browser)):
                    raise
            else:  # Over plain HTTP, the proxy's refusal is itself a page.
                if not (target := await _refused_redirect(browser)):
                    return answer
            url, (_, profile) = target, await self.visits.now(context)
            visit.hosts |= _approved(profile, url) | subdomains(url)
            await self.visits.connect(context, browser, afresh=True)
        raise ToolError(f"The page redirects over {MAX_REDIRECTS} times.")

    async def _prepare(self, context: Context, browser: Browser, url: httpx.URL, named: tuple[str, ...]) -> Visit:
        """The visit in which the address is to be opened, held to the hosts that it may then reach."""
        assert context.assessment
        if not context.assessment.fingerprint.startswith(fingerprint(str(url))):
            raise ToolError("The link changed just now, so it was not followed. Read the page again.")
        _, profile = await self.visits.now(context)
        visit, hosts = browser.visit, set(map(Host.parse, named))
        is_composed = context.assessment.reason not in list(UrlSource)
        is_known = bool(profile and site_of(url) in profile.sites)
        continued = visit if _goes_on(visit, url) else None
        approved = _approved(profile, url)
        offered = _offered(continued, approved)
        shown = (hosts | offered if context.assessment.fingerprint == _fingerprint(url, offered) else hosts) - approved
        # It takes a new visit to get the profile's logins, or to be rid of limits.
        if continued and (continued.profile_id or not (is_known or (continued.is_limited and not is_composed))):
            visit = continued
        else:
            visit = await self.visits.begin(context, browser, url, profile, hosts)
        visit.named |= hosts
        if context.card_id and shown:
            await self.visits.remember(context, visit, site_of(url), shown)
            approved |= shown
        if is_composed or visit.is_limited:
            visit.limit([] if visit.is_limited else [site_of(url)], approved)
        else:
            visit.hosts |= approved | subdomains(url)
        await self.visits.connect(context, browser, afresh=True)
        return visit

    async def links(self, context: Context, visit: Visit) -> list[Op]:
        """Notes the links of a page that was given, so that they can be followed."""
        assert context.assessment
        is_given = context.assessment.reason in (UrlSource.WORDS, UrlSource.SEARCH)
        if not (is_given and visit.url and not visit.is_limited):
            return []
        text = " ".join(f"]({link})" for link in visit.page.links)
        return [await asyncio.to_thread(note_links, context, visit.url, text)]


def _goes_on(visit: Visit | None, url: httpx.URL) -> bool:
    """Whether the address belongs to this visit, which may have been led to another site than it began with."""
    return bool(visit and (site_of(url) in visit.sites or (visit.url and site_of(visit.url) == site_of(url))))


async def _refused_redirect(browser: Browser) -> httpx.URL | None:
    """Where the address just now redirected to, if the proxy refused that and it may be followed."""
    visit, reach = browser.visit, browser.chromium.reach
    if not (visit and reach and reach.refused and browser.is_running) or visit.is_limited:
        return None
    targets = web_addresses([await browser.chromium.ask("redirect", str)])
    return next((url for url in targets if not (reach.allows(host_of(url)) or reach.withholds(host_of(url)))), None)


def _approved(profile: Profile | None, url: httpx.URL) -> set[Host]:
    return own_hosts(url) | approved_for(profile, [site_of(url)])


def _offered(visit: Visit | None, approved: set[Host]) -> set[Host]:
    """The hosts that a site has needed so far, and would lose when its visit is limited."""
    return beyond(visit.loaded_from, approved) if visit and not visit.is_limited else set()


def _fingerprint(url: httpx.URL, offered: set[Host]) -> str:
    return f"{fingerprint(str(url))} {fingerprint(sorted(map(str, offered)))}"
