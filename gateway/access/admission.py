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
from .people import People

REQUESTS_AN_HOUR = 10
"""Admission cards from all strangers together. Each stranger raises at most one a day."""
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"
ADMISSION_REQUESTER = Person("sayso:access", "Sayso")
"""Asks for strangers' admission, in an instance of the same id."""
PAIRING = Table("pairing", str, kept="until removed", on_erase_person="nothing personal", on_restore="kept")
"""In a cluster, the code that the gateways share until it is used."""


def _new_code() -> str:
    return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(5)) for _ in range(2))


@dataclass(slots=True)
class Admission:
    people: People
    code: str = field(default_factory=_new_code)
    """Makes whoever sends it the owner, as long as there is none."""

    async def answer(self, person: Person, address: Address, text: str) -> Answer:
        store, now = self.people.store, time.time()
        if not await self.people.owners():
            typed = re.sub(r"^/\w+|[\s`-]", "", text).upper()
            if secrets.compare_digest(typed.encode(), self.code.replace("-", "").encode()):
                paired: list[Op] = [
                    Claim(f"pairing:{self.code}"),
                    PAIRING.delete("code"),
                    self.people.admit(person, "owner"),
                ]
                if not await store.claimed(f"pairing:{self.code}"):
                    return Answer("You are now the owner. Write to me, or see /help.", paired)
            hint = "This bot has no owner yet. If it is yours, send me the pairing code that the daemon printed."
            return await self._once(f"unpaired:{person.id}:{now // 60:.0f}", f"{hint} Your id is {code(person.id)}.")
        if text.strip().lower() == "/whoami":
            return await self._once(
                f"whoami:{person.id}:{now // 60:.0f}", f"You are {code(person.id)}, a stranger here."
            )
        # Claims, and not a count, so that strangers who write at the same moment can't share a place.
        places = (f"knocks:{now // 3600:.0f}:{number}" for number in range(REQUESTS_AN_HOUR))
        if not (free := [place for place in places if not await store.claimed(place)]):
            return Answer()
        session = Session(
            conversation("main", ADMISSION_REQUESTER.id, person.id), "main", ADMISSION_REQUESTER.id, kind="admission"
        )
        arguments = {"person": person.id, "name": clip(person.name, 60), "wrote": clip(text, 200)}
        ask = Ask(Turn(ADMISSION_REQUESTER, driver="call", quiet=True), (direct("admit", json.dumps(arguments)),))
        return await self._once(
            f"knock:{person.id}:{now // 86400:.0f}",
            f"You don't have access yet, so I've asked an owner. Your id is {code(person.id)}.",
            *(Claim(free[0]), Open(session), Ingest(session.id, ask)),
        )

    async def _once(self, key: str, markdown: str, *ops: Op) -> Answer:
        return Answer() if await self.people.store.claimed(key) else Answer(markdown, [Claim(key), *ops])
