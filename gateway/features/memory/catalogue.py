"""Says whose each memory file is. A folder's name ends in a hash, so only the config and the store can tell."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ....config.fields import qualified_id
from ....config.load import Config
from ....core.contracts.people import LOCAL_OWNER, Address
from ....core.contracts.sessions import Session
from ....core.contracts.store import Store
from ....core.memory.earlier import EarlierNotes
from ....core.memory.folders import notes_of_person
from ....core.memory.notes import Memory, Notes
from ....core.workspace import removed
from ...access.people import ADMITTED, People
from ...data.erasing import ALL
from ...inbound.routing import Router, local_place
from ...sdk.chats import session_in


@dataclass(frozen=True, slots=True)
class NamedNotes:
    """A memory file, which need not exist yet, with the name that `sayso memory` takes for it."""

    name: str
    """An instance, as `AGENT/ID`, or a person's id or name."""
    is_personal: bool
    notes: Notes

    @property
    def title(self) -> str:
        return f"notes on the person {self.name}" if self.is_personal else f"notes of {self.name}"


@dataclass(frozen=True, slots=True)
class Catalogue:
    """The notes of every instance and person that a home knows of."""

    config: Config
    store: Store
    people: People
    sessions: list[Session]
    others: list[str]
    """The ids of people whom neither the config nor the sessions need name."""

    @classmethod
    async def read(cls, config: Config, store: Store) -> Self:
        people = People(config.settings.access, store, ())
        return cls(config, store, people, await store.sessions(limit=ALL), list(await ADMITTED.find(store)))

    def known(self) -> list[NamedNotes]:
        """Those that have a file, and those that don't."""
        instances = (self._of_instance(agent, instance_id) for agent, instance_id in self._instances())
        people = {named.name: named for named in map(self._of_person, self._person_ids())}
        return [*instances, *people.values()]

    def strays(self) -> list[Path]:
        """The files among the notes that no known instance or person reads."""
        read = {named.notes.path for named in self.known()}
        folder = self.config.home / "memories"
        found = (path for path in folder.rglob("[!.]*.md") if removed.FOLDER not in path.relative_to(folder).parts)
        return sorted(path for path in found if path not in read)

    def before_linking(self, stray: Path) -> NamedNotes | None:
        """The person whose file this was, until `access.people` gave their id a name."""
        ids = (one for one in self._person_ids() if notes_of_person(self.config.home, one) == stray.parent)
        return next(map(self._of_person, ids), None)

    def earlier(self, named: NamedNotes) -> EarlierNotes:
        """The imported files that go with these notes. Those on a person are in their private chats' instances."""
        if not named.is_personal:
            agent, _, instance_id = named.name.partition("/")
            return EarlierNotes.of(self.config.home, agent, instance_id).about(person=False)
        theirs = [instance for instance in self._instances() if self.people.identity(instance[1]) == named.name]
        paths = (path for instance in theirs for path in EarlierNotes.of(self.config.home, *instance).paths)
        return EarlierNotes(tuple(paths)).about(person=True)

    def person(self, name: str) -> NamedNotes:
        """Raises `ValueError` for what is neither an id nor a name in `access.people`."""
        linked = self.config.settings.access.people.get(name)
        return self._of_person(linked[0] if linked else qualified_id(name))

    async def instance(self, name: str) -> NamedNotes:
        """Takes `AGENT/ID`, a folder that the terminal works in, an instance's id or a chat. Raises `ValueError`."""
        agent, _, instance_id = name.partition("/")
        if instance_id and agent in {"main", *self.config.settings.agents}:
            return self._of_instance(agent, instance_id)
        if name.startswith((".", "/")) and Path(name).is_dir():
            place = local_place(None, None, Path(name).resolve())
            return self._of_instance(place.agent, place.instance_id)
        used = (session.address for session in self.sessions if session.kind == "conversation")
        if address := next((address for address in used if address and name in (address.room, address.key)), None):
            return await self._of_chat(address)
        having = [self._of_instance(*instance) for instance in self._used_instances() if instance[1] == name]
        if len(having) > 1:
            raise ValueError(f"several agents have that instance, so name one of {', '.join(n.name for n in having)}")
        if having:
            return having[0]
        try:
            room, _, thread = qualified_id(name).partition("/")
        except ValueError:
            raise ValueError(f"{name!r} is no chat, instance or person that Sayso knows") from None
        platform, _, chat = room.partition(":")
        return await self._of_chat(Address(platform, chat, thread))

    async def _of_chat(self, address: Address) -> NamedNotes:
        session = await session_in(Router(self.config.settings.routes, self.store), address)
        return self._of_instance(session.agent, session.instance_id)

    def _used_instances(self) -> list[tuple[str, str]]:
        routed = [(route.agent, route.id) for route in self.config.settings.routes if route.id]
        return sorted({*routed, *((session.agent, session.instance_id) for session in self.sessions)})

    def _instances(self) -> list[tuple[str, str]]:
        """Notes outlive sessions, so the chats that the config names count too."""
        settings = self.config.settings
        chats = (*self._person_ids(), *settings.access.groups)
        named = [(agent, chat) for agent in ("main", *settings.agents) for chat in chats]
        return sorted({*named, *self._used_instances()})

    def _person_ids(self) -> list[str]:
        access = self.config.settings.access
        linked = (person_id for ids in access.people.values() for person_id in ids)
        writing = (session.address.room for session in self.sessions if session.address and session.address.private)
        return sorted({LOCAL_OWNER.id, *access.named, *linked, *self.others, *writing})

    @property
    def _files(self) -> Memory:
        return Memory(self.config.home, self.config.settings.memory, self.people, self.people.aliases)

    def _of_instance(self, agent: str, instance_id: str) -> NamedNotes:
        return NamedNotes(f"{agent}/{instance_id}", False, self._files.of_instance(agent, instance_id))

    def _of_person(self, person_id: str) -> NamedNotes:
        return NamedNotes(self.people.identity(person_id), True, self._files.of_person(person_id))
