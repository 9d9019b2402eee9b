"""Whose login a call may use, and how a login begins and ends."""

import asyncio
import contextlib
import hashlib
import importlib
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from ....config.load import Config
from ....config.mcp import McpOAuth
from ...contracts.last_use import NEVER, is_outdated
from ...contracts.people import Address, Directory, Person, is_errand
from ...contracts.tools import ToolError
from ...secrets.login_addresses import ReturnAddress
from ...secrets.masking import Secrets
from ..variables import filled
from .files import LoginFiles
from .masks import LoginMasks
from .records import Attempt, Login, Records, Refusal, Visit

if TYPE_CHECKING:
    from .provider import Provider

MAX_CHALLENGE = 8000
"""The most characters of a server's refusal that are kept for the next login."""

Standing = Literal["none", "works", "ended"]
"""Whether a person has a login to a server, and whether it can still be used."""


class LinkedIds(Directory, Protocol):
    """A `Directory` that also knows which ids are one person."""

    def aliases(self, person_id: str) -> tuple[str, ...]: ...


@dataclass(frozen=True, slots=True)
class LoggedOut:
    """What ending a person's logins to one server came to."""

    ids: frozenset[str]
    revoked: int
    """How many of them the provider has revoked too."""


class Logins:
    """All people's logins. They are in files, so each process may have one of these, or several."""

    def __init__(self, config: Config, people: LinkedIds, masked: Secrets) -> None:
        self._config, self._people = config, people
        files = LoginFiles(config.home)
        self.records = Records(files)
        self.masks = LoginMasks(files, masked.changing)
        self._providers: dict[tuple[str, str], Provider] = {}

    def takes_logins(self, server: str) -> bool:
        """Whether it is a remote server to which the config gives no credentials that a token would replace."""
        settings = self._config.settings.mcp_servers.get(server)
        if settings is None or settings.disabled or not settings.url:
            return False
        url = settings.url
        with contextlib.suppress(ToolError):  # Using the server reports a variable that is unset.
            url = filled(url, self._config.env)
        has_password = "@" in url.partition("://")[2].partition("/")[0]
        return not (has_password or any(name.lower() == "authorization" for name in settings.headers))

    def url_of(self, server: str) -> str:
        """The address that the server has now. Empty if it takes no logins. Raises `ToolError`."""
        if not self.takes_logins(server):
            return ""
        return filled(self._config.settings.mcp_servers[server].url, self._config.env)

    def is_current(self, server: str, url: str) -> bool:
        """Whether the config still has the server at this address."""
        try:
            return self.url_of(server) == url
        except ToolError:
            return False

    async def provider(self, server: str, url: str) -> "Provider":
        """Raises `ToolError`. An address that the config no longer has gets none of its settings."""
        if (server, url) not in self._providers:
            module = await asyncio.to_thread(importlib.import_module, ".provider", __package__)
            settings = self._config.settings.mcp_servers.get(server)
            oauth = settings.oauth if settings and self.is_current(server, url) else None
            made = module.Provider(server, url, oauth or McpOAuth(), self._config, self.masks)
            self._providers.setdefault((server, url), made)
        return self._providers[server, url]

    async def used_by(self, person: Person, server: str) -> Login | None:
        """The login for this person's calls: the latest of theirs. `person` has their present role."""
        if person.role == "stranger" or is_errand(person.id):
            return None
        url = self.url_of(server)
        found = [await self.records.get(Login, alias, server, url) for alias in self._people.aliases(person.id)]
        theirs = [login for login in found if login and self._is_theirs(login, person)]
        return max(theirs, key=lambda login: login.at, default=None)

    async def note_use(self, login: Login) -> None:
        """One that has ended meanwhile is not written back, and a full disk fails no call."""
        if is_outdated(login.last_used):
            with contextlib.suppress(OSError):
                await self.records.change(login, last_used=time.time())

    async def standing(self, person: Person, server: str) -> Standing:
        if not (login := await self.used_by(person, server)):
            return "none"
        provider = await self.provider(server, login.url)
        return "works" if await provider.works(login.person.id) else "ended"

    async def servers_of(self, person: Person) -> list[str]:
        return sorted({login.server for login in await self._all_of(person)})

    async def left_over(self, person: Person) -> list[str]:
        """The servers to which they logged in at an address that the config no longer has."""
        theirs = await self._all_of(person)
        return sorted({login.server for login in theirs if not self.is_current(login.server, login.url)})

    async def note_refusal(self, person: Person, server: str, challenge: Mapping[str, str]) -> None:
        if sum(len(name) + len(value) for name, value in challenge.items()) <= MAX_CHALLENGE:
            refusal = Refusal(person=Person(person.id), server=server, url=self.url_of(server), challenge={**challenge})
            await self.records.put(refusal)

    async def begin(self, person: Person, server: str, chat: Address, returns_to: str) -> str:
        """Begin a login, in place of any other of theirs to this server, and give its link. Raises `ToolError`."""
        url = self.url_of(server)
        refusal = await self.records.get(Refusal, person.id, server, url)
        provider = await self.provider(server, url)
        request = await provider.start(person.id, returns_to, refusal.challenge if refusal else None)
        await asyncio.to_thread(self.records.files.remove_expired)
        await self._end_attempts(person, server)
        await self.records.put(
            Attempt(person=person, server=server, url=url, state=request.state, returns_to=returns_to, chat=chat)
        )
        return request.url

    async def attempt(self, state: str) -> Attempt | None:
        return await self.records.get(Attempt, state) if state else None

    async def end_attempt(self, attempt: Attempt) -> None:
        """Its link and its return address stop working."""
        while (latest := await self.attempt(attempt.state)) and not latest.has_ended:
            await self.records.change(latest, has_ended=True)

    async def is_their_browser(self, person: Person, cookie: str) -> bool:
        """Whether the browser with this cookie made one of the logins that they have."""
        return bool(cookie) and any(login.browser == _digest(cookie) for login in await self._all_of(person))

    async def note_visit(self, attempt: Attempt, returned: ReturnAddress) -> str:
        """Give an unknown browser a new cookie. It becomes the person's if they paste the address that it came to.

        Empty if another has come before it, or the address has no code.
        """
        if attempt.visit or not returned.code:
            return ""
        cookie = secrets.token_urlsafe(32)
        visit = Visit(browser=_digest(cookie), code=_digest(returned.code))
        return cookie if await self.records.change(attempt, visit=visit) else ""

    async def finish(self, attempt: Attempt, returned: ReturnAddress, cookie: str = "") -> None:
        """Trade the code for tokens. The caller has made sure that it comes from the attempt's person.

        `cookie` is that of their browser, if that brought it. Raises `ToolError`. After a crash it can be called again
        with the same address, and trades nothing twice.
        """
        person = attempt.person
        try:
            if (await self._people.current(person)).role == "stranger":
                raise ToolError("you no longer have access")
            if not self.is_current(attempt.server, attempt.url):
                raise ToolError("the server's address has changed meanwhile")
            provider = await self.provider(attempt.server, attempt.url)
            await provider.finish(attempt, returned)
            latest = await self.attempt(attempt.state)
            if latest is None:  # The person has just been erased.
                await provider.end(person.id)
                raise ToolError("it was called off")
        except ToolError:
            await self.end_attempt(attempt)
            raise
        login = Login(
            person=Person(person.id),
            server=attempt.server,
            url=attempt.url,
            id=_digest(attempt.state),
            linked=self._people.aliases(person.id),
            browser=_digest(cookie) if cookie else _browser_that_got(attempt, returned),
            last_used=NEVER,
        )
        await self.records.put(login)
        await self.records.remove(Refusal, *login.key)
        await self.end_attempt(attempt)

    async def log_out(self, person: Person, server: str) -> LoggedOut:
        """End every login of theirs to the server, at its earlier addresses too. Raises `ToolError`."""
        await self._end_attempts(person, server)
        logins = [login for login in await self._all_of(person) if login.server == server]
        revoked = 0
        for login in logins:
            provider = await self.provider(server, login.url)
            revoked += await provider.end(login.person.id)
            await self.records.remove(Login, *login.key)
        return LoggedOut(frozenset(login.id for login in logins), revoked)

    async def revoke(self, login: Login) -> bool:
        """Remove its tokens, and return whether the provider has revoked them too."""
        try:
            provider = await self.provider(login.server, login.url)
            return await provider.end(login.person.id)
        except ToolError:
            return False

    def is_same_person(self, one: Person, other: Person) -> bool:
        return one.id in self._people.aliases(other.id)

    async def _all_of(self, person: Person) -> list[Login]:
        return [login for login in await self.records.all(Login) if self._is_theirs(login, person)]

    async def _end_attempts(self, person: Person, server: str) -> None:
        for attempt in await self.records.all(Attempt):
            if attempt.server == server and self.is_same_person(person, attempt.person):
                await self.end_attempt(attempt)

    def _is_theirs(self, login: Login, person: Person) -> bool:
        """A login stays with the id that made it. Another id has it if the two were linked then, and still are."""
        return person.id == login.person.id or (person.id in login.linked and self.is_same_person(person, login.person))


def _browser_that_got(attempt: Attempt, returned: ReturnAddress) -> str:
    """Someone else may have used the link first. Their browser then came back with another code."""
    visit = attempt.visit
    return visit.browser if visit and visit.code == _digest(returned.code) else ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
