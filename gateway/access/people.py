"""Who is an owner, a member or a stranger, and where owners can be reached."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ...config.access import AccessSettings
from ...config.load import Config
from ...core.clock.zone import default_zone, is_known
from ...core.contracts.people import LOCAL_OWNER, Address, Person, Role, is_errand
from ...core.contracts.store import Op, Store
from ...core.contracts.verbatim import Verbatim
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy, TheirsIf
from .stored_names import note_name
from .zones import note_told, stored_zone

ADMITTED = Table(
    "person", Person, kept="until removed", on_erase_person=TheirsBy("key", "admissions"), on_restore="kept"
)
"""People added by pairing, by a card or by `sayso people`. Tagged with their role."""


@dataclass(frozen=True, slots=True)
class AdmittedBy:
    """How a person came to be added."""

    how: Literal["pairing", "card", "command"]
    card: Verbatim = ""


ADMISSIONS = Table("admission", AdmittedBy, kept="until removed", on_erase_person=TheirsBy("key"), on_restore="kept")
"""Under the keys of `ADMITTED`. Someone whom an earlier release added has none."""
PRESENT = Table(
    "present",
    Verbatim,
    kept="for ever",
    on_erase_person=TheirsIf(lambda traces, person_id: person_id in traces.ids, "group memberships"),
    on_restore="kept",
)
"""People who have written in a group, scoped to that group. However long ago that was, they can see its cards."""


@dataclass(slots=True)
class People:
    """Gives each person's role and zone, from the config and from what is stored. It is the engine's `Directory`."""

    settings: AccessSettings
    store: Store
    platforms: Container[str]
    """The platforms that messages can be delivered on."""

    def identity(self, person_id: str) -> str:
        """The name under which the config joins this id to others, or else the id itself."""
        return next((name for name, ids in self.settings.people.items() if person_id in ids), person_id)

    def aliases(self, person_id: str) -> tuple[str, ...]:
        """All the ids of the person who has this one."""
        return self.settings.people.get(self.identity(person_id), (person_id,))

    async def current(self, person: Person) -> Person:
        """The same person with the role and the zone that they have now."""
        if is_errand(person.id):
            return replace(person, role="member")
        return replace(person, role=await self._role(person), zone=await self.zone(person.id))

    async def speaking(self, sender: Person) -> Person:
        """Like `current`, for a sender as an adapter gave them. Their name and their zone are remembered."""
        person = await self.current(sender)
        if person.role == "stranger":
            return person
        news = await note_name(self.store, sender)
        if sender.zone and is_known(sender.zone):
            news += await note_told(self.store, sender.id, sender.zone)
        if not news:
            return person
        await self.store.commit(news)
        return await self.current(sender)

    async def zone(self, person_id: str, told: str = "") -> str:
        """Their own zone, or empty. `told` is that of the device in their hands, which only their choice overrules."""
        return await stored_zone(self.store, person_id, self.aliases(person_id), told)

    async def _role(self, person: Person) -> Role:
        ids = self.aliases(person.id)
        if person.id == LOCAL_OWNER.id or any(alias in self.settings.owners for alias in ids):
            return "owner"
        admitted = [await ADMITTED.get(self.store, alias) for alias in ids]
        stored = [found.role for found in admitted if found]
        if "owner" in stored:
            return "owner"
        listed = any(alias in self.settings.members for alias in ids)
        in_group = any(group in self.settings.groups for group in person.groups)
        # Someone who spoke from nowhere is being looked up as the reader of their private chat.
        is_in_private = person.id in person.groups or not person.groups
        in_own_chat = is_in_private and any(alias in self.settings.dm_only for alias in ids)
        return "member" if stored or listed or in_group or in_own_chat else "stranger"

    async def owners(self) -> list[str]:
        return list(dict.fromkeys((*self.settings.owners, *await ADMITTED.find(self.store, tag="owner"))))

    def admit(self, person: Person, role: Role, by: AdmittedBy) -> list[Op]:
        """The operations that store the person with this role."""
        return [ADMITTED.put(person.id, Person(person.id, person.name, role), tag=role), ADMISSIONS.put(person.id, by)]

    def seen(self, person: Person, address: Address) -> list[Op]:
        """The operations that note that the person has written in this group."""
        return [] if address.private else [PRESENT.put(f"{address.room} {person.id}", person.id, scope=address.room)]

    def direct(self, person_ids: Sequence[str]) -> list[Address]:
        """The private chats of these people, on the platforms that are running."""
        # The terminal has a chat for each folder, and none that is sure to be read.
        aliases = (alias for person_id in person_ids for alias in self.aliases(person_id) if alias != LOCAL_OWNER.id)
        ids = (alias.partition(":") for alias in aliases)
        found = (Address(platform, chat, private=True) for platform, _, chat in ids if platform in self.platforms)
        return list(dict.fromkeys(found))

    async def owners_chats(self) -> list[Address]:
        return self.direct(await self.owners())

    async def is_in(self, address: Address, person_id: str) -> bool:
        """Whether the person is known to read this chat."""
        for alias in self.aliases(person_id):
            if address.room == alias or await PRESENT.get(self.store, f"{address.room} {alias}"):
                return True
        return False


async def terminals_zone(config: Config, store: Store) -> str:
    """The zone in which commands print times: that of whoever holds the terminal, else the default."""
    return await People(config.settings.access, store, ()).zone(LOCAL_OWNER.id) or default_zone(config)
