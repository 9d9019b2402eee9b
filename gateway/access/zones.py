"""Each person's time zone: the one that they chose, else the one that a platform told."""

from collections.abc import Sequence

from ...core.clock.zone import is_known
from ...core.contracts.store import Op, Store
from ...core.contracts.verbatim import Verbatim
from ...core.store.table import Table
from ...core.store.upkeep import TheirsBy

ZONES = Table(
    "zone", Verbatim, kept="until removed", on_erase_person=TheirsBy("scope", "time zones"), on_restore="kept"
)
"""Scoped to a person's id, which has at most two: one tagged "chosen", and one tagged "told"."""
_CHOSEN, _TOLD = "chosen", "told"


async def stored_zone(store: Store, person_id: str, aliases: Sequence[str], told: str = "") -> str:
    """The zone of the person who has all these ids and now uses this one. Empty if they have none.

    Their latest choice comes first, then `told`, then what was told for this id, and last what was for another.
    """
    rows = [row for alias in aliases for row in await ZONES.rows(store, scope=alias)]
    rows.sort(key=lambda row: row[0].at, reverse=True)
    ranked = [
        *(zone for record, zone in rows if record.tag == _CHOSEN),
        told,
        *(zone for record, zone in rows if record.scope == person_id),
        *(zone for _, zone in rows),
    ]
    return next((zone for zone in ranked if zone and is_known(zone)), "")


async def has_chosen(store: Store, aliases: Sequence[str]) -> bool:
    return any([await ZONES.get(store, f"{alias} {_CHOSEN}") for alias in aliases])


def choose(aliases: Sequence[str], zone: str) -> list[Op]:
    """The operations that store a person's choice for each of their ids. With no zone, they take it back."""
    return [_set(alias, _CHOSEN, zone) for alias in aliases]


async def note_told(store: Store, person_id: str, zone: str) -> list[Op]:
    """The operations that store what a platform tells, if that is news. With no zone, they forget what it told."""
    known = await ZONES.get(store, f"{person_id} {_TOLD}") or ""
    return [] if known == zone else [_set(person_id, _TOLD, zone)]


def _set(person_id: str, tag: str, zone: str) -> Op:
    key = f"{person_id} {tag}"
    return ZONES.put(key, zone, scope=person_id, tag=tag) if zone else ZONES.delete(key)
