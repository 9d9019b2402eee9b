"""Whose approval counts, and when there is enough of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..contracts.cards import Need
from ..contracts.people import LOCAL_OWNER, Directory, Person, is_errand


@dataclass(frozen=True, slots=True)
class Approvers:
    """The people who may decide one request. Each `Person` given to it must have their current role."""

    directory: Directory
    requester: Person
    needs: Sequence[Need]

    def entitled(self, person: Person) -> bool:
        """Whether they may decide it at all, and so deny it. Whether their approval counts is another question."""
        return any(self._named(person, need) for need in self.needs)

    def objection(self, person: Person) -> str:
        """Why an entitled person's approval counts toward nothing. Empty if it does count."""
        objections = [self._objection(person, need) for need in self.needs if self._named(person, need)]
        return objections[0] if objections and all(objections) else ""

    def counts_for(self, person: Person) -> bool:
        return self.entitled(person) and not self.objection(person)

    def counts(self, people: Iterable[Person]) -> tuple[int, ...]:
        """For each need, how many different people among these meet it."""
        people = list(people)
        return tuple(self._count(people, need) for need in self.needs)

    def satisfied(self, people: Iterable[Person]) -> bool:
        """Whether these people's approvals meet every need."""
        return all(count >= need.quorum for count, need in zip(self.counts(people), self.needs, strict=True))

    def _count(self, people: Iterable[Person], need: Need) -> int:
        counting = (person for person in people if self._named(person, need) and not self._objection(person, need))
        return len({self.directory.identity(person.id) for person in counting})

    def _named(self, person: Person, need: Need) -> bool:
        if person.role == "stranger" or is_errand(person.id):
            return False
        if need.approvers is None:
            return person.role == "owner"
        return self.directory.identity(person.id) in map(self.directory.identity, need.approvers)

    def _objection(self, person: Person, need: Need) -> str:
        identity = self.directory.identity(person.id)
        if not need.self_approve and identity in map(self.directory.identity, (self.requester.id, *need.authors)):
            return "You asked for this, so someone else must approve it."
        if need.quorum > 1 and identity == LOCAL_OWNER.id:
            return f"{LOCAL_OWNER.id} counts toward a quorum only when [access.people] links it to a person."
        return ""
