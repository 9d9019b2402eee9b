"""The Python in the docs and the recipes runs."""

import asyncio
import inspect
import re
import sys
import types
from pathlib import Path

import pytest
from aiohttp import web
from click.testing import CliRunner

import sayso
from sayso.channels import protocol
from sayso.gateway.cli.add import command as add
from tests.daemon import ROOT
from tests.standins.server import Server


def samples(markdown):
    return re.findall(r"^```python\n(.*?)^```", markdown, re.S | re.M)


def run(code, name="sample"):
    module = types.ModuleType(name)
    exec(compile(code, name, "exec"), vars(module))
    return module


def recipe(kind):
    printed = CliRunner().invoke(add, [kind, "Acme"], catch_exceptions=False)
    assert printed.exit_code == 0
    return printed.output


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if samples(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
async def test_a_pages_samples_run_and_their_tests_pass(page):
    code = samples(page.read_text())
    for name, value in vars(run("\n".join(code), page.name)).items():
        if isinstance(value, sayso.Agent):
            async with sayso.try_agent(value, sayso.ScriptedModel("Hello.")) as trial:
                assert (await trial.prompt("Hi")).output == "Hello."
        elif name.startswith("test_") or name == "main":
            await value()


DOCUMENTED = run("\n".join(samples((ROOT / "docs/plugins.md").read_text())))


class TestTheDocumentedStore(DOCUMENTED.TestMyStore):
    pass


class TestTheDocumentedIndex(DOCUMENTED.TestMyIndex):
    pass


async def test_the_documented_runtime_runs_and_times_a_session(caplog):
    store, ran = await sayso.memory_store(), asyncio.Event()
    runtime = DOCUMENTED.Timed("timed://", {}, store)

    async def advance(session):
        ran.set()

    with caplog.at_level("INFO", "sayso.timed"):
        await runtime.start(advance)
        await runtime.wake("a")
        await ran.wait()
        await runtime.close(1)
    await store.close()
    assert "Ran for" in caplog.text


CONTRACTS = {
    "channel": ("sayso.channels", sayso.Channel),
    "provider": ("sayso.providers", sayso.Provider),
    "runtime": ("sayso.runtimes", sayso.Runtime),
    "store": ("sayso.stores", sayso.Store),
    "vectors": ("sayso.vectors", sayso.Vectors),
}


def test_recipes_are_listed_and_hold_the_installed_contracts():
    listing = CliRunner().invoke(add).output
    assert re.findall(r"^sayso add (\w+) NAME +\w", listing, re.M) == sorted([*CONTRACTS, "tool"])
    for kind, (group, contract) in CONTRACTS.items():
        text = recipe(kind)
        assert inspect.getsource(contract) in text
        assert f'[project.entry-points."{group}"]\nacme = "sayso_acme:' in text
        assert all((ROOT / path).exists() for path in re.findall(r"tests/[\w/]+\.py", text) if "acme" not in path)
    for wrong in (["plugin", "x"], ["channel"], ["channel", "a b"]):
        assert CliRunner().invoke(add, wrong).exit_code == 2


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("store", [*sayso.journal_types.__all__, "Address", "Person", "Text", "ShowCard", "File"]),
        ("provider", ["Attachment", "ModelError", "Reply", "Result", "ToolCall", "ToolSpec", "Usage", "UserMessage"]),
    ],
)
def test_a_recipe_shows_every_value_that_its_plugin_handles(kind, names):
    defined = re.findall(r"^(?:class )?([A-Z]\w+)(?:[:(]| =)", recipe(kind), re.M)
    assert {name for name in names if name[0].isupper()} <= set(defined)


def test_sayso_exports_the_whole_channel_contract():
    defined = {name for name, value in vars(protocol).items() if getattr(value, "__module__", "") == protocol.__name__}
    assert "Inbound" in defined
    assert defined <= set(sayso.__all__)


async def test_the_tool_recipe_passes_its_own_test(write_agent):
    tools, test = samples(recipe("tool"))
    code = "from sayso import Agent\nfrom .acme_tools import acme_comment, acme_item\n"
    folder = Path(write_agent("desk", code + "agent = Agent(tools=[acme_comment, acme_item])")["dir"])
    (folder / "acme_tools.py").write_text(tools)
    server = Server()
    server.comments = []

    async def comment(request):
        assert request.headers["Authorization"] == "Bearer test-token"
        server.comments.append((await request.json())["text"])
        return web.json_response({})

    server.app.router.add_post("/items/7/comments", comment)
    async with server:
        await run(test).test_a_comment_needs_approval(folder, server)


async def test_the_provider_and_store_recipes_tests_pass_for_parts_that_work(monkeypatch):
    package = types.ModuleType("sayso_acme")
    package.Acme = lambda choice, env: sayso.ScriptedModel(sayso.ScriptedModel.call("add", a=2, b=3), "It is 5.")
    package.open_store = lambda url, env: sayso.memory_store()
    monkeypatch.setitem(sys.modules, "sayso_acme", package)
    await run(samples(recipe("provider"))[0]).test_a_call_and_its_result_make_the_round_trip(Server())
    store = await package.open_store("", {})
    await run(samples(recipe("store"))[0]).test_a_turn_runs_on_it(store)
    await store.close()
