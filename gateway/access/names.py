"""The name that each person last wrote under, so that an id can be shown and found as a name."""

from collections.abc import Iterable

from ...core.contracts.people import Person
from ...core.contracts.store import Op, Store
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy

NAMES = Table("name", str, kept="until removed", on_erase_person=TheirsBy("key"), on_restore="kept")
"""By the person's id."""


async def note_name(store: Store, person: Person) -> list[Op]:
    """The operations that store the person's name, if it is news."""
    is_news = person.name and person.name != await NAMES.get(store, person.id)
    return [NAMES.put(person.id, person.name)] if is_news else []


async def stored_name(store: Store, person_ids: Iterable[str]) -> str:
    """The name for the first of these ids that has one."""
    for person_id in person_ids:
        if name := await NAMES.get(store, person_id):
            return name
    return ""
