"""People and groups, as the console lists and removes them."""

import contextlib
from dataclasses import dataclass, replace

from ...core.contracts.last_use import NEVER
from ...core.contracts.people import LOCAL_OWNER, Person
from ...core.contracts.store import Conflict
from ...core.limits.pace import in_steps
from ...core.store.record_pages import newest_first
from .allowances import Allowance, Refused, Section
from .names import Names
from .people import ADMISSIONS, AdmittedBy, People
from .roster import Roster

_ORIGINS = {"pairing": "Paired with the code", "card": "Admitted on a card", "command": "Added with sayso people add"}
_LAST_OWNER = "They are the last owner, so they can't be removed. First add another with sayso people add --owner ID."
_KEPT = "Their grants, logins and sessions stay stored, until sayso people erase removes them."
_LOSS = "They lose their access at once, in every chat. Their background processes end, and their jobs are skipped."
_ROWS_AT_ONCE = 200


@dataclass(frozen=True, slots=True)
class AllowedPeople:
    """The `Allowances` of access. Only a stored admission can be revoked, since all else is the config's."""

    people: People
    sections: tuple[Section, ...] = ("people",)

    async def listed(self) -> list[Allowance]:
        roster = await Roster.read(self.people)
        admissions = {record.key: how async for record, how in newest_first(self.people.store, ADMISSIONS)}
        names = Names(self.people)
        rows = [_group(roster, group, await names.of_room(group)) for group in self.people.settings.groups]
        async for person_id in in_steps(roster.everyone, _ROWS_AT_ONCE):
            rows.append(_person(roster, person_id, admissions.get(person_id)))
        return rows

    async def revoke(self, allowance_id: str) -> str:
        while True:
            roster = await Roster.read(self.people)
            if allowance_id not in roster.admitted:
                raise Refused(" ".join(["They have no admission to remove.", *roster.other_ways(allowance_id)]))
            while_an_owner_remains = roster.remaining_owner(without=allowance_id)
            if while_an_owner_remains is None:
                raise Refused(_LAST_OWNER)
            called = await Names(self.people).of_person(allowance_id) or allowance_id
            with contextlib.suppress(Conflict):  # That owner has just been removed: look again.
                await self.people.store.commit([*while_an_owner_remains, *roster.removal(allowance_id)])
                return f"{roster.after_removal(allowance_id, called)} {_KEPT}"


def _group(roster: Roster, group: str, name: str) -> Allowance:
    return Allowance(
        id=f"group {group}",
        section="people",
        what=f"{name} ({group})" if name else group,
        kind="Group",
        is_from_config=True,
        last_used=roster.last_active.get(group),
        note="Everyone in it counts as a member there. To end that, take it out of access.groups in config.toml.",
    )


def _person(roster: Roster, person_id: str, admitted_by: AdmittedBy | None) -> Allowance:
    ways = roster.other_ways(person_id)
    row = Allowance(
        id=person_id,
        section="people",
        what="",
        kind="Owner" if roster.is_owner(person_id) else "Member",
        holder=Person(person_id),
        is_from_config=True,
        last_used=roster.last_active.get(person_id),
        note=" ".join([*ways, "To take that away, edit config.toml."]),
    )
    if person_id == LOCAL_OWNER.id:
        note = "Whoever holds this machine's terminal or the HTTP token. They can't be removed."
        return replace(row, is_from_config=False, origin="Built in", note=note)
    if person_id not in roster.admitted:
        if roster.keys_naming(person_id) == ["access.dm_only"] and len(ways) == 1:
            return replace(row, kind="Member in private")
        return row
    record, person = roster.admitted[person_id]
    row = replace(row, holder=person, is_from_config=False, given_at=record.at, note=" ".join(ways))
    if admitted_by:
        row = replace(row, origin=_ORIGINS[admitted_by.how], card=admitted_by.card, last_used=row.last_used or NEVER)
    if roster.remaining_owner(without=person_id) is None:
        return replace(row, note=_LAST_OWNER)
    outcome = ["They will still have access.", *ways] if ways else [_LOSS]
    if person.role == "owner" and not ways:
        outcome.append("That ends their sign-ins to this console too.")
    return replace(row, action="Remove", question=" ".join(outcome))
