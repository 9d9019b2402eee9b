"""The names that people and groups had when they last wrote."""

from ...core.contracts.people import Address, Person
from ...core.contracts.store import Op, Store
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy

NAMES = Table("name", str, kept="until removed", on_erase_person=TheirsBy("key"), on_restore="kept")
"""By the person's id."""
GROUP_NAMES = Table("group_name", str, kept="for ever", on_erase_person="nothing personal", on_restore="kept")
"""By the room. Its sessions, notes and audit records are shown under it, however long it has been silent."""


async def note_name(store: Store, person: Person) -> list[Op]:
    """The operations that store the person's name, if it is news."""
    return await _note(store, NAMES, person.id, person.name)


async def note_group_name(store: Store, address: Address, name: str) -> list[Op]:
    """The operations that store a group's name, if it is news."""
    return [] if address.private else await _note(store, GROUP_NAMES, address.room, name)


async def _note(store: Store, table: Table[str], key: str, name: str) -> list[Op]:
    return [table.put(key, name)] if name and name != await table.get(store, key) else []
