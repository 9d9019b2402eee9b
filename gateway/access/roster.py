"""Everyone who has access, with each way in which they have it, and taking a stored admission away."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from ...core.contracts.people import LOCAL_OWNER, Person
from ...core.contracts.store import Op, Record
from ...core.store.record_pages import newest_first
from .activity import ACTIVITY
from .people import ADMISSIONS, ADMITTED, PRESENT, People


@dataclass(slots=True)
class Roster:
    """What the config and the store say about people, read at one moment."""

    people: People
    admitted: dict[str, tuple[Record, Person]] = field(default_factory=dict)
    groups: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each person, the groups of `access.groups` that they have written from."""
    last_active: dict[str, float] = field(default_factory=dict)
    """By the id of a person or of such a group."""

    @classmethod
    async def read(cls, people: People) -> Self:
        roster, store, listed = cls(people), people.store, people.settings.groups
        roster.admitted = {record.key: (record, person) async for record, person in newest_first(store, ADMITTED)}
        async for record, group in newest_first(store, ACTIVITY):
            roster.last_active.setdefault(record.scope, record.at)
            if group in listed:
                roster.last_active.setdefault(group, record.at)
                roster.groups[record.scope].add(group)
        for group in listed:  # They may have written there before the config had it.
            async for _, person_id in newest_first(store, PRESENT, scope=group):
                roster.groups[person_id].add(group)
        return roster

    @property
    def everyone(self) -> list[str]:
        """The ids of all who are known to have access."""
        named = (*self.people.settings.named, *self.admitted)
        linked = (alias for person_id in named for alias in self.people.aliases(person_id))
        return list(dict.fromkeys((*named, *linked, *self.groups, LOCAL_OWNER.id)))

    def keys_naming(self, person_id: str) -> list[str]:
        """The keys of the config that list this id."""
        settings = self.people.settings
        lists = {"access.owners": settings.owners, "access.members": settings.members}
        return [key for key, ids in (lists | {"access.dm_only": settings.dm_only}).items() if person_id in ids]

    def links_with_access(self, person_id: str) -> list[str]:
        """The person's other ids that have access of their own, which this one shares."""
        others = (alias for alias in self.people.aliases(person_id) if alias != person_id)
        return [alias for alias in others if alias in self.admitted or self.keys_naming(alias)]

    def is_owner(self, person_id: str) -> bool:
        """As `People.current` has it, with no further reading."""
        ids = self.people.aliases(person_id)
        stored = (self.admitted[alias][1].role for alias in ids if alias in self.admitted)
        is_listed = any(alias in self.people.settings.owners for alias in ids)
        return person_id == LOCAL_OWNER.id or is_listed or "owner" in stored

    def other_ways(self, person_id: str) -> list[str]:
        """A sentence for each way in which they have access, beside their own admission."""
        ways = [f"The config lists them in {key}." for key in self.keys_naming(person_id)]
        ways += [
            f"The config's access.people links them to {alias}, who has access."
            for alias in self.links_with_access(person_id)
        ]
        ways += [
            f"They count as a member in {group}, which the config lists in access.groups."
            for group in sorted(self.groups.get(person_id, ()))
        ]
        return ways

    def remaining_owner(self, without: str) -> list[Op] | None:
        """Operations that conflict unless an owner remains once this admission is gone. None if none would."""
        if self.people.settings.owners or self.admitted[without][1].role != "owner":
            return []
        for record, person in self.admitted.values():
            if person.role == "owner" and record.key != without:
                return [ADMITTED.rewrite(record, person)]
        return None

    def removal(self, person_id: str) -> list[Op]:
        """The operations that take the person's admission away."""
        return [ADMITTED.delete(person_id), ADMISSIONS.delete(person_id)]

    def after_removal(self, person_id: str, called: str) -> str:
        """What to say once that is done."""
        if ways := self.other_ways(person_id):
            return " ".join([f"{called} is removed, but still has access.", *ways])
        if self.people.settings.groups:
            return f"{called} no longer has access, unless they write from a group in the config's access.groups."
        return f"{called} no longer has access."
