"""A vector index from another package, in the real daemon. Every way of erasing must reach it."""

import asyncio
import importlib
import json

import pytest
from aiohttp import web

from sayso import VectorsSuite
from tests.chatting import ask
from tests.daemon import ROOT
from tests.standins.model import Answer, do
from tests.standins.server import Server, until

PLUGINS = ROOT / "tests/standins/plugins"


class Embeddings(Server):
    """Knows one meaning: dogs and puppies. While `held` is a text, a request that has it waits for `go_on`."""

    def __init__(self):
        super().__init__()
        self.held, self.holding, self.go_on = None, asyncio.Event(), asyncio.Event()
        self.app.router.add_post("/embeddings", self._embed)

    async def _embed(self, request):
        texts = (await request.json())["input"]
        if self.held in texts:
            self.holding.set()
            await self.go_on.wait()
        vectors = [[1.0, 0.0] if "dog" in text or "puppy" in text else [0.0, 1.0] for text in texts]
        return web.json_response({"data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]})


@pytest.fixture
async def embeddings():
    async with Embeddings() as server:
        yield server


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "shelf").mkdir()
    return tmp_path / "shelf"


@pytest.fixture
def daemon(daemon, embeddings, shelf):
    daemon.add_packages(PLUGINS)
    daemon.configure(recall={"enabled": True, "base_url": embeddings.url, "index": f"shelf://{shelf}"})
    return daemon


@pytest.fixture
def search(telegram, model):
    async def for_query(query="puppy", **where):
        model.play(Answer(calls=[("session_search", {"query": query})]), "Done.")
        await ask(telegram, "?", **where)
        return model.requests[-1]["messages"][-1]["content"]

    return for_query


def held(shelf):
    """The sessions of which the index has something."""
    return {path.name.partition(".")[0] for path in shelf.iterdir()}


class TestTheShelf(VectorsSuite):
    @pytest.fixture
    async def index(self, shelf, monkeypatch):
        monkeypatch.syspath_prepend(PLUGINS)
        return await importlib.import_module("sayso_spares.index").open_index(f"shelf://{shelf}", {})


async def test_it_takes_over_from_the_store_and_every_erasure_reaches_it(daemon, telegram, shelf, search):
    await daemon.start(recall={"index": None})
    for user in (telegram.owner, telegram.member):
        await ask(telegram, f"The dog of {user}", user=user)
    await ask(telegram, "/new")
    assert f"The dog of {telegram.owner}" in await search()
    await daemon.settled()

    await daemon.restart(recall={"index": f"shelf://{shelf}"})
    assert f"The dog of {telegram.owner}" in await search()
    assert f"The dog of {telegram.owner}" not in await search(user=telegram.member)
    await daemon.settled()
    listed = json.loads((await daemon.cli("sessions", "list", "--json")).out)
    members, current, first = (row["id"] for row in listed)
    assert held(shelf) == {members, current, first}

    (shelf / "stray.0.0.json").write_text('{"session": "stray"}')
    assert "Embedded" in (await daemon.cli("reindex")).out
    assert held(shelf) == {members, current, first}
    assert not daemon.query("SELECT 1 FROM vectors")

    await daemon.cli("sessions", "delete", first, "--yes")
    assert held(shelf) == {members, current}
    await daemon.cli("people", "erase", telegram.id_of(telegram.member), "--yes")
    assert held(shelf) == {current}
    await telegram.say("/forget history")
    await telegram.click(await telegram.reply("this erases"), "Erase")
    await until(lambda: not held(shelf))
    await until(lambda: not daemon.query("SELECT 1 FROM records WHERE kind = 'given_to_index'"))
    assert "Not in it: the vector index" in (await daemon.cli("backup")).out


async def test_an_erasure_waits_for_an_index_that_is_down_and_retention_reaches_it(daemon, telegram, shelf, search):
    await daemon.start()
    await ask(telegram, "My dog is called Rex")
    await search()
    (first,) = held(shelf)
    await ask(telegram, "/new")
    await search()
    await daemon.settled()

    away = shelf.rename(shelf.with_name("away"))
    found = await search("Rex")
    assert "called Rex" in found and "the vector index shelf failed: StoreError: The shelf is gone" in found
    assert "The shelf is gone" in (await daemon.cli("doctor")).out
    deleted = await daemon.cli("sessions", "delete", first, "--yes")
    assert deleted.code == 1 and "`sayso sessions prune` tries again" in deleted.err
    await daemon.kill()
    away.rename(shelf)
    assert first in held(shelf)
    assert (await daemon.cli("sessions", "prune")).code == 0
    assert len(held(shelf) - {first}) == len(held(shelf)) == 1

    await daemon.start(retention={"sessions": "1s"}, recall={"enabled": False})
    await until(lambda: not held(shelf))


async def test_a_session_that_is_erased_while_it_is_embedded_leaves_nothing(
    daemon, telegram, embeddings, shelf, search
):
    await daemon.start()
    await ask(telegram, "My dog is called Rex")
    ((first,),) = daemon.query("SELECT id FROM sessions")
    await ask(telegram, "/new")
    embeddings.held = "My dog is called Rex"
    searching = asyncio.create_task(search())
    await embeddings.holding.wait()
    assert (await daemon.cli("sessions", "delete", first, "--yes")).code == 0
    embeddings.go_on.set()
    await searching
    assert await search() == "Nothing matches."
    assert held(shelf) and first not in held(shelf)
    assert not daemon.query(
        "SELECT 1 FROM records WHERE kind IN ('embedded', 'given_to_index') AND key LIKE ?", f"%{first}"
    )


async def test_a_kill_just_after_the_index_took_an_erased_session_leaves_the_erasure_owed(
    daemon, telegram, embeddings, shelf
):
    await daemon.start()
    await ask(telegram, "My dog is called Rex")
    ((first,),) = daemon.query("SELECT id FROM sessions")
    await ask(telegram, "/new")
    embeddings.held = "My dog is called Rex"
    await telegram.say(do("session_search", query="puppy"))
    await embeddings.holding.wait()
    assert (await daemon.cli("sessions", "delete", first, "--yes")).code == 0
    (shelf / "stall").touch()
    embeddings.go_on.set()
    await until(lambda: first in held(shelf))
    await daemon.kill()
    assert (await daemon.cli("sessions", "prune")).code == 0
    assert first not in held(shelf)


async def test_an_index_that_no_package_has_stops_the_start(daemon):
    daemon.configure(recall={"index": "shelve://"})
    refused = await daemon.cli("run")
    assert refused.code == 78 and "named 'shelve'. Installed: shelf." in refused.err
