"""Begins visits, limits them, and keeps the profile up to date with them."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import httpx

from ...config.hosts import Host
from ...config.load import Config
from ..contracts.last_use import NEVER, is_outdated
from ..contracts.tools import Context, ToolError
from ..loop.engine import Engine
from ..web.addresses import site as site_of_name
from .browsers import Browser, Browsers
from .profiles import Erased, History, Profile, ProfileFile, approved_for, further_hosts, merged, part_for
from .reach import Reach, own_hosts, site_of, withheld_by
from .replies import Storage
from .visit import Visit


@dataclass(frozen=True)
class Visits:
    """The one place where a page's reach is set, and where logins enter or leave a browser."""

    config: Config
    engine: Engine
    browsers: Browsers

    async def now(self, context: Context) -> tuple[Visit | None, Profile | None]:
        """The session's visit and the instance's profile. A visit ends with the profile that it uses."""
        profile, visit = await asyncio.to_thread(self._file(context).read), self.browsers.visit_of(context)
        if visit and visit.profile_id and visit.profile_id != (profile and profile.id):
            await self.browsers.stop(lambda browser: browser.visit is visit)
            return None, profile
        return visit, profile

    def are_others_logins(self, context: Context, profile: Profile | None) -> bool:
        """Whether the profile may hold logins that the requester can't use unasked. An owner can use all."""
        identity = self.engine.directory.identity
        others = set(map(identity, profile.people if profile else ())) - {identity(context.person.id)}
        return bool(others) and context.person.role != "owner"

    def to_ask_for(self, context: Context, named: Collection[str], approved: Collection[Host]) -> list[str]:
        """Those of a call's hosts that the page doesn't reach already."""
        reach = self._reach(context, (), approved)
        return [host for host in dict.fromkeys(named) if not reach.allows(Host.parse(host))]

    async def begin(
        self, context: Context, browser: Browser, url: httpx.URL, profile: Profile | None, named: Collection[Host]
    ) -> Visit:
        """Replace the browser's visit. It has the profile's logins if the site is one of the profile's."""
        settings, visit = self.config.settings.browser, Visit({site_of(url)}, named=set(named))
        if profile and site_of(url) in profile.sites:
            visit.limit([site_of(url)], own_hosts(url) | approved_for(profile, [site_of(url)]))
            visit.profile_id, visit.stored = profile.id, part_for(profile.storage, visit.hosts | visit.named)
        browser.visit = None
        await browser.chromium.ask(
            "begin",
            bool,
            storage=visit.stored.as_json(),
            zone=self.engine.zone_of(context.person),
            timeout=settings.timeout,
            megabytes=settings.max_download_megabytes,
        )
        await browser.chromium.cut_off()
        browser.visit = visit
        return visit

    async def connect(self, context: Context, browser: Browser, *, afresh: bool) -> None:
        """Hold the browser to its visit's hosts. Unless `afresh`, its connections go on if those are as they were."""
        visit = browser.visit
        assert visit
        is_free = self.config.settings.browser.any_host_while_reading and not visit.is_limited
        reach = self._reach(context, visit.named, None if is_free else visit.hosts)
        if afresh or reach != browser.chromium.reach:
            await browser.chromium.limit_to(context, reach)

    async def remember(self, context: Context, visit: Visit, site: str, hosts: Collection[Host]) -> None:
        """Note hosts that a card has approved for a site.

        One that only a grant or a rule has opened must not be noted, so that revoking that closes it again.
        """
        await self._change(context, visit, lambda profile: _approve(profile, [site], hosts, context.card_id))

    async def enrol(
        self, context: Context, visit: Visit, sites: Collection[str], own: Collection[Host], hosts: Collection[Host]
    ) -> None:
        """Note who acts in a limited visit, and these sites' own and approved hosts. It uses the profile from now."""

        def change(profile: Profile) -> None:
            profile.people.add(context.person.id)
            for site in visit.sites - profile.sites:
                history = History(at=time.time(), card=context.card_id, person=context.person.id, last_used=time.time())
                profile.site_history[site] = history
            profile.sites |= visit.sites
            _approve(profile, sites, hosts, context.card_id, own)

        visit.profile_id = await self._change(context, visit, change)

    async def save(self, context: Context, browser: Browser) -> list[str]:
        """Put what the visit's sites have stored in the profile. Gives what the model should know of a failure."""
        visit = browser.visit
        if not (visit and visit.profile_id and browser.is_running):
            return []

        def write(storage: Storage) -> None:
            now = part_for(storage, visit.hosts | visit.named)
            with self._file(context).changing(visit.profile_id) as profile:
                profile.storage = merged(profile.storage, visit.stored, now)
            visit.stored = now

        try:
            await asyncio.to_thread(write, await browser.chromium.ask("storage", Storage))
        except Erased:
            await browser.stop()
        except (ToolError, OSError) as error:
            return [f"[A new login would last only until the browser stops. {error}]"]
        return []

    async def note_use(self, context: Context, browser: Browser) -> None:
        """Tell the profile, if there is one, which of its logins and hosts the visit has used."""
        visit = browser.visit
        if not (visit and browser.is_running):
            return
        reached, logins = browser.chromium.reached(), visit.sites if visit.profile_id else set()
        used: list[Host | str] = [*reached, *logins]
        if not any(is_outdated(visit.noted.get(each)) for each in used):
            return
        file, now = self._file(context), time.time()
        sites = {*visit.sites, *([site_of(visit.url)] if visit.url else [])}

        def write() -> None:
            known = file.read()
            if known is None or sites.isdisjoint({*known.sites, *known.hosts}):
                return
            with file.changing(known.id) as profile:
                profile.instance = context.session.instance
                for site in logins & profile.sites:
                    profile.site_history.setdefault(site, History()).last_used = now
                for site in sites:
                    for host, history in further_hosts(profile, site).items():
                        if any(map(Host.parse(host).includes, reached)):
                            profile.host_history.setdefault(site, {}).setdefault(host, history).last_used = now

        visit.noted |= dict.fromkeys(used, now)
        with contextlib.suppress(Erased, ToolError, OSError):  # No call fails for this.
            await asyncio.to_thread(write)

    def _reach(self, context: Context, named: Collection[Host], approved: Collection[Host] | None) -> Reach:
        settings = self.config.settings
        others = None if approved is None else frozenset([*approved, *map(Host.parse, settings.browser.hosts)])
        return Reach(sorted(named, key=str), others=others, withheld=withheld_by(settings.rules, context))

    async def _change(self, context: Context, visit: Visit, change: Callable[[Profile], None]) -> str:
        """Gives the profile's id."""

        def write() -> str:
            with self._file(context).changing(visit.profile_id) as profile:
                profile.instance = context.session.instance
                change(profile)
                return profile.id

        try:
            return await asyncio.to_thread(write)
        except Erased:
            raise ToolError("The browser's profile has just been erased, so nothing was done.") from None

    def _file(self, context: Context) -> ProfileFile:
        return ProfileFile.of(self.config.home, context.session.agent, context.session.instance_id)


def _approve(
    profile: Profile, sites: Collection[str], hosts: Collection[Host], card_id: str, own: Collection[Host] = ()
) -> None:
    for site in sites:
        approved = profile.hosts.setdefault(site, set())
        its_own = [host for host in own if site_of_name(host.name) == site]
        approved.update(map(str, its_own))
        for host in set(map(str, (*hosts, *own))) - approved:
            profile.host_history.setdefault(site, {})[host] = History(at=time.time(), card=card_id, last_used=NEVER)
            approved.add(host)
