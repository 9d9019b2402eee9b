"""One-time links, and the sign-ins that they turn into. The store holds only their hashes."""

import asyncio
import contextlib
import hashlib
import re
import secrets
import time
from dataclasses import dataclass, replace

from ...config.http import HttpSettings
from ...core.clock.leaps import SLACK
from ...core.contracts.last_use import LastUse, is_outdated
from ...core.contracts.people import Person
from ...core.contracts.store import Claim, Conflict, Op, Record, StoreError
from ...core.loop.engine import Engine
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy

_LINK_TOKEN = re.compile(r"(?<=#signin=)[0-9a-f]+")
_PATIENCE = 1.0
"""Seconds for which a request waits for its use of the sign-in to be stored."""


@dataclass(frozen=True, slots=True)
class Pass:
    """Whom a link or a sign-in stands for, and until when."""

    person: Person
    expires: float
    last_used: LastUse = None
    browser: str = ""
    """What kind of browser signed in. Empty for a link, and if that is not known."""


LINKS = Table(
    "console_link",
    Pass,
    kept="until removed",
    on_erase_person=TheirsBy("tag", "console sign-ins"),
    on_restore="removed",
)
SIGNINS = Table(
    "console_signin",
    Pass,
    kept="until removed",
    on_erase_person=TheirsBy("tag", "console sign-ins"),
    on_restore="removed",
)
"""Both by hash, and tagged with the person's id. A restore ends them: someone may have signed out since the backup."""


def hide_links(text: str) -> str:
    """For text that may quote a link that still works."""
    return _LINK_TOKEN.sub("[hidden]", text)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(slots=True)
class SignIns:
    """Issues the console's one-time links, and says whose sign-in a browser's secret is."""

    engine: Engine
    settings: HttpSettings

    def page(self, local_url: str) -> str:
        return f"{self.settings.public_url or local_url}/console/"

    async def link(self, person: Person, local_url: str) -> tuple[str, list[Op]]:
        """The token is in the fragment, which reaches no proxy's log and no link preview."""
        token = secrets.token_hex(20)
        issued = Pass(Person(person.id, person.name), time.time() + self.settings.link_expires)
        ops = [*await self.lapsed(), LINKS.put(digest(token), issued, tag=person.id)]
        return f"{self.page(local_url)}#signin={token}", ops

    async def redeem(self, token: str, secret: str, browser: str = "") -> Person | None:
        """Spend a link, so that `secret` stands for its person from now on."""
        key = digest(token)
        if not (person := await self._holder_of_link(key)):
            return None
        now = time.time()
        held = Pass(person, now + self.settings.signin_expires, last_used=now, browser=browser)
        signin = SIGNINS.put(digest(secret), held, tag=person.id)
        try:
            await self.engine.commit([Claim(f"console:{key}"), LINKS.delete(key), signin])
        except Conflict:
            return None
        return person

    async def is_spent(self, token: str) -> bool:
        """Whether a link can no longer be redeemed."""
        return await self._holder_of_link(digest(token)) is None

    async def person(self, secret: str) -> Person | None:
        """Whose sign-in it is. Asking counts as a use of it."""
        record = await self.engine.store.record(SIGNINS.kind, digest(secret))
        held = SIGNINS.load(self.engine.store, record) if record else None
        if not (record and held):
            return None
        person = await self.owner(held)
        if person is None:
            await self.end(secret)
        elif is_outdated(held.last_used):
            await self._note_use(record, held)
        return person

    async def end(self, secret: str) -> None:
        await self.end_by_hash(digest(secret))

    async def end_by_hash(self, key: str) -> None:
        """Ends one sign-in, or one link."""
        await self.engine.commit([SIGNINS.delete(key), LINKS.delete(key)])

    async def end_all(self, person_ids: tuple[str, ...]) -> list[Op]:
        store = self.engine.store
        return [t.delete(key) for t in (LINKS, SIGNINS) for who in person_ids for key in await t.find(store, tag=who)]

    async def lapsed(self) -> list[Op]:
        """Removes what has expired, and what belongs to someone who is no longer an owner."""
        return [
            table.delete(key)
            for table in (LINKS, SIGNINS)
            for key, held in (await table.find(self.engine.store)).items()
            if not await self.owner(held)
        ]

    async def _note_use(self, record: Record, held: Pass) -> None:
        """One that has just been ended is not written back. The pages must load even while nothing can be stored."""
        with contextlib.suppress(Conflict, StoreError, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await self.engine.commit([SIGNINS.rewrite(record, replace(held, last_used=time.time()))])

    async def _holder_of_link(self, key: str) -> Person | None:
        if not (held := await LINKS.get(self.engine.store, key)):
            return None
        if not (person := await self.owner(held)):
            await self.engine.commit([LINKS.delete(key)])
        return person

    async def owner(self, held: Pass) -> Person | None:
        """Its person, as long as it lasts and they are an owner."""
        person = await self.engine.directory.current(held.person)
        # One that was made while the clock was ahead would otherwise last far longer than any should.
        longest = max(self.settings.link_expires, self.settings.signin_expires) + SLACK
        return person if person.role == "owner" and 0 < held.expires - time.time() <= longest else None
