"""The console's own sign-ins and unused links, as its page of what has been allowed lists and ends them."""

from dataclasses import dataclass

from ...core.contracts.last_use import NEVER
from ...core.store.record_pages import newest_first
from ..access.allowances import Allowance, Refused, Section
from .signins import LINKS, SIGNINS, Pass, SignIns

_ID = 16
"""Characters of a hash that tell it from the others."""
_NEW_LINK = "They are still an owner, and can get a new link with /console or sayso console."


@dataclass(frozen=True, slots=True)
class AllowedSignIns:
    """The `Allowances` of the console, for one of its readers."""

    signins: SignIns
    readers_own: str
    """The hash of the reader's own sign-in."""
    sections: tuple[Section, ...] = ("logins",)

    async def listed(self) -> list[Allowance]:
        rows = []
        for table in (SIGNINS, LINKS):
            async for record, held in newest_first(self.signins.engine.store, table):
                if not await self.signins.owner(held):
                    continue
                is_link = table is LINKS
                rows.append(
                    Allowance(
                        id=record.key[:_ID],
                        section="logins",
                        what="An unused link" if is_link else _browser(held, is_own=record.key == self.readers_own),
                        kind="Console sign-in",
                        holder=held.person,
                        origin="Asked for by" if is_link else "Signed in by",
                        givers=(held.person,),
                        given_at=record.at,
                        last_used=NEVER if is_link else held.last_used,
                        action="Revoke" if is_link else "Sign out",
                        question="" if is_link else "It will need a new link to sign in again.",
                    )
                )
        return rows

    async def revoke(self, allowance_id: str) -> str:
        engine = self.signins.engine
        for table in (SIGNINS, LINKS):
            for key in await table.find(engine.store):
                if key[:_ID] == allowance_id:
                    await self.signins.end_by_hash(key)
                    done = "That link no longer works." if table is LINKS else "That browser is signed out."
                    return f"{done} {_NEW_LINK}"
        raise Refused("That sign-in has already ended.")


def _browser(held: Pass, *, is_own: bool) -> str:
    if not held.browser:
        return "This browser" if is_own else "Another browser"
    return f"{held.browser} (this browser)" if is_own else held.browser
