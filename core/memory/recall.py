"""Search by meaning. Entries are embedded when a search first needs them, so a turn pays nothing for it."""

import asyncio
import logging
import textwrap
from dataclasses import dataclass, field

from ..contracts.store import Embedding, Neighbour, Store
from ..store.table import Table
from ..store.terms import MAX_TEXT, searchable
from ..store.unreadable import Unreadable
from .embedders import Embedder, EmbeddingError

log = logging.getLogger(__name__)

PATIENCE = 10.0
"""Seconds that a search waits for the embedding of what is new. The rest goes on behind it."""
_PART, _PARTS, _PAGE, _BATCH = 400, 20, 200, 32
_LOADING = 20
_EVERY = 2**62


@dataclass(frozen=True, slots=True)
class EmbeddedUpTo:
    model: str
    seq: int = 0
    updated: float = 0.0
    """The session's `updated` when its journal was last read to the end."""


EMBEDDED = Table(
    "embedded", EmbeddedUpTo, kept="with its session", on_erase_person="with their sessions", on_restore="kept"
)
"""By session, scoped to it, and tagged with its instance."""


def parts(text: str) -> list[str]:
    """Pieces that fit a small model's window."""
    return textwrap.wrap(text[:MAX_TEXT], _PART, break_on_hyphens=False)


@dataclass(slots=True)
class Recall:
    store: Store
    embedder: Embedder
    min_similarity: float
    _embedding: dict[str, asyncio.Task[str]] = field(default_factory=dict)

    async def search(self, instance: str, query: str, limit: int) -> tuple[list[Neighbour], str]:
        """The matches, and why there may be more. Raises `EmbeddingError`."""
        try:
            (vector,) = await asyncio.wait_for(self.embedder.embed([query]), _LOADING)
        except TimeoutError:
            raise EmbeddingError(f"the model gave no answer in {_LOADING} seconds, and may still be loading") from None
        if instance not in self._embedding:
            self._embedding[instance] = asyncio.create_task(self._behind(instance))
        done, _ = await asyncio.wait([self._embedding[instance]], timeout=PATIENCE)
        near = await self.store.vectors.query(self.embedder.model, instance, vector, limit)
        gap = done.pop().result() if done else "older conversations are still being indexed"
        return [neighbour for neighbour in near if neighbour.similarity >= self.min_similarity], gap

    async def _behind(self, instance: str) -> str:
        try:
            await self.catch_up(instance)
        except EmbeddingError as error:
            log.warning("Search by meaning is behind: %s", error)
            return str(error)
        finally:
            del self._embedding[instance]
        return ""

    async def catch_up(self, instance: str | None) -> int:
        """Embed what is new in an instance, or with None in all, the latest session first. Returns how many parts."""
        model, count = self.embedder.model, 0
        known = await EMBEDDED.find(self.store, tag=instance)
        for session in await self.store.sessions(instance=instance, limit=_EVERY):
            if session.root:  # Searches leave tasks and reviews out.
                continue
            progress = known.get(session.id, EmbeddedUpTo(model))
            progress = progress if progress.model == model else EmbeddedUpTo(model)
            while progress.updated != session.updated:
                try:
                    page = await self.store.journal(session.id, progress.seq, _PAGE)
                except Unreadable:  # The health report names it, and the other sessions can still be searched.
                    break
                new = [
                    (seq, part, text)
                    for seq, entry in page
                    for part, text in enumerate(parts(searchable(entry)[: _PART * _PARTS]))
                ]
                for batch in (new[start : start + _BATCH] for start in range(0, len(new), _BATCH)):
                    vectors = await self.embedder.embed([text for _, _, text in batch])
                    made = [Embedding(session.id, seq, n, v) for (seq, n, _), v in zip(batch, vectors, strict=True)]
                    await self.store.vectors.insert(model, made)
                count += len(new)
                progress = EmbeddedUpTo(model, progress.seq + len(page), session.updated if len(page) < _PAGE else -1.0)
                await self.store.commit([EMBEDDED.put(session.id, progress, scope=session.id, tag=session.instance)])
        return count

    async def close(self) -> None:
        if running := [task for task in self._embedding.values() if task.cancel()]:
            await asyncio.wait(running)


async def drop_embeddings(store: Store) -> None:
    await store.commit([EMBEDDED.delete(record.key) for record in await store.records(EMBEDDED.kind)])
    await store.vectors.delete()
