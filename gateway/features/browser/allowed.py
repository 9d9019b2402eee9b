"""The browser's saved logins and approved hosts, as the console lists and revokes them."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ....config.browser import BrowserSettings
from ....config.hosts import Host
from ....core.browser.browsers import Browsers
from ....core.browser.profiles import History, Profile, ProfileFile, all_profiles, approved_for, further_hosts
from ....core.browser.revoking import Revoking, stored_for
from ....core.contracts.people import Person
from ....core.contracts.tools import ToolError
from ...access.allowances import Allowance, Refused, Section

_STOPS = "Its running browsers stop, and lose their open pages."
_STILL_SIGNED_IN = "A site isn't told, and may count the login as open until it expires."


@dataclass(slots=True)
class AllowedInBrowser:
    """The `Allowances` of the profiles. An id is a profile's name, then perhaps a site, and then perhaps a host."""

    home: Path
    settings: BrowserSettings
    browsers: Browsers
    sections: tuple[Section, ...] = ("hosts", "logins")
    _listed: dict[tuple[Path, int, int], list[Allowance]] = field(default_factory=dict)
    """By each file's path, time and size. A profile may have megabytes, and a page asks every few seconds."""

    async def listed(self) -> list[Allowance]:
        self._listed = await asyncio.to_thread(self._read_changed)
        return [row for rows in self._listed.values() for row in rows]

    async def revoke(self, allowance_id: str) -> str:
        name, site, host = [*allowance_id.split(" ", 2), "", ""][:3]
        files = await asyncio.to_thread(all_profiles, self.home)
        file = next((file for file in files if file.path.stem == name), None)
        if file is None:
            raise Refused("That profile has already been erased.")
        revoking = Revoking(self.browsers, file)
        try:
            if host:
                return self._after_closing(await revoking.close_host(site, host), site, host)
            if site:
                return _after_logging_out(await revoking.log_out(site), site)
        except ToolError as error:
            raise Refused(str(error)) from None
        await revoking.erase()
        return f"The browser's profile is erased, with its logins and approved hosts. {_STILL_SIGNED_IN}"

    def _read_changed(self) -> dict[tuple[Path, int, int], list[Allowance]]:
        listed = {}
        for file in all_profiles(self.home):
            with contextlib.suppress(FileNotFoundError):
                status = file.path.stat()
                key = file.path, status.st_mtime_ns, status.st_size
                listed[key] = self._listed[key] if key in self._listed else list(_rows_of(file))
        return listed

    def _after_closing(self, profile: Profile, site: str, host: str) -> str:
        closed = Host.parse(host)
        sentences = [f"{host} is no longer approved for {site}."]
        for wider in sorted(str(other) for other in approved_for(profile, [site]) if other.overlaps(closed)):
            sentences.append(f"{wider} still is.")
        if any(Host.parse(other).overlaps(closed) for other in self.settings.hosts):
            sentences.append("Every page still reaches it, since the config has it in browser.hosts.")
        elif self.settings.any_host_while_reading:
            sentences.append("A page that is only read still reaches it, because of browser.any_host_while_reading.")
        elif closed.name.endswith(f".{site}"):
            sentences.append("A page that is only read still reaches it, as one of its site's subdomains.")
        return " ".join(sentences)


def _after_logging_out(profile: Profile, site: str) -> str:
    left = stored_for(profile, [site])
    shared = ["What it shares with the profile's other logins stays."] if left.cookies or left.origins else []
    return " ".join([f"The browser has forgotten its login to {site}.", *shared, _STILL_SIGNED_IN])


def _rows_of(file: ProfileFile) -> Iterator[Allowance]:
    name = file.path.stem
    whole = Allowance(
        id=name,
        section="logins",
        what=name,
        kind="Browser profile",
        action="Erase",
        question=f"This erases all of its logins and approved hosts, for good. {_STOPS}",
    )
    try:
        profile = file.read()
    except ToolError:
        yield replace(whole, note="It is damaged, so the browser can't be used there until it is erased.")
        return
    if profile is None:
        return
    unplaced = "" if profile.instance else f"It is in the profile {name}."
    logins = [
        replace(
            _row(f"{name} {site}", "logins", site, "Browser login", profile.site_history.get(site, History())),
            action="Forget",
            question=f"This erases the site's cookies and storage from the profile, for good. {_STOPS}",
        )
        for site in sorted(profile.sites)
    ]
    hosts = [
        _row(f"{name} {site} {host}", "hosts", host, f"For pages of {site}", history)
        for site in sorted(profile.hosts)
        for host, history in further_hosts(profile, site).items()
    ]
    rows = [replace(row, instance=profile.instance, note=unplaced) for row in (*logins, *hosts)]
    yield from rows
    yield replace(
        whole,
        what="All its logins and hosts" if profile.instance else name,
        instance=profile.instance,
        origin="Made by the browser" if profile.made else "",
        given_at=profile.made,
        last_used=max(filter(None, (row.last_used for row in rows)), default=None),
    )


def _row(row_id: str, section: Section, what: str, kind: str, history: History) -> Allowance:
    origin = "Approved on a card" if history.card else "Allowed with no card"
    return Allowance(
        id=row_id,
        section=section,
        what=what,
        kind=kind,
        holder=Person(history.person) if history.person else None,
        origin=origin if history.at else "",
        card=history.card,
        given_at=history.at,
        last_used=history.last_used,
        action="Revoke",
    )
