"""A vector index that another package brings, in the place of the store's own.

No commit reaches such an index, so erasing a session can't empty it in the same step. Instead, the store notes each
session before the index is given any of it. That note outlives the session, until the index has been told to forget.
"""

import asyncio
import contextlib
import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence

from ...config.entry_points import load_entry_point
from ...config.load import Config
from ...config.plugins import scheme_of
from ..contracts.store import Embedding, Neighbour, Put, Store, Vectors, close_vectors
from .embedded import EMBEDDED, GIVEN
from .embedders import EmbeddingError

PATIENCE = 60.0
"""Seconds that the index gets for one call."""


class IndexFailure(EmbeddingError):
    """A failure of the outside index. The message names the index and the cause."""


class OutsideIndex:
    """The `Vectors` that `[recall] index` names. It is opened at its first use, and raises only `IndexFailure`."""

    def __init__(self, url: str, env: Mapping[str, str], store: Store) -> None:
        self.id = hashlib.sha256(url.encode()).hexdigest()[:16]
        self._url, self._env, self._store = url, env, store
        self._open = load_entry_point("sayso.vectors", scheme_of(url))
        self._opening = asyncio.Lock()
        self._opened: Vectors | None = None

    async def insert(self, model: str, embeddings: Sequence[Embedding]) -> None:
        """Notes the sessions again first, since one that was erased while it was being embedded has lost its note."""
        sessions = {embedding.session for embedding in embeddings}
        await self._store.commit([self.note_given(session) for session in sessions])
        async with self._use() as index:
            await index.insert(model, embeddings)

    async def query(self, model: str, instance: str, vector: Sequence[float], limit: int = 10) -> list[Neighbour]:
        async with self._use() as index:
            return await index.query(model, instance, vector, limit)

    async def delete(self, session: str | None = None) -> None:
        async with self._use() as index:
            await index.delete(session)

    async def aclose(self) -> None:
        if self._opened is not None:
            await close_vectors(self._opened)

    def note_given(self, session: str) -> Put:
        """The operation that must be committed before the index is given anything of this session."""
        return GIVEN.put(f"{self.id} {session}", True, tag=self.id)

    async def forget_erased(self) -> None:
        """Deletes from the index every session that has been erased since the index was given some of it."""
        # In this order, so that a session which is first embedded between the two reads isn't taken for erased.
        given = await self._store.records(GIVEN.kind, tag=self.id)
        embedded = await EMBEDDED.find(self._store)
        for note in given:
            session = note.key.removeprefix(f"{self.id} ")
            if session not in embedded or embedded[session].index != self.id:
                await self.delete(session)
                await self._store.commit([GIVEN.delete(note.key)])

    @contextlib.asynccontextmanager
    async def _use(self) -> AsyncIterator[Vectors]:
        name = f"the vector index {scheme_of(self._url)}"
        try:
            async with asyncio.timeout(PATIENCE):
                async with self._opening:
                    if self._opened is None:
                        self._opened = await self._open(self._url, self._env)
                yield self._opened
        except TimeoutError:
            raise IndexFailure(f"{name} gave no answer in time") from None
        except Exception as error:  # Another package may raise anything, and search by words must outlast it.
            raise IndexFailure(f"{name} failed: {type(error).__name__}: {str(error).rstrip('.')}") from error


def outside_index(config: Config, store: Store) -> OutsideIndex | None:
    """The index that the config names, or None for the store's own. Raises `ConfigError` if no package has it."""
    url = config.settings.recall.index
    return OutsideIndex(url, config.env, store) if url else None


async def erase_from_index(config: Config, store: Store) -> None:
    """Carries all erasures so far over to the outside index, if there is one. Raises `IndexFailure`."""
    index = outside_index(config, store)
    if index is not None:
        async with contextlib.aclosing(index):
            await index.forget_erased()
