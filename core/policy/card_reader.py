"""Reads cards for pages, which ask for the same ones again and again. A draft's card can hold megabytes."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..contracts.cards import Card
from ..contracts.store import Record, Store
from .card_table import CARDS

_ROOM = 10_000_000
"""Characters of stored cards that are kept decoded. The one that was read last is kept whatever its size."""
_LOOKED_BACK = 100
"""How many of a session's cards are searched for one about its draft."""


@dataclass(frozen=True, slots=True)
class StoredCard:
    """A card as one write left it."""

    card: Card
    version: int
    size: int


@dataclass(slots=True)
class CardReader:
    """It always asks the store, and decodes only what has changed, in a thread."""

    store: Store
    _decoded: dict[str, StoredCard] = field(default_factory=dict)
    """By id, the least recently read first."""

    async def get(self, card_id: str) -> StoredCard | None:
        record = await self.store.record(CARDS.kind, card_id)
        return next(iter(await self._decode([record] if record else [])), None)

    async def waiting(self, most: int, before: float | None) -> tuple[list[StoredCard], float | None]:
        """The newest waiting cards from before a time, oldest first, and the `before` for any that are older still."""
        records = await self.store.records(CARDS.kind, tag="waiting", until=before, limit=most + 1)
        page = records[-most:]
        return await self._decode(page), page[0].at if len(records) > most else None

    async def latest_of_draft(self, root: str, before: float | None = None) -> Card | None:
        """The session's latest card that lists a draft, in whatever state. Cards are read one by one, as most do."""
        for _ in range(_LOOKED_BACK):
            records = await self.store.records(CARDS.kind, scope=root, until=before, limit=1)
            if not records:
                break
            for stored in await self._decode(records):
                if stored.card.listing:
                    return stored.card
            before = records[0].at
        return None

    async def _decode(self, records: Sequence[Record]) -> list[StoredCard]:
        known = {record.key: self._decoded[record.key] for record in records if self._has(record)}
        if unknown := [record for record in records if record.key not in known]:
            known |= await asyncio.to_thread(self._load, unknown)
        for card_id, stored in known.items():
            self._decoded.pop(card_id, None)
            self._decoded[card_id] = stored
        size = sum(stored.size for stored in self._decoded.values())
        while size > _ROOM and len(self._decoded) > 1:
            size -= self._decoded.pop(next(iter(self._decoded))).size
        return [known[record.key] for record in records if record.key in known]

    def _has(self, record: Record) -> bool:
        return record.key in self._decoded and self._decoded[record.key].version == record.version

    def _load(self, records: Sequence[Record]) -> dict[str, StoredCard]:
        loaded = ((record, CARDS.load(self.store, record)) for record in records)
        return {record.key: StoredCard(card, record.version, len(record.data)) for record, card in loaded if card}
