"""When each person last wrote or clicked, and through which of the config's groups."""

from collections.abc import Container

from ...core.contracts.people import Person
from ...core.contracts.store import Op
from ...core.contracts.verbatim import Verbatim
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy

ACTIVITY = Table("activity", Verbatim, kept="for ever", on_erase_person=TheirsBy("scope"), on_restore="kept")
"""Scoped to a person. Its value is a group of `access.groups` that they wrote from, or empty, and its time is when.

A group names nobody, so these are all that tells whom it has let in, however long ago.
"""


def note_activity(person: Person, access_groups: Container[str]) -> list[Op]:
    """The operations to commit with a message or a click of this person, who has their present role."""
    if person.role == "stranger":
        return []
    groups = [group for group in person.groups if group in access_groups] or [""]
    return [ACTIVITY.put(f"{person.id} {group}", group, scope=person.id) for group in groups]
