"""What to call a person, a chat or an instance, and finding them by that."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...core.contracts.people import LOCAL_OWNER, Person
from .people import ADMITTED, People
from .stored_names import GROUP_NAMES, NAMES

_IN_CONSOLE = "web:"
"""Stands before a person's id in the room of their chat in the console."""
_LOCAL_OWNER = "Local owner"


@dataclass(frozen=True, slots=True)
class Names:
    """Turns ids into names for people to read. Anyone can choose any name, so none of them decides anything."""

    people: People

    async def of_person(self, person_id: str) -> str:
        """What the person is called, as their platform or else the config has it. Empty if neither does."""
        store = self.people.store
        for alias in dict.fromkeys((person_id, *self.people.aliases(person_id))):
            if name := await NAMES.get(store, alias):
                return name
        admitted = await ADMITTED.get(store, person_id)
        if admitted and admitted.name:
            return admitted.name
        if (identity := self.people.identity(person_id)) != person_id:
            return identity
        return _LOCAL_OWNER if person_id == LOCAL_OWNER.id else ""

    async def of_people(self, person_ids: Iterable[str]) -> dict[str, str]:
        return {person_id: await self.of_person(person_id) for person_id in dict.fromkeys(person_ids)}

    async def latest_of(self, person: Person) -> str:
        """Like `of_person`, but the name that came with the person serves if none is stored."""
        return await self.of_person(person.id) or person.name

    async def with_id(self, person: Person) -> dict[str, str]:
        """The id and the name, as pages take them."""
        return {"id": person.id, "name": await self.latest_of(person)}

    async def of_room(self, room: str) -> str:
        """A group's own name, or whose private chat it is. Empty if that is not known."""
        if name := await GROUP_NAMES.get(self.people.store, room):
            return name
        if name := await self.of_person(room.removeprefix(_IN_CONSOLE)):
            return f"{name}'s {'chat in the console' if room.startswith(_IN_CONSOLE) else 'private chat'}"
        return ""

    async def of_instance(self, instance: str) -> str:
        """The name of the chat that an `AGENT/ID` is called after, or else that `AGENT/ID` itself."""
        agent, _, instance_id = instance.partition("/")
        if not (name := await self.of_room(instance_id)):
            return instance
        return name if agent == "main" else f"{name}, with {agent}"

    async def of_instances(self, instances: Iterable[str]) -> dict[str, str]:
        return {instance: await self.of_instance(instance) for instance in dict.fromkeys(instances)}

    async def people_matching(self, text: str) -> set[str]:
        """The ids of the known people whose id or name holds this text, in any case, with all their other ids."""
        store, settings = self.people.store, self.people.settings
        known = [
            (LOCAL_OWNER.id, _LOCAL_OWNER),
            *(await NAMES.find(store)).items(),
            *((person.id, person.name) for person in (await ADMITTED.find(store)).values()),
            *((person_id, name) for name, ids in settings.people.items() for person_id in ids),
            *((person_id, "") for person_id in (*settings.owners, *settings.members)),
        ]
        wanted = text.casefold()
        found = (person_id for person_id, name in known if wanted in f"{name} ({person_id})".casefold())
        return {alias for person_id in found for alias in self.people.aliases(person_id)}

    async def instances_matching(self, instances: Iterable[str], text: str) -> set[str]:
        """Those whose `AGENT/ID`, or the name of whose person or group, holds this text in any case."""
        wanted, groups = text.casefold(), await GROUP_NAMES.find(self.people.store)
        rooms = {room for room, name in groups.items() if wanted in name.casefold()}
        for person_id in await self.people_matching(text):
            rooms |= {person_id, _IN_CONSOLE + person_id}
        return {one for one in instances if one.partition("/")[2] in rooms or wanted in one.casefold()}
