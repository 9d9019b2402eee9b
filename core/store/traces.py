"""What is stored about one person, as it is gathered for `sayso people erase`."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..contracts.people import Person
from ..contracts.store import Op


@dataclass(slots=True)
class Traces:
    """A person who is to be erased, and the plan for it: what goes, and what remains."""

    ids: frozenset[str]
    """Every id that `access.people` links to them."""
    identity: str
    """Their name in `access.people`, or else their one id."""
    keep_audit: bool = False
    lent: set[str] = field(default_factory=set)
    """Instances of their private chats to which a route sends other people too."""
    sessions: set[str] = field(default_factory=set)
    """The ids of the sessions that go."""
    ops: list[Op] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    remains: list[str] = field(default_factory=list)
    """A sentence for each place in which something of theirs stays."""

    @property
    def chats(self) -> frozenset[str]:
        """Their private chats, each of which is also the id of its instance."""
        return self.ids | {f"web:{own}" for own in self.ids}

    def owns(self, instance: str) -> bool:
        return instance.partition("/")[2] in self.chats and instance not in self.lent

    def is_named_by(self, name: str) -> bool:
        """Whether it is their identity, one of their ids or private chats, or an instance of their own."""
        return name == self.identity or name in self.chats or self.owns(name)

    def wrote(self, line: str) -> bool:
        """Whether an overheard line, which starts with its writer's label, is theirs."""
        return any(line.startswith(f"{own}: ") or f" ({own}): " in line for own in self.ids)

    def unnamed(self, person: Person) -> Person:
        """The person without their name if they are the one to be erased. Anyone else is returned unchanged."""
        return replace(person, name="") if person.id in self.ids else person

    def add(self, counted_as: str, *ops: Op) -> None:
        """Plan to erase one thing. The list of all that will go mentions it, unless `counted_as` is empty."""
        self.ops += ops
        if counted_as:
            self.counts[counted_as] += 1

    def add_path(self, counted_as: str, path: Path) -> None:
        if path.exists():
            self.paths.append(path)
            self.add(counted_as)

    def leave(self, sentence: str) -> None:
        """Say, once, that something of theirs remains."""
        if sentence not in self.remains:
            self.remains.append(sentence)
