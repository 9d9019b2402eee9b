"""What a stranger's private message can do: pair as the first owner, or ask to be admitted."""

import json
import re
import secrets
import time
from dataclasses import dataclass, field

from ...core.contracts.inbox import Ask
from ...core.contracts.people import Address, Person
from ...core.contracts.sessions import Session
from ...core.contracts.store import Claim, Ingest, Op, Open
from ...core.contracts.turns import Turn
from ...core.loop.drivers import direct
from ...core.store.table import Table
from ...core.text.markup import clip, code
from ..inbound.commands import Answer
from ..inbound.routing import conversation
from .people import AdmittedBy, People

REQUESTS_AN_HOUR = 10
"""The most admission cards that all strangers together can raise in an hour. Each raises at most one a day."""
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
ADMISSION_REQUESTER = Person("sayso:access", "Sayso")
"""The person in whose name Sayso asks for a stranger's admission, in an instance of the same id."""
PAIRING = Table("pairing", str, kept="until removed", on_erase_person="nothing personal", on_restore="kept")
"""In a cluster, the code that the gateways share until it is used."""


def _new_code() -> str:
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))


@dataclass(slots=True)
class Admission:
    """Answers strangers. Before there is an owner it checks the pairing code, and afterwards it asks the owners."""

    people: People
    code: str = field(default_factory=_new_code)
    """The pairing code. It makes whoever sends it the owner, as long as there is none."""

    async def answer(self, person: Person, address: Address, text: str) -> Answer:
        """The reply to a stranger's private message, and what is to be stored with it."""
        now = time.time()
        if not await self.people.owners():
            return await self._pair(person, text, now)
        if text.strip().lower() == "/whoami":
            key = f"whoami:{person.id}:{now // 60:.0f}"
            return await self._once(key, f"You are {code(person.id)}, a stranger here.")
        return await self._ask_owners(person, text, now)

    async def _pair(self, person: Person, text: str, now: float) -> Answer:
        """Make the person the first owner, if the text is the pairing code and nobody has used it."""
        typed = re.sub(r"^/\w+|[\s`-]", "", text).upper()
        is_code = secrets.compare_digest(typed.encode(), self.code.replace("-", "").encode())
        claim = f"pairing:{self.code}"
        if is_code and not await self.people.store.claimed(claim):
            paired = [Claim(claim), PAIRING.delete("code"), *self.people.admit(person, "owner", AdmittedBy("pairing"))]
            return Answer("You are now the owner. Write to me, or see /help.", paired)
        hint = "This bot has no owner yet. If it is yours, send me the pairing code that the daemon printed."
        return await self._once(f"unpaired:{person.id}:{now // 60:.0f}", f"{hint} Your id is {code(person.id)}.")

    async def _ask_owners(self, person: Person, text: str, now: float) -> Answer:
        """Raise a card for the person's admission. Over a limit, the person gets no reply."""
        # Claims, and not a count, so that strangers who write at the same moment can't share a place.
        # A "knock" is a request for admission. Homes hold claims under these keys, so the keys can't change.
        places = (f"knocks:{now // 3600:.0f}:{number}" for number in range(REQUESTS_AN_HOUR))
        free = [place for place in places if not await self.people.store.claimed(place)]
        if not free:
            return Answer()
        session = Session(
            conversation("main", ADMISSION_REQUESTER.id, person.id), "main", ADMISSION_REQUESTER.id, kind="admission"
        )
        arguments = {"person": person.id, "name": clip(person.name, 60), "wrote": clip(text, 200)}
        ask = Ask(Turn(ADMISSION_REQUESTER, driver="call", quiet=True), (direct("admit", json.dumps(arguments)),))
        return await self._once(
            f"knock:{person.id}:{now // 86400:.0f}",
            f"You don't have access yet, so I've asked an owner. Your id is {code(person.id)}.",
            Claim(free[0]),
            Open(session),
            Ingest(session.id, ask),
        )

    async def _once(self, key: str, markdown: str, *ops: Op) -> Answer:
        """An answer that is given, with its operations, only the first time that `key` comes up."""
        return Answer() if await self.people.store.claimed(key) else Answer(markdown, [Claim(key), *ops])
