"""The `Vectors` contract as tests, for an index that is not part of a store."""

from collections.abc import Sequence

from ..contracts.store import Embedding, Vectors

_ONE, _TWO = "main/one", "main/two"


class VectorsSuite:
    """Subclass this under a name that pytest collects, and give it an `index` fixture that yields an empty index.

    The tests are coroutines, so run them with pytest-asyncio in its `auto` mode.
    """

    async def test_the_nearest_come_first_with_their_cosines(self, index: Vectors) -> None:
        vectors = ([3, 4], [9, 1], [-1, 0])
        await index.insert("m", [Embedding("a", 5, part, vector, _ONE) for part, vector in enumerate(vectors)])
        near = await index.query("m", _ONE, [2, 0], 2)
        assert [(n.session, n.seq, n.part, round(n.similarity, 2)) for n in near] == [
            ("a", 5, 1, 0.99),
            ("a", 5, 0, 0.6),
        ]

    async def test_a_query_stays_within_its_instance_and_its_model(self, index: Vectors) -> None:
        await index.insert("m", [_embedding("a"), _embedding("b", instance=_TWO)])
        await index.insert("other", [_embedding("c", [1, 0, 0])])
        assert await _sessions(index) == ["a"]
        assert await index.query("m", "main/nobody", [1, 0]) == []

    async def test_an_embedding_replaces_that_of_the_same_part(self, index: Vectors) -> None:
        await index.insert("m", [_embedding("a", [0, 1])])
        await index.insert("m", [_embedding("a", [1, 0])])
        assert [round(near.similarity, 2) for near in await index.query("m", _ONE, [1, 0])] == [1.0]

    async def test_delete_removes_a_session_under_every_model_and_then_all(self, index: Vectors) -> None:
        await index.insert("m", [_embedding("a"), _embedding("b")])
        await index.insert("other", [Embedding("a", 1, 0, [1, 0], _ONE)])
        await index.delete("a")
        await index.delete("never there")
        assert await _sessions(index) == ["b"]
        assert await index.query("other", _ONE, [1, 0]) == []
        await index.delete()
        assert await _sessions(index) == []


def _embedding(session: str, vector: Sequence[float] = (1, 0), instance: str = _ONE) -> Embedding:
    return Embedding(session, 0, 0, vector, instance)


async def _sessions(index: Vectors) -> list[str]:
    return [near.session for near in await index.query("m", _ONE, [1, 0])]
