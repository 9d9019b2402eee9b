"""A server's answer is read only up to a size, and a reply makes only so many calls."""

import gzip

import pytest
from aiohttp import web

from sayso.config.network import Network
from sayso.config.voice import VoiceSettings
from sayso.config.web import WebSettings
from sayso.core.contracts.models import ModelError
from sayso.core.contracts.tools import ToolError
from sayso.core.memory.embedders import EmbeddingError, RemoteEmbedder
from sayso.core.providers.listing import list_models
from sayso.core.providers.transcription import Transcriber, VoiceError
from sayso.core.web.search import search
from tests.core.providers.asking import HELLO, Preview, registry
from tests.standins.anthropic import Anthropic
from tests.standins.model import Answer, Model
from tests.standins.responses import Responses
from tests.standins.server import Server


class Endless(Server):
    """Answers every request with one line that never ends."""

    def __init__(self, status=200, kind="application/json"):
        super().__init__()
        self.status, self.kind, self.asked = status, kind, 0
        self.app.router.add_route("*", "/{path:.*}", self._answer)

    async def _answer(self, request):
        self.asked += 1
        response = web.StreamResponse(status=self.status, headers={"Content-Type": self.kind})
        await response.prepare(request)
        while True:
            await response.write(b"a" * 100_000)


@pytest.mark.parametrize(
    ("status", "kind", "limit", "tries"),
    [(200, "text/event-stream", "100", 1), (200, "application/json", "100", 1), (503, "text/html", "1", 2)],
)
async def test_a_reply_that_never_ends(model, status, kind, limit, tries):
    async with Endless(status, kind) as server, registry(model, base_url=server.url, retries=1) as models:
        with pytest.raises(ModelError, match=f"over the limit of {limit},000,000 bytes"):
            await models.named().provider.complete(HELLO, Preview())
        assert server.asked == tries
        with pytest.raises(ModelError, match=f"over the limit of {limit},000,000 bytes"):
            await list_models(models.choice(), model.env)


async def test_a_compressed_answer_counts_at_its_full_size(model):
    model.play(web.Response(status=400, body=gzip.compress(b"a" * 2_000_000), headers={"Content-Encoding": "gzip"}))
    async with registry(model) as models:
        with pytest.raises(ModelError, match="over the limit of 1,000,000 bytes"):
            await models.named().provider.complete(HELLO, Preview())


async def test_other_services_answers_that_never_end():
    over = "answer is over the limit of 20,000,000 bytes"
    async with Endless() as server:
        with pytest.raises(ToolError, match=over):
            await search("tea", WebSettings(search="searxng", search_url=server.url), "", Network({}))
        with pytest.raises(EmbeddingError, match=over):
            await RemoteEmbedder("mini", server.url, "", Network({})).embed(["tea"])
        with pytest.raises(VoiceError, match=over):
            await Transcriber(VoiceSettings(base_url=server.url), "", Network({})).transcribe("note.ogg", b"OggS")


@pytest.mark.parametrize("kind", [Model, Responses, Anthropic])
async def test_calls_in_one_reply(kind):
    async with kind() as server, registry(server) as models:
        server.play(*(Answer(calls=[("note", {"text": "a"})] * count) for count in (200, 201)))
        assert len((await models.named().provider.complete(HELLO, Preview())).calls) == 200
        with pytest.raises(ModelError, match="over 200 tool calls in one reply, so none was run"):
            await models.named().provider.complete(HELLO, Preview())
