"""A state that is read piece by piece equals one that is read whole."""

from sayso.core.contracts.journal import Mark, Said, Summary
from sayso.core.contracts.people import LOCAL_OWNER
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Append, Erase, Open
from sayso.core.loop.journals import Journals
from sayso.core.loop.state import State
from sayso.core.store.sqlite import open_sqlite


async def test_appends_summaries_and_erasure_by_others_are_all_seen():
    store, journals, opened = await open_sqlite(None), Journals(), Open(Session("s", "main", "1"))

    def said(seq, *texts):
        return Append("s", seq, tuple(Said(LOCAL_OWNER, text) for text in texts), False)

    for ops, texts in [
        ([opened], ""),
        ([said(0, *"ab")], "ab"),
        ([], "ab"),
        ([said(2, "c"), Append("s", 3, (Mark("model", "other"),), False)], "abc"),
        ([Append("s", 4, (Summary("a, b", 2, None, {}),), False), said(5, "d")], "cd"),
        ([Erase("s"), opened, said(0, *"1234567")], "1234567"),
        ([Erase("s"), opened], ""),
    ]:
        await store.commit(ops)
        state = await journals.state(store, "s")
        assert state == State.of(await store.journal("s"))
        assert "".join(entry.text for _, entry in state.history) == texts
        state.history.clear()
    await store.close()
