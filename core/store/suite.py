"""The `Store` contract as tests, for any implementation.

Subclass `StoreSuite` under a name that pytest collects, and give it a `store` fixture that yields an
empty store. The tests are coroutines, so run them with pytest-asyncio in its `auto` mode.
"""

import asyncio
import time
from dataclasses import replace

from ..contracts import store as op
from ..contracts.calls import ToolCall
from ..contracts.inbox import Note
from ..contracts.journal import Began, Ended, Entry, Notice, Reply, Result, Resumed, Said, Snapshot, Summary
from ..contracts.outgoing import Text
from ..contracts.people import Address, Person
from ..contracts.sessions import Session
from ..contracts.store import Conflict, Embedding, Record, Store
from ..contracts.turns import Lineage, Turn

_OWNER = Person("test:1", "Owner", "owner")
_HERE, _THERE = Address("test", "1", private=True), Address("test", "2", "thread")
_A, _B = Session("a", "main", "one", _HERE), Session("b", "main", "two", _THERE)
_NOTE = Note((Notice("note"),))

_FOUND_BY = {
    "The boiler's warranty ends in March": ("WARRANTY", "boilers", "when does the warranty end?", '"boiler', "march*"),
    "Café Crème in İstanbul, Hauptstraße": ("cafe", "CRÈME", "istanbul", "hauptstrasse", "ｃａｆｅ"),
    "Пароль от роутера лежит в ящике": ("роутер", "ПАРОЛЬ"),
    "明天下午去北京开会": ("北京", "京", "什么时候开会"),
    "猫のワクチンは金曜日です": ("ワクチン", "猫", "ﾜｸﾁﾝ"),
    "서울에서 회의가 있습니다": ("서울", "회의"),
    "พรุ่งนี้ไปเชียงใหม่": ("เชียงใหม่",),
    "मुझे किताब चाहिए।": ("किताब", "चाहिए"),
    "اشتريتُ الكِتاب أمس": ("كتاب", "الكتاب"),
    "plan B is Go 🎉": ("b", "go", "🎉"),
    "see db_host=10.0.4.17 (ERR-4012)": ("10.0.4.17", "db_host", "err-4012", "NOT 4012 OR (", "terms:4012"),
}


class StoreSuite:
    """The tests that every `Store` must pass."""

    async def test_a_commit_is_all_or_nothing(self, store: Store) -> None:
        await store.commit([op.Claim("once")])
        changes: list[op.Op] = [op.Open(_A), op.Append("a", 0, (Said(_OWNER, "lost"),), True), op.Count("n", 1)]
        assert await _conflicts(store, *changes, op.Claim("once"))
        assert await store.session("a") is None
        assert await store.counters("") == {}
        assert await store.search(_A.instance, "lost") == []

    async def test_of_racing_commits_one_wins_and_others_are_unharmed(self, store: Store) -> None:
        await store.commit([op.Open(_A)])
        racing = [_conflicts(store, op.Count("won", 1), op.Append("a", 0, (Resumed(),), True)) for _ in range(20)]
        apart = [_conflicts(store, op.Count("apart", 1)) for _ in range(20)]
        assert sum(await asyncio.gather(*racing, *apart)) == 19
        assert await store.counters("") == {"won": 1, "apart": 20}

    async def test_a_claim_lasts_until_it_is_pruned(self, store: Store) -> None:
        assert not await store.claimed("key")
        await store.commit([op.Claim("key"), op.Prune(time.time() - 60)])
        assert await store.claimed("key")
        await store.commit([op.Prune(time.time() + 60)])
        assert not await _conflicts(store, op.Claim("key"))

    async def test_sessions_open_once_and_are_listed_by_last_use(self, store: Store) -> None:
        await store.commit([op.Open(_A), op.Open(_B), op.Open(replace(_A, title="other"))])
        await asyncio.sleep(0.02)
        await store.commit([op.Append("b", 0, (Resumed(),), False)])
        assert [replace(session, updated=0.0) for session in await store.sessions()] == [_B, _A]
        assert [session.id for session in await store.sessions(limit=1)] == ["b"]
        assert [session.id for session in await store.sessions(instance=_A.instance)] == ["a"]
        assert [session.id for session in await store.sessions(address=_THERE)] == ["b"]
        assert [session.id for session in await store.sessions(until=(await store.sessions())[0].updated)] == ["a"]

    async def test_a_journal_keeps_its_entries_and_takes_only_the_next_number(self, store: Store) -> None:
        entries: tuple[Entry, ...] = (
            Began(Turn(_OWNER, lineage=Lineage(metadata={"nested": [1, None]}))),
            Said(_OWNER, "it's ? 100% 日本語 \\ 🎉"),
            Reply("", (ToolCall("c", "shell", "{broken"),), opaque={"signature": "x"}),
            Result("c", "x" * 1_000_000, "error"),
        )
        assert await _conflicts(store, op.Append("a", 0, entries, True))
        await store.commit([op.Open(_A), op.Append("a", 0, entries, True)])
        assert await _conflicts(store, op.Append("a", 3, entries, True))
        assert await _conflicts(store, op.Append("a", 5, entries, True))
        assert await store.journal("a") == list(enumerate(entries))
        assert await store.journal("a", 1, 2) == list(enumerate(entries))[1:3]
        await store.commit([op.Append("a", 4, (Summary("so far", 2, None, {}),), False)])
        assert [seq for seq, _ in await store.journal("a")] == [2, 3, 4]
        assert len(await store.journal("a", 0)) == 5

    async def test_an_inbox_keeps_its_order_and_each_row_is_taken_once(self, store: Store) -> None:
        await store.commit([op.Ingest("a", _NOTE, key=key) for key in ("z", "y", "z", "x")])
        assert await store.inbox("a") == [op.InboxRow(key, _NOTE, 0.0) for key in "zyx"]
        await store.commit([op.Take("y")])
        assert await _conflicts(store, op.Take("y"))
        await store.commit([op.Take("y", required=False), op.Ingest("a", _NOTE, key="w")])
        assert [row.key for row in await store.inbox("a")] == ["z", "x", "w"]

    async def test_a_batch_falls_due_together(self, store: Store) -> None:
        soon = time.time() + 100
        await store.commit([op.Ingest("a", _NOTE, due, batch=b) for due, b in ((1, "x"), (soon, "x"), (soon, "y"))])
        await store.commit([op.Ingest("a", _NOTE, soon + 5, batch="x")])
        assert [row.due for row in await store.inbox("a")] == [1, soon + 5, soon, soon + 5]

    async def test_sessions_with_work_are_found(self, store: Store) -> None:
        await store.commit([op.Open(_A), op.Append("a", 0, (Resumed(),), True)])
        await store.commit([op.Ingest("b", _NOTE, 10), op.Ingest("b", _NOTE, 10), op.Ingest("c", _NOTE, 20)])
        assert sorted(await store.due(None, 15)) == ["a", "b"]
        assert await store.due(10, 20) == ["c"]
        assert (await store.next_due(10), await store.next_due(20)) == (20, None)
        await store.commit([op.Append("a", 1, (Ended("done"),), False)])
        assert await store.due(None, 5) == []

    async def test_an_outbox_keeps_lanes_in_order_and_sets_failures_aside(self, store: Store) -> None:
        one, two, other = op.Send(_HERE, Text("1")), op.Send(_HERE, Text("2")), op.Send(_THERE, Text("3"))
        await store.commit([one, other, two, one, op.Sending(one.key, 2), op.Sending(one.key, 1)])
        assert (await store.lanes("test"), await store.lanes("else")) == ([_HERE, _THERE], [])
        assert [(row.send, row.parts) for row in await store.outbox(_HERE)] == [(one, 2), (two, 0)]
        await store.commit([op.Sent(one.key), op.Sending(other.key, 0, "refused")])
        assert await store.lanes("test") == [_HERE]
        assert [row.send for row in await store.outbox(_HERE)] == [two]
        assert [(row.send, row.error) for row in await store.failed_sends()] == [(other, "refused")]

    async def test_a_record_changes_only_from_the_expected_version(self, store: Store) -> None:
        record = Record("card", "k", '"first"')
        assert await _conflicts(store, op.Put(record, 1))
        await store.commit([op.Put(record, 0)])
        assert await _conflicts(store, op.Put(record, 0))
        await store.commit([op.Put(record, 1), op.Put(replace(record, data='"last"'))])
        assert await _conflicts(store, op.Put(record, 2))
        assert await store.record("card", "k") == replace(record, data='"last"', version=3)
        await store.commit([op.Delete("card", "k")])
        assert await store.record("card", "k") is None

    async def test_records_are_filtered_and_come_oldest_first(self, store: Store) -> None:
        await store.commit([op.Put(Record("r", str(n), "0", "ab"[n % 2], "xy"[n // 3], n)) for n in (3, 1, 4, 2)])
        await store.commit([op.Put(Record("other", "1", "0"))])
        for keys, found in (
            ("1234", store.records("r")),
            ("24", store.records("r", scope="a")),
            ("34", store.records("r", tag="y")),
            ("3", store.records("r", scope="b", tag="y")),
            ("23", store.records("r", since=2, until=4)),
            ("34", store.records("r", limit=2)),
        ):
            assert "".join(record.key for record in await found) == keys

    async def test_counters_add_up_and_are_read_by_prefix(self, store: Store) -> None:
        await store.commit([op.Count(key, 0.5) for key in ("a_:1", "a_:1", "a_:é", "ab:1", "A_:1")])
        assert await store.counters("a_:") == {"a_:1": 1.0, "a_:é": 0.5}

    async def test_search_takes_any_text_in_any_script(self, store: Store) -> None:
        await _write(store, _A, *_FOUND_BY)
        for text, queries in _FOUND_BY.items():
            for query in queries:
                assert (await _found(store, _A, query))[:1] == [text], query
        for query in ("", " ", '"', "*", "'; --", "NEAR(", "\0", "%", "zebra", "ภูเก็ต", "z" * 100_000):
            assert await _found(store, _A, query) == [], query

    async def test_search_sees_the_conversation_but_no_tool_output(self, store: Store) -> None:
        entries = (Said(_OWNER, "kiwi"), Reply("kiwi"), Result("c", "kiwi"), Snapshot("kiwi", ()))
        await store.commit([op.Open(_A), op.Append("a", 0, entries, False)])
        assert await store.search(_A.instance, "kiwi") == [op.Hit("a", 1, entries[1]), op.Hit("a", 0, entries[0])]

    async def test_search_finds_an_old_match_among_many_partial_ones(self, store: Store) -> None:
        await _write(store, _A, "red door", "the zebra", *["the red car", "the green door"] * 400)
        assert (await _found(store, _A, "red door"))[0] == "red door"
        assert (await _found(store, _A, "where is the zebra"))[0] == "the zebra"
        assert len(await store.search(_A.instance, "door", 3)) == 3
        words = ["one", "two", "six", "ten", "owl", "elk"]
        lacking = [" ".join(word for word in words if word != left_out) for left_out in words]
        await _write(store, _B, " ".join(words), *lacking * 250)
        assert (await _found(store, _B, " ".join(words)))[0] == " ".join(words)

    async def test_search_stays_inside_its_instance(self, store: Store) -> None:
        alike = [Session(f"s{n}", "main", name) for n, name in enumerate(("one", "One", "one two", "on", "%"))]
        for session in alike:
            await _write(store, session, f"secret of {session.id}")
        for session in alike:
            assert await _found(store, session, "secret") == [f"secret of {session.id}"]

    async def test_the_index_can_be_rebuilt(self, store: Store) -> None:
        await _write(store, _A, "older kiwi", "newer kiwi")
        assert await store.reindex() == 2
        assert await _found(store, _A, "kiwi") == ["newer kiwi", "older kiwi"]

    async def test_vectors_are_found_by_angle_within_an_instance_and_a_model(self, store: Store) -> None:
        vectors = store.vectors
        await store.commit([op.Open(_A), op.Open(_B)])
        await vectors.insert("m", [Embedding("a", n, 0, v) for n, v in enumerate(([0, 9], [9, 1], [-1, 0]))])
        await vectors.insert("m", [Embedding("a", 0, 0, [3, 4]), Embedding("b", 0, 0, [1, 0])])
        await vectors.insert("other", [Embedding("a", 7, 0, [1, 0]), Embedding("missing", 0, 0, [1, 0])])
        near = await vectors.query("m", _A.instance, [2, 0], 2)
        assert [(n.session, n.seq, round(n.similarity, 2)) for n in near] == [("a", 1, 0.99), ("a", 0, 0.6)]
        await vectors.delete("a")
        assert await vectors.query("m", _A.instance, [1, 0]) == []
        assert len(await vectors.query("m", _B.instance, [1, 0])) == 1
        await vectors.delete()
        assert await vectors.query("m", _B.instance, [1, 0]) == []

    async def test_erase_removes_all_of_one_session(self, store: Store) -> None:
        for session in (replace(_A, id="kept"), _A):
            await _write(store, session, f"kiwi {session.id}")
            await store.vectors.insert("m", [Embedding(session.id, 0, 0, [1.0])])
            record = op.Put(Record("r", session.id, "0", session.id))
            await store.commit([record, op.Ingest(session.id, _NOTE), op.Send(_HERE, Text("x"), session.id)])
        await store.commit([op.Erase("a")])
        assert (await store.session("a"), await store.journal("a", 0), await store.inbox("a")) == (None, [], [])
        assert [row.send.session for row in await store.outbox(_HERE)] == ["kept"]
        assert [record.key for record in await store.records("r")] == ["kept"]
        assert [near.session for near in await store.vectors.query("m", _A.instance, [1.0])] == ["kept"]
        await _write(store, _A, "a fresh start")
        assert await _found(store, _A, "kiwi") == ["kiwi kept"]

    async def test_a_session_in_use_is_not_erased_as_unused(self, store: Store) -> None:
        await store.commit([op.Open(_A), op.Ingest("a", _NOTE, key="waiting")])
        assert await _conflicts(store, op.Erase("a", time.time() + 60))
        await store.commit([op.Take("waiting")])
        assert await _conflicts(store, op.Erase("a", time.time() - 60))
        await store.commit([op.Erase("a", time.time() + 60)])
        assert await store.session("a") is None


async def _conflicts(store: Store, *ops: op.Op) -> bool:
    try:
        await store.commit(ops)
    except Conflict:
        return True
    return False


async def _write(store: Store, session: Session, *texts: str) -> None:
    await store.commit([op.Open(session), op.Append(session.id, 0, tuple(Said(_OWNER, t) for t in texts), False)])


async def _found(store: Store, session: Session, query: str) -> list[str]:
    return [hit.entry.text for hit in await store.search(session.instance, query) if isinstance(hit.entry, Said)]
