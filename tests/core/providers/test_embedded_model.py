"""With no key: the real embedded server, on the real demonstration model."""

import asyncio
import importlib.util
import os
import pty
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from sayso.config.load import load
from sayso.config.model import ModelChoice
from sayso.core.contracts.models import ModelError
from sayso.core.providers.embedded.weights import obtain
from sayso.core.providers.presets import DEMONSTRATION
from tests.daemon import SAYSO
from tests.standins.server import Server, until

pytestmark = pytest.mark.slow

HF_HOME = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
WRITE = '<action>{"tool": "write_file", "args": {"path": "a.txt", "content": "ok"}}</action>'


class Hub(Server):
    """Lists one repository's files. Nothing can be downloaded from it."""

    def __init__(self):
        super().__init__()
        self.size = 1_000_000
        self.downloads = []
        self.app.router.add_get("/api/models/Qwen/Qwen3-4B-GGUF", self._info)
        self.app.router.add_route("*", "/{repository:.+}/resolve/main/{file}", self._file)

    @property
    def env(self):
        return {"HF_ENDPOINT": self.url, "HF_HOME": HF_HOME, "HF_HUB_DISABLE_TELEMETRY": "1"}

    async def _info(self, request):
        names = ["README.md", "mmproj-Q4_K_M.gguf", "Qwen3-4B-Q8_0.gguf", "Qwen3-4B-Q4_K_M.gguf"]
        return web.json_response({"id": "Qwen3", "siblings": [{"rfilename": n, "size": self.size} for n in names]})

    async def _file(self, request):
        self.downloads.append(request.match_info["file"])
        return web.Response(status=403)


@pytest.fixture(scope="module")
def weights(needs, tmp_path_factory):
    """The demonstration model, downloaded once into the user's own cache."""
    needs(importlib.util.find_spec("xllamacpp"), "the `local` extra")
    try:
        return asyncio.run(obtain(ModelChoice(name=DEMONSTRATION), load(tmp_path_factory.mktemp("home"))))
    except ModelError as error:
        needs(False, f"the demonstration model: {error}")


@pytest.fixture
async def hub():
    async with Hub() as server:
        yield server


@pytest.fixture
def keyless(weights, hub, telegram, make_daemon, tmp_path):
    daemon = make_daemon(None, telegram)
    daemon.env |= hub.env | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    return daemon


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("mode", "message"),
    [("native", 'Call write_file with path "a.txt" and content "ok"'), ("action", f"Repeat exactly: {WRITE}")],
    ids=["native", "action"],
)
async def test_a_message_becomes_a_card_and_a_click_writes_the_file(keyless, hub, telegram, mode, message):
    model = {"temperature": 0, "max_output": 80, "tool_calls": mode}
    agent = {"tools": ["write_file"], "max_iterations": 1}
    await keyless.start(model=model, agents={"main": agent})
    assert hub.downloads[0] == "Qwen3-4B-Q4_K_M.gguf"
    assert "Can't download Qwen/Qwen3-4B-GGUF" in keyless.log and "a demonstration model" in keyless.log

    await telegram.say(message)
    await until(lambda: any("demonstration model" in text for text in telegram.texts()), telegram.texts, timeout=500)
    card = await telegram.card("a.txt")
    file = keyless.workspace() / "a.txt"
    assert not file.exists()
    await telegram.click(card, "Approve")
    await until(file.exists)
    assert file.read_text() == "ok"

    (server,) = (c for c in psutil.Process(keyless.process.pid).children() if c.cmdline()[-1].endswith("serve.py"))
    await keyless.kill()
    await until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE, "the server to end")


async def test_a_terminal_is_asked_first_and_a_model_that_does_not_fit_is_not_downloaded(keyless, hub):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    shown = bytearray()

    def shows(text):
        try:
            shown.extend(os.read(ours, 65536))
        except BlockingIOError:
            return text.encode() in shown

    keyless.process = await asyncio.create_subprocess_exec(
        *SAYSO, "run", env=keyless.env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    await until(lambda: shows("Download Qwen/Qwen3-4B-GGUF (0.0 GB) to run on this machine? [Y/n]"), shown.decode)
    os.write(ours, b"n\n")
    await until(lambda: shows("a demonstration model"), shown.decode)
    await keyless.kill()
    os.close(ours), os.close(theirs)

    hub.size = 10**15
    await keyless.start()
    assert "GB of memory" in keyless.log and "a demonstration model" in keyless.log
    assert not hub.downloads


async def test_a_named_model_is_never_swapped_for_another(keyless):
    (keyless.home / "broken.gguf").write_bytes(b"Not a model.")
    for name, cause in (("missing.gguf", "There is no file"), ("broken.gguf", "did not load")):
        keyless.configure(model={"provider": "embedded", "name": name})
        asked = await keyless.cli("ask", "hello")
        assert asked.code and cause in asked.out + asked.err and "demonstration" not in asked.err


async def test_with_no_model_to_be_had_sayso_still_starts_and_says_so(needs, hub, telegram, make_daemon, tmp_path):
    needs(importlib.util.find_spec("xllamacpp"), "the `local` extra")
    daemon = make_daemon(None, telegram)
    daemon.env |= hub.env | {"HF_HOME": str(tmp_path / "empty")}
    await hub.stop()
    await daemon.start()
    await telegram.say("hello")
    await telegram.reply(f"Can't download {DEMONSTRATION}")
    assert "Retrying" not in daemon.log
    await hub.start()
