"""Search by meaning. Entries are embedded when a search first needs them, so a turn pays nothing for it."""

import asyncio
import logging
import textwrap
from dataclasses import dataclass, field, replace

from ..contracts.journal import Entry
from ..contracts.sessions import Session
from ..contracts.store import Conflict, Embedding, Neighbour, Op, Store, Vectors
from ..store.terms import MAX_TEXT, searchable
from ..store.unreadable import Unreadable
from .embedded import EMBEDDED, EmbeddedUpTo
from .embedders import Embedder, EmbeddingError
from .outside_index import OutsideIndex

log = logging.getLogger(__name__)

PATIENCE = 10.0
"""Seconds that a search waits for the embedding of what is new. The rest goes on behind it."""
_PART, _PARTS, _PAGE, _BATCH = 400, 20, 200, 32
_LOADING = 20
_EVERY = 2**62


def parts(text: str) -> list[str]:
    """Pieces that fit a small model's window."""
    return textwrap.wrap(text[:MAX_TEXT], _PART, break_on_hyphens=False)


@dataclass(slots=True)
class Recall:
    """Search by meaning. It embeds the journals' entries, and finds those nearest to a query."""

    store: Store
    embedder: Embedder
    min_similarity: float
    outside: OutsideIndex | None = None
    """The index that takes the place of the store's own, if the config names one."""
    _embedding: dict[str, asyncio.Task[str]] = field(default_factory=dict)

    @property
    def _index(self) -> Vectors:
        return self.outside or self.store.vectors

    @property
    def _nothing_embedded(self) -> EmbeddedUpTo:
        return EmbeddedUpTo(self.embedder.model, index=self.outside.id if self.outside else "")

    async def search(self, instance: str, query: str, limit: int) -> tuple[list[Neighbour], str]:
        """The matches, and why there may be more. Raises `EmbeddingError`."""
        try:
            (vector,) = await asyncio.wait_for(self.embedder.embed([query]), _LOADING)
        except TimeoutError:
            raise EmbeddingError(f"the model gave no answer in {_LOADING} seconds, and may still be loading") from None
        if instance not in self._embedding:
            self._embedding[instance] = asyncio.create_task(self._behind(instance))
        done, _ = await asyncio.wait([self._embedding[instance]], timeout=PATIENCE)
        near = await self._index.query(self.embedder.model, instance, vector, limit)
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
        if self.outside:
            await self.outside.forget_erased()
        known = await EMBEDDED.find(self.store, tag=instance)
        count = 0
        for session in await self.store.sessions(instance=instance, limit=_EVERY):
            if session.root:  # Searches leave tasks and reviews out.
                continue
            reached = known.get(session.id)
            if reached and self._is_ours(reached) and reached.updated == session.updated:
                continue
            count += await self._embed_session(session)
        return count

    async def rebuild(self) -> int:
        """Drop all embeddings, and make them again. Returns how many parts."""
        await self.store.commit([EMBEDDED.delete(record.key) for record in await self.store.records(EMBEDDED.kind)])
        await self.store.vectors.delete()
        if self.outside:
            await self.outside.delete()
        return await self.catch_up(None)

    def _is_ours(self, reached: EmbeddedUpTo) -> bool:
        """Whether it was made with today's model, in today's index."""
        today = self._nothing_embedded
        return (reached.model, reached.index) == (today.model, today.index)

    async def _embed_session(self, session: Session) -> int:
        """Embed the rest of one journal. Returns how many parts.

        The session may be erased meanwhile. That removes its record of progress, so the next write of it conflicts.
        """
        reached, version = await EMBEDDED.versioned(self.store, session.id)
        if reached is None or not self._is_ours(reached):
            reached = self._nothing_embedded
            await self._index.delete(session.id)  # An erased session may have had the same id.
        count = 0
        try:
            version = await self._save(session, reached, version)
            while reached.updated != session.updated:
                page = await self.store.journal(session.id, reached.seq, _PAGE)
                count += await self._embed_page(session, page)
                read_as_of = session.updated if len(page) < _PAGE else -1.0
                reached = replace(reached, seq=reached.seq + len(page), updated=read_as_of)
                version = await self._save(session, reached, version)
        except Conflict:
            pass  # It was erased, or another process is embedding it.
        except Unreadable:
            pass  # The health report names it, and the other sessions can still be searched.
        finally:
            await self._undo_if_erased(session)
        return count

    async def _embed_page(self, session: Session, page: list[tuple[int, Entry]]) -> int:
        new = [
            (seq, part, text)
            for seq, entry in page
            for part, text in enumerate(parts(searchable(entry)[: _PART * _PARTS]))
        ]
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            vectors = await self.embedder.embed([text for _, _, text in batch])
            embeddings = [
                Embedding(session.id, seq, part, vector, session.instance)
                for (seq, part, _), vector in zip(batch, vectors, strict=True)
            ]
            await self._index.insert(self.embedder.model, embeddings)
        return len(new)

    async def _save(self, session: Session, reached: EmbeddedUpTo, version: int) -> int:
        """Write the session's progress over that version of it, and return the new version. Raises `Conflict`."""
        ops: list[Op] = [EMBEDDED.put(session.id, reached, scope=session.id, tag=session.instance, expect=version)]
        if self.outside:
            ops.append(self.outside.note_given(session.id))
        await self.store.commit(ops)
        return version + 1

    async def _undo_if_erased(self, session: Session) -> None:
        """Delete what reached the index after the session's erasure had been carried over to it."""
        if await self.store.record(EMBEDDED.kind, session.id):
            return
        if self.outside:
            await self.store.commit([self.outside.note_given(session.id)])
            await self.outside.forget_erased()
        else:
            await self.store.vectors.delete(session.id)

    async def close(self) -> None:
        if running := [task for task in self._embedding.values() if task.cancel()]:
            await asyncio.wait(running)
