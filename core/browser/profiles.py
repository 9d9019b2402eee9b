"""An instance's profile: its logins, and the hosts that were approved for each site. No sandbox ever sees the file."""

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...config.hosts import Host, HostText
from ..agents.spec import folder_name
from ..contracts.ids import new_id
from ..contracts.last_use import LastUse
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..sandbox.view import real
from ..store.file_lock import locked
from ..web.addresses import site as site_of_name
from .folder import PROFILES
from .replies import Cookie, OriginData, Storage

MAX_BYTES = 20_000_000
"""The largest profile."""


class History(BaseModel):
    """How a profile came by a login or a host, and when that was last used. What is not recorded is left empty."""

    model_config = ConfigDict(defer_build=True)

    at: float | None = None
    card: str = ""
    person: str = ""
    """For a login, who first acted on its site. They are one of the profile's `people`."""
    last_used: LastUse = None


class Profile(BaseModel):
    """What the browsers of one instance share."""

    model_config = ConfigDict(defer_build=True)

    id: str = Field(default_factory=new_id)
    """A browser that began with an erased profile must not write that back."""
    people: set[str] = set()
    """The ids of those who have acted in it, and whose logins it may therefore hold."""
    sites: set[str] = set()
    """The sites that were acted on, and whose logins it keeps."""
    hosts: dict[str, set[HostText]] = {}
    """For each site, the hosts that were approved for its pages."""
    storage: Storage = Field(default_factory=Storage)
    instance: str = ""
    """Empty in the profile of an earlier release, until it is next used."""
    made: float | None = None
    site_history: dict[str, History] = {}
    host_history: dict[str, dict[str, History]] = {}
    """By site and host. A site's own hosts have none."""


def approved_for(profile: Profile | None, sites: Iterable[str]) -> set[Host]:
    return {Host.parse(host) for site in sites for host in profile.hosts.get(site, ())} if profile else set()


def further_hosts(profile: Profile, site: str) -> dict[str, History]:
    """The hosts that were approved for the site, without its own, which its pages reach anyway."""
    histories = profile.host_history.get(site, {})
    return {
        host: histories.get(host, History())
        for host in sorted(profile.hosts.get(site, ()))
        if host in histories or site_of_name(Host.parse(host).name) != site
    }


class Erased(Exception):
    """The profile has been erased since the browser read it."""


@dataclass(frozen=True, slots=True)
class ProfileFile:
    """Where one profile is kept. Every method blocks."""

    home: Path
    path: Path

    @classmethod
    def of(cls, home: Path, agent: str, instance_id: str) -> "ProfileFile":
        return cls(home, home / PROFILES / f"{folder_name(f'{agent}/{instance_id}')}.json")

    def read(self) -> Profile | None:
        try:
            return Profile.model_validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return None
        except ValidationError:
            raise ToolError("The browser's profile is damaged. An owner can remove it with /browser clear.") from None

    @contextlib.contextmanager
    def changing(self, expected_id: str) -> Iterator[Profile]:
        """Without `expected_id`, a profile is made if there is none. Raises `Erased` or `ToolError`."""
        with self._locked():
            profile = self.read() or Profile(made=time.time())
            if expected_id not in ("", profile.id):
                raise Erased
            yield profile
            data = profile.model_dump_json().encode()
            if len(data) > MAX_BYTES:
                raise ToolError(f"The browser's profile would be over the limit of {MAX_BYTES:,} bytes.")
            self.path.parent.mkdir(0o700, exist_ok=True)
            nofollow.write(real(self.path), data, 0o600)

    def erase(self) -> None:
        with self._locked():
            self.path.unlink(missing_ok=True)

    def _locked(self) -> contextlib.AbstractContextManager[None]:
        return locked(self.home / "locks" / PROFILES)


def used_by(home: Path, ids: Collection[str]) -> Iterator[Path]:
    """The profiles that may hold a login of this person's. One that can't be read is of no use to anyone."""
    for file in all_profiles(home):
        try:
            profile = file.read()
        except ToolError:
            yield file.path
            continue
        if profile and not profile.people.isdisjoint(ids):
            yield file.path


def expire(home: Path, before: float) -> int:
    """Erase the profiles that were last used before this time, and count them."""
    old = [file for file in all_profiles(home) if os.path.getmtime(file.path) < before]
    for file in old:
        file.erase()
    return len(old)


def all_profiles(home: Path) -> list[ProfileFile]:
    return [ProfileFile(home, path) for path in sorted((home / PROFILES).glob("*.json"))]


def part_for(storage: Storage, hosts: Collection[Host]) -> Storage:
    """What belongs to these hosts. A browser is given no more, and may change no more."""

    def is_reached(name: str) -> bool:
        return any(Host(host.name).concerns(Host(name)) for host in hosts)

    def is_sent(cookie: Cookie) -> bool:
        is_for_subdomains = cookie.domain.startswith(".")
        return is_reached(cookie.domain.strip(".[]")) or (is_for_subdomains and is_reached(f"*{cookie.domain}"))

    def is_own(data: OriginData) -> bool:
        with contextlib.suppress(ValueError):
            return is_reached(urlsplit(data.origin).hostname or "")
        return False

    return Storage(cookies=list(filter(is_sent, storage.cookies)), origins=list(filter(is_own, storage.origins)))


def merged(kept: Storage, before: Storage, after: Storage) -> Storage:
    """`kept` with what one browser has changed, so that it leaves alone what another has changed meanwhile."""
    items, old, new = _by_key(kept), _by_key(before), _by_key(after)
    items = {key: item for key, item in items.items() if key in new or key not in old}
    items |= {key: item for key, item in new.items() if item != old.get(key)}
    return Storage(
        cookies=[item for item in items.values() if isinstance(item, Cookie)],
        origins=[item for item in items.values() if isinstance(item, OriginData)],
    )


def _by_key(storage: Storage) -> dict[str, Cookie | OriginData]:
    cookies = {repr((c.name, c.domain, c.path, getattr(c, "partitionKey", ""))): c for c in storage.cookies}
    return {**cookies, **{data.origin: data for data in storage.origins}}
