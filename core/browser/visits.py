"""Begins visits, limits them, and keeps the profile up to date with them."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

import httpx

from ...config.hosts import Host
from ...config.load import Config
from ..contracts.tools import Context, ToolError
from ..loop.engine import Engine
from .browsers import Browser, Browsers
from .profiles import Erased, Profile, ProfileFile, merged, part_for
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

    async def begin(
        self, context: Context, browser: Browser, url: httpx.URL, profile: Profile | None, named: Collection[Host]
    ) -> Visit:
        """Replace the browser's visit. It has the profile's logins if the site is one of the profile's."""
        settings, visit = self.config.settings.browser, Visit({site_of(url)}, None, set(named))
        if profile and site_of(url) in profile.sites:
            visit.approved = own_hosts(url) | set(map(Host.parse, profile.sites[site_of(url)]))
            visit.profile_id, visit.stored = profile.id, part_for(profile.storage, visit.approved | visit.named)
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
        visit, settings = browser.visit, self.config.settings
        assert visit
        free = map(Host.parse, settings.browser.hosts)
        reach = Reach(
            sorted(visit.named, key=str),
            others=None if visit.approved is None else frozenset([*visit.approved, *free]),
            withheld=withheld_by(settings.rules, context),
        )
        if afresh or reach != browser.chromium.reach:
            await browser.chromium.limit_to(context, reach)

    async def enrol(self, context: Context, visit: Visit, *, is_acting: bool) -> None:
        """Note the visit's sites and hosts in the profile, which it uses from now on.

        A host that only a grant or a rule has opened is left out, so that revoking that closes it again.
        """
        hosts = {str(host) for host in visit.approved or ()}

        def write() -> str:
            with self._file(context).changing(visit.profile_id) as profile:
                profile.people |= {context.person.id} if is_acting else set()
                for site in visit.sites:
                    profile.sites[site] = profile.sites.get(site, set()) | hosts
                return profile.id

        try:
            visit.profile_id = await asyncio.to_thread(write)
        except Erased:
            raise ToolError("The browser's profile has just been erased, so nothing was done.") from None

    async def save(self, context: Context, browser: Browser) -> list[str]:
        """Put what the visit's sites have stored in the profile. Gives what the model should know of a failure."""
        visit = browser.visit
        if not (visit and visit.profile_id and browser.is_running):
            return []

        def write(storage: Storage) -> None:
            now = part_for(storage, (visit.approved or set()) | visit.named)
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

    def _file(self, context: Context) -> ProfileFile:
        return ProfileFile.of(self.config.home, context.session.agent, context.session.instance_id)
