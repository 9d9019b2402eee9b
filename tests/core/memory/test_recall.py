"""Search by meaning, with the real MiniLM model in the daemon and behind a local endpoint."""

import importlib.util
from pathlib import Path

import pytest
from aiohttp import web

from sayso.config.network import Network
from sayso.core.memory.embedders import LocalEmbedder
from tests.chatting import ask
from tests.standins.model import Answer, do
from tests.standins.server import Server

FACTS = {
    "puppy medication": "The vet prescribed antibiotics for our dog",
    "automobile repair": "The mechanic says my car needs new brakes",
    "holiday travel plans": "We booked flights to Lisbon for August",
}


@pytest.fixture(scope="module")
def minilm(needs):
    """The model's folder."""
    needs(all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))), "the recall extra")
    from huggingface_hub import hf_hub_download

    try:
        files = [hf_hub_download("Xenova/all-MiniLM-L6-v2", f) for f in ("tokenizer.json", "onnx/model_quantized.onnx")]
    except Exception as error:
        needs(False, f"the MiniLM model ({type(error).__name__})")
    return Path(files[0]).parent


class Embeddings(Server):
    def __init__(self, folder):
        super().__init__()
        self.model, self.texts, self.down = LocalEmbedder(str(folder), Network({})), [], False
        self.app.router.add_post("/v1/embeddings", self._embed)

    async def _embed(self, request):
        body = await request.json()
        if self.down:
            return web.json_response({"error": {"message": "overloaded"}}, status=503)
        if request.headers.get("Authorization") != "Bearer embed-key" or body["model"] != "mini" or "" in body["input"]:
            return web.json_response({"error": {"message": "bad request"}}, status=400)
        self.texts += body["input"]
        rows = [{"index": n, "embedding": vector} for n, vector in enumerate(await self.model.embed(body["input"]))]
        return web.json_response({"data": rows[::-1]})


async def tell_facts(telegram, model):
    model.play(*["Noted."] * len(FACTS))
    for fact in FACTS.values():
        await ask(telegram, fact)
    await ask(telegram, "/new")


async def search(telegram, model, query, **where):
    """What the tool gives, with no echo of it left in the history."""
    model.play(Answer(calls=[("session_search", {"query": query})]), "Done.")
    await ask(telegram, "?", **where)
    return model.requests[-1]["messages"][-1]["content"]


@pytest.mark.slow
async def test_the_local_model_finds_what_shares_no_word(minilm, daemon, telegram, model):
    daemon.env |= {"HF_HUB_CACHE": str(minilm.parents[2]), "HF_HUB_OFFLINE": "1"}
    await daemon.start(recall={"enabled": True}, review={"enabled": False})
    await tell_facts(telegram, model)
    for query, fact in FACTS.items():
        assert (await search(telegram, model, query)).splitlines()[0].endswith(fact)
    assert await search(telegram, model, "quantum chromodynamics") == "Nothing matches."
    assert await search(telegram, model, "puppy medication", user=telegram.member) == "Nothing matches."

    rebuilt = await daemon.cli("reindex")
    assert "with Xenova/all-MiniLM-L6-v2" in rebuilt.out, rebuilt.err
    assert "new brakes" in await search(telegram, model, "automobile repair")


@pytest.mark.slow
async def test_an_endpoint_embeds_each_message_once_and_words_outlast_its_failure(minilm, daemon, telegram, model):
    async with Embeddings(minilm) as server:
        daemon.env["EMBED_KEY"] = "embed-key"
        recall = {"enabled": True, "base_url": f"{server.url}/v1", "model": "mini", "api_key_env": "EMBED_KEY"}
        await daemon.start(recall=recall, review={"enabled": False})
        await tell_facts(telegram, model)
        assert server.texts == []
        for query, fact in FACTS.items():
            assert (await search(telegram, model, query)).splitlines()[0].endswith(fact)
        assert [server.texts.count(fact) for fact in FACTS.values()] == [1, 1, 1]

        server.down = True
        found = await ask(telegram, do("session_search", query="Lisbon"))
        assert "flights to Lisbon" in found
        assert "answered 503" in found
        assert "was not rebuilt" in (await daemon.cli("reindex")).err
        assert daemon.query("SELECT 1 FROM vectors")
