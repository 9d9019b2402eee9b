"""Each person's time zone: the one that they chose, else the one that a platform told."""

from collections.abc import Sequence

from ...core.clock.zone import is_known
from ...core.contracts.store import Op, Record, Store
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
    rows = await _latest_first(store, aliases)
    chosen = (zone for record, zone in rows if record.tag == _CHOSEN)
    return _first_known([*chosen, told, *_told(rows, person_id)])


async def told_zone(store: Store, person_id: str, aliases: Sequence[str]) -> str:
    """The zone that they would have without a choice of their own."""
    return _first_known(_told(await _latest_first(store, aliases), person_id))


async def _latest_first(store: Store, aliases: Sequence[str]) -> list[tuple[Record, str]]:
    rows = [row for alias in aliases for row in await ZONES.rows(store, scope=alias)]
    return sorted(rows, key=lambda row: row[0].at, reverse=True)


def _told(rows: Sequence[tuple[Record, str]], person_id: str) -> list[str]:
    own_first = sorted(rows, key=lambda row: row[0].scope != person_id)
    return [zone for record, zone in own_first if record.tag == _TOLD]


def _first_known(zones: Sequence[str]) -> str:
    return next((zone for zone in zones if zone and is_known(zone)), "")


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
