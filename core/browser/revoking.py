"""Takes a login, an approved host or all of it out of a profile, and stops the browsers that still have it."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...config.hosts import Host
from ..contracts.ids import new_id
from ..contracts.tools import ToolError
from .browsers import Browsers
from .profiles import Profile, ProfileFile, approved_for, merged, part_for
from .replies import Storage


@dataclass(frozen=True, slots=True)
class Revoking:
    """Changes one profile on an owner's word."""

    browsers: Browsers
    file: ProfileFile

    async def erase(self) -> None:
        await asyncio.to_thread(self.file.erase)
        await self._stop_browsers()

    async def close_host(self, site: str, host: str) -> Profile:
        """The site's pages no longer reach the host. Gives the profile as it is then. Raises `ToolError`."""

        def change(profile: Profile) -> None:
            if host not in profile.hosts.get(site, ()):
                raise ToolError("That host is no longer approved.")
            profile.hosts[site].remove(host)
            profile.host_history.get(site, {}).pop(host, None)
            if not profile.hosts[site]:
                del profile.hosts[site]
                profile.host_history.pop(site, None)

        return await self._change(change)

    async def log_out(self, site: str) -> Profile:
        """Erases what the site has stored, but for what other logins share. Otherwise like `close_host`."""

        def change(profile: Profile) -> None:
            if site not in profile.sites:
                raise ToolError("The browser no longer has that login.")
            profile.sites.remove(site)
            profile.site_history.pop(site, None)
            if profile.sites:
                profile.storage = merged(
                    profile.storage, stored_for(profile, [site]), stored_for(profile, profile.sites)
                )
            else:
                profile.storage = Storage()

        return await self._change(change)

    async def _change(self, change: Callable[[Profile], None]) -> Profile:
        def write() -> Profile:
            with self.file.changing("") as profile:
                change(profile)
                profile.id = new_id()  # So that no browser which is still running writes it back.
                return profile

        profile = await asyncio.to_thread(write)
        await self._stop_browsers()
        return profile

    async def _stop_browsers(self) -> None:
        home = self.file.home
        await self.browsers.stop_everywhere(
            lambda session: ProfileFile.of(home, session.agent, session.instance_id) == self.file
        )


def stored_for(profile: Profile, sites: Iterable[str]) -> Storage:
    """What the pages of these sites are given of the profile's storage."""
    sites = list(sites)
    return part_for(profile.storage, {*map(Host, sites), *approved_for(profile, sites)})
