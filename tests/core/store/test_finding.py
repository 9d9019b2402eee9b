"""The search of all sessions, on SQLite and PostgreSQL, and the listing that any other store gets."""

import asyncio
import contextlib
import sqlite3
from dataclasses import replace
from datetime import date

import pytest

from sayso.core.contracts.journal import Reply, Result
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Append, BadQuery, Claim, Erase, Open, SessionQuery
from sayso.core.store import backfill
from sayso.core.store.codec import ENTRY, SESSION
from sayso.core.store.database import READS_ASIDE, Statement
from sayso.core.store.listing import between_days, children_of, find_sessions
from sayso.core.store.marking import marked, snippet
from sayso.core.store.sqlite import migrations, open_sqlite
from sayso.core.store.terms import sought
from tests.history import ADA, BOB, chat, turn
from tests.standins.server import until

ENDLESS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT MAX(i) FROM n"


@pytest.fixture
def server(request):
    """The URL and the environment of an empty PostgreSQL database, or None for SQLite."""
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("database"), {"PGPASSWORD": request.getfixturevalue("postgres").password}


@pytest.fixture
async def store(server, tmp_path):
    if server:
        from sayso.core.store.postgres import open_postgres
    opened = await (open_postgres(*server) if server else open_sqlite(tmp_path / "sayso.db"))
    yield opened
    await opened.close()


on_both = pytest.mark.parametrize("server", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True)


async def hits(store, words="", **filters):
    page = await find_sessions(store, SessionQuery(words, **filters))
    return [(found.session.id, found.seq) for found in page.found]


async def pages(store, query):
    while True:
        page = await find_sessions(store, query)
        yield [found.session.id for found in page.found]
        if not page.following:
            return
        query = replace(query, after=page.following)


async def next_batch(store):
    return await backfill.next_batch(store.database, store.unreadable)


async def finish_indexing(store):
    while batch := await next_batch(store):
        await store.database.write(batch.statements)


@on_both
async def test_words_people_agents_and_times_find_the_matching_turn(store):
    await store.commit(
        [
            *chat("a", turn(ADA, "Pay the Invoice", "Which invoice?", 100), turn(BOB, "And the rent", "Paid it.", 200)),
            *chat("b", turn(BOB, "an invoice in April", at=300), (Result("c", "mangoes"),), agent="ops"),
            *chat("c", turn(ADA, "東京都の天気 Привет crème", at=400), title="Weekly digest", kind="task", root="a"),
        ]
    )
    assert await hits(store, "INVOICE") == [("b", 1), ("a", 1)]
    assert await hits(store, "april invo") == [("b", 1)]
    assert await hits(store, "paid") == [("a", 6)]
    for words in ("京都", "天", "приве", "CREME"):
        assert await hits(store, words) == [("c", 1)], words
    assert await hits(store, "digest") == [("c", None)]
    for words in ("invoice rent", "voice", "pa", "mangoes", "大阪", "?!", "%", '"invoice" OR NEAR(\\\'*'):
        assert await hits(store, words) == [], words

    assert await hits(store, "invoice", person="SLACK:u") == [("b", 1)]
    assert await hits(store, "paid", person="Robert", person_ids=frozenset([BOB.id])) == [("a", 6)]
    assert await hits(store, "paid", person="bO") == [("a", 6)]
    assert await hits(store, "paid", person=ADA.id) == await hits(store, person="nobody") == []
    assert await hits(store, person=ADA.id) == [("c", 2), ("a", 2)]
    assert await hits(store, "invoice", agent="main") == [("a", 1)]
    assert await hits(store, agent="op") == []
    assert await hits(store, kind="task") == await hits(store, root="a") == await hits(store, instance="main/of c")
    assert await hits(store, root="a") == [("c", 2)]
    assert await hits(store, since=100, until=200) == [("a", 2)]
    assert await hits(store, "invoice", since=200) == [("b", 1)]
    assert await store.find_entries("a", "invoice", 5) == [1, 2]
    assert await store.find_entries("a", "the", 1) == [5]

    await store.commit([Erase("b"), *chat("odd", turn(replace(ADA, name="A\0da"), "a\0b"))])
    assert await hits(store, "invoice") == [("a", 1)]
    assert await store.database.read("SELECT 1 FROM landmarks WHERE session = 'b'") == []
    await store.reindex()
    assert await hits(store, "paid", person=BOB.id) == [("a", 6)]
    assert await hits(store, "digest", kind="task") == [("c", None)]


@on_both
@pytest.mark.parametrize("words", ["", "kiwi"])
async def test_pages_hold_each_session_once_though_times_are_equal_and_people_write(store, words):
    ids = [f"s{number:02}" for number in range(23)]
    await store.commit([op for one in ids for op in chat(one, turn(ADA, "kiwi", at=1), turn(ADA, "kiwi", at=1))])
    seen = []
    async for page in pages(store, SessionQuery(words, limit=5)):
        if not seen:  # One that has been shown, and one that has not.
            await store.commit([Append(one, 8, turn(BOB, "kiwi", at=2000), False) for one in (ids[-1], ids[0])])
        seen += page
    assert sorted(seen) == ids
    for cursor in ("soon", "1_nan_1", f"{2**63}_1.0_1"):
        with pytest.raises(BadQuery, match="no page of this listing"):
            await hits(store, after=cursor)


@on_both
async def test_a_word_that_is_everywhere_is_found_like_a_rare_one(store):
    await store.commit([*chat("old", turn(BOB, "kiwi jam", at=1)), *chat("big", turn(ADA, "kiwi", at=2))])
    many = "WITH RECURSIVE n (i) AS (SELECT 10 UNION ALL SELECT i + 1 FROM n WHERE i < 20100) "
    rows = "INSERT INTO landmarks (session, seq, person, at, terms) SELECT 'big', i, 'telegram:7', i, 'kiwi' FROM n"
    await store.database.write([Statement(f"{many}{rows}", ())])
    assert [page async for page in pages(store, SessionQuery("kiw", limit=1))] == [["big"], ["old"]]
    assert await hits(store, "kiwi jam") == await hits(store, "kiwi", person="slack") == [("old", 1)]


@on_both
async def test_slow_reads_hold_up_no_other_and_stop_when_they_are_abandoned(store, server):
    async def running():
        sql = "SELECT 1 FROM pg_stat_activity WHERE state = 'active' AND query = ? AND datname = current_database()"
        return len(await store.database.read(sql, ENDLESS))

    async def all_running():
        return await running() == READS_ASIDE

    async def none_running():
        return not await running()

    await store.commit(chat("a", turn(ADA, "kiwi")))
    slow = [asyncio.create_task(store.database.read_aside(ENDLESS)) for _ in range(20)]
    await (until(all_running) if server else asyncio.sleep(0))
    await store.commit([Claim("meanwhile")])
    assert len(await store.search("main/of a", "kiwi")) == 1  # On SQLite this takes the thread that chats read in.
    for task in slow:
        task.cancel()
    await asyncio.wait(slow)
    assert await hits(store, "kiwi") == [("a", 1)]
    if server:
        await until(none_running)


async def test_an_older_format_is_listed_at_once_and_indexed_across_stops_and_erasures(tmp_path):
    long = [entry for number in range(80) for entry in turn(ADA, f"kiwi number{number}", at=1 + number)]
    with contextlib.closing(sqlite3.connect(tmp_path / "sayso.db")) as old, old:
        old.executescript(";".join([*migrations()[:8], "PRAGMA user_version = 8"]))
        for updated, session, entries in (
            (93, Session("gone", "main", "1"), turn(BOB, "secret")),
            (92, Session("long", "main", "1"), long[:-2]),
            (91, Session("task", "main", "1", root="long", kind="task", title="Count them"), ()),
        ):
            row = (session.id, session.instance, SESSION.dump(session), len(entries), updated)
            old.execute("INSERT INTO sessions VALUES (?, ?, '', ?, ?, 0, 0, ?)", row)
            rows = [(session.id, seq, ENTRY.dump(entry)) for seq, entry in enumerate(entries)]
            old.executemany("INSERT INTO journal VALUES (?, ?, ?)", rows)
        old.execute("INSERT INTO sessions VALUES ('damaged', 'main/1', '', '{', 0, 0, 0, 90)")
    store = await open_sqlite(tmp_path / "sayso.db")
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        assert await hits(store) == [("gone", None), ("long", None), ("task", None)]
        assert (await store.find_sessions(SessionQuery("kiwi"))).unindexed == 4
        assert [child.id for child in await children_of(store, await store.session("long"), 0)] == ["task"]

        await store.commit([Append("long", len(long) - 2, (Reply("after the upgrade", at=95),), False)])
        batch = await next_batch(store)
        await store.commit([Erase("gone"), Open(Session("gone", "main", "1"))])
        await store.database.write(batch.statements)
        await finish_indexing(store)

        assert (await store.find_sessions(SessionQuery())).unindexed == 0
        assert await hits(store, "secret") == []
        assert await hits(store, "number0") == [("long", 1)]
        assert await hits(store, "upgrade", person=ADA.id) == [("long", len(long) - 2)]
        assert await hits(store, "count", root="long") == [("task", None)]


@on_both
async def test_processes_that_index_at_once_miss_nothing_though_one_starts_over(store):
    turns = (turn((ADA, BOB)[number % 2], f"kiwi {number}", f"jam {number}", 1 + number) for number in range(120))
    await store.commit([*chat("short", turn(BOB, "fig", at=1), title="Rhubarb"), *chat("long", *turns)])
    everything = "SELECT session, seq, person, name, terms FROM landmarks ORDER BY session, seq"
    before = await store.database.read(everything)
    await backfill.start_over(store.database)
    assert sorted(await hits(store)) == [("long", None), ("short", None)]

    await store.database.write((await next_batch(store)).statements)
    from_the_middle = await next_batch(store)
    await backfill.start_over(store.database)
    await store.database.write(from_the_middle.statements)
    await asyncio.gather(finish_indexing(store), finish_indexing(store))
    assert await store.database.read(everything) == before
    assert (await hits(store, "kiwi 0"), await hits(store, "rhub")) == ([("long", 1)], [("short", None)])


@on_both
async def test_an_id_finds_its_session_but_a_word_that_starts_one_does_not(store):
    ids = ("feb404aa0123456789ab", "job-77ab01", "workflow-5c")
    await store.commit([op for one in ids for op in chat(one, turn(ADA, "kiwi"))])
    await store.commit(chat("a", turn(ADA, "A job for the workflow in February: 20310429")))
    for words in ("feb", "job", "workflow", "20310429"):
        assert await hits(store, words) == [("a", 1)], words
    assert await hits(store, "feb404aa") == await hits(store, f" {ids[0]} ") == [(ids[0], None)]
    assert await hits(store, "job-77ab01") == [("job-77ab01", None)]


@on_both
async def test_an_address_or_a_number_does_not_find_one_that_only_starts_alike(store):
    await store.commit(chat("a", turn(ADA, "ada@example.org owes 120.50, see Q3_plan-final.pdf")))
    await store.commit(chat("b", turn(ADA, "adam@example.org owes 1200.50, see Q3_planning-final.pdf")))
    for words in ("ada@example.org", "ada@exam", "120.50", "q3_plan-final.pdf"):
        assert await hits(store, words) == [("a", 1)], words
    assert len(await hits(store, "ada, plan")) == 2


class OnlyTheContract:
    """A store with none of the optional members, as another package may bring."""

    def __init__(self, store):
        self.sessions = store.sessions


async def test_a_store_that_cannot_search_is_paged_through_equal_times():
    async with contextlib.AsyncExitStack() as stack:
        whole = await open_sqlite(None)
        stack.push_async_callback(whole.close)
        ids = [f"s{number:03}" for number in range(450)]
        await whole.commit([Open(Session(one, "ops" if one == "s007" else "main", "1")) for one in ids])
        await whole.database.write([Statement("UPDATE sessions SET updated = 5 + (id > 's419')", ())])
        store = OnlyTheContract(whole)
        assert [one async for page in pages(store, SessionQuery(limit=100)) for one in page] == ids[::-1]
        assert await hits(store, agent="ops") == [("s007", None)]
        assert len(await hits(store, since=6)) == 30 and await hits(store, until=5) == []
        with pytest.raises(BadQuery, match="can't search"):
            await hits(store, "kiwi")


@pytest.mark.parametrize(
    ("text", "words", "shown"),
    [
        ("Invoices, not a voice", "invoice voi", "[Invoice]s, not a [voi]ce"),
        ("an ant in a pan", "an", "[an] ant in a pan"),
        (
            "Cre\u0300me bru\u0302le\u0301 in der Straße",
            "crème brule strasse",
            "[Cre\u0300me] [bru\u0302le\u0301] in der [Straße]",
        ),
        ("東京都のkiwiと京", "東京都 kiwi", "[東京都]の[kiwi]と京"),
        ("서울에서 ПРИВЕТ 🎉x", "서울 привет 🎉", "[서울]에서 [ПРИВЕТ] [🎉]x"),
    ],
)
def test_what_matched_is_marked_in_any_script(text, words, shown):
    assert "".join(f"[{part}]" if is_marked else part for part, is_marked in marked(text, sought(words))) == shown


def test_a_snippet_is_from_where_most_of_the_words_are():
    text = f"kiwi {'filler ' * 500}some\nkiwi jam {'filler ' * 500}"
    pieces = snippet(text, sought("jam kiwi"), 100)
    assert [part for part, is_marked in pieces if is_marked] == ["kiwi", "jam"]
    assert pieces[0][0].startswith("…filler") and pieces[0][0].endswith("some ") and pieces[-1][0].endswith("…")


@pytest.mark.parametrize(
    ("day", "zone", "hours"), [(date(2031, 3, 30), "Europe/Berlin", 23), (date(2018, 2, 17), "America/Sao_Paulo", 25)]
)
def test_a_day_is_as_long_as_its_zone_makes_it(day, zone, hours):
    since, until = between_days(day, day, zone)
    assert round(until - since) == hours * 3600
