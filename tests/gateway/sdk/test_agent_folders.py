"""Agents' folders and other packages' parts, in the real daemon."""

import json
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from sayso import Agent, AgentFileError, ScriptedModel, Webhook, try_agent
from sayso.gateway.cli.new import command as new
from sayso.gateway.testing.daemon import merged
from tests.standins.model import do
from tests.standins.server import until


async def test_a_new_agent_works_and_a_broken_one_stops_only_itself(daemon, telegram, model, connect, write_agent):
    herald = """
        from sayso import Agent

        async def handle(text, instance):
            return await instance.broadcast(text)

        agent = Agent(handler=handle, model="from-code", builtin_tools=[])
    """
    daemon.configure(
        agents={
            "bad": write_agent("bad", "import sayso\nsayso.nothing"),
            "herald": write_agent("herald", herald) | {"model": "from-config", "tools": ["read_file"]},
        },
        routes=[{"chat": telegram.group().chat, "agent": "bad"}, {"agent": "herald", "id": "team"}],
    )
    config = daemon.home / "config.toml"
    config.write_text(f"# My notes\n{config.read_text()}")
    made = await daemon.cli("new", "notes")
    assert made.code == 0, made.err
    assert config.read_text().startswith("# My notes\n")
    notes = {"dir": str(daemon.folder / "notes")}
    assert tomllib.loads(config.read_text())["agents"] == daemon.config["agents"] | {"notes": notes}
    assert "already has the agent notes" in (await daemon.cli("new", "notes")).err
    assert (await daemon.cli("new", "../x")).code == 2

    http = await connect(await daemon.start())
    waiting = (await http.post("/agents/notes/a", json={"message": do("save_note", text="milk")})).json()
    assert waiting["approvals"][0]["preview"] == "Save this note: milk"
    assert "You are notes." in model.seen()
    await telegram.click(await telegram.card("milk"), "Approve")
    assert (await http.post("/agents/notes/a", json={"message": "next"})).status_code == 200
    assert '["milk"]' in (await http.post("/agents/notes/a", json={"message": do("list_notes")})).json()["output"]

    fault = "agent.py, line 2: AttributeError"
    assert fault in daemon.log
    refused = await http.post("/agents/bad/a", json={"message": "hi"})
    assert (refused.status_code, fault in refused.json()["error"]) == (503, True)
    await telegram.reply(fault, await telegram.say("hi", place=telegram.group(), mention=True))

    chats = [await telegram.say("hi", user=user) for user in (telegram.owner, telegram.member)]
    for chat in chats:
        await telegram.reply("Echo: hi", chat)
    assert model.requests[-1]["model"] == "from-config"
    assert [tool["function"]["name"] for tool in model.requests[-1]["tools"]] == ["read_file"]
    told = await daemon.cli("ask", "--agent", "herald", "--id", "team", "--payload", '"Lunch is here"')
    assert (told.code, told.out) == (0, "2\n")
    for chat in chats:
        await telegram.reply("Lunch is here", chat)


PACKAGE = """
import asyncio, json, pathlib
import sayso

class Pigeon:
    name, limits = "pigeon", sayso.Limits(1000, lambda block: len(block.text) + 2)

    def __init__(self, options, env):
        self.loft = pathlib.Path(options["loft"])

    async def run(self, host):
        host.alive()
        sender = sayso.Person("pigeon:1")
        await host.receive(sayso.Inbound("m1", sayso.Address("pigeon", "1", private=True), sender, "coo"))
        await asyncio.Event().wait()

    async def send(self, address, part, key):
        self.loft.write_text(json.dumps([address.key, part.blocks[0].text]))
        return key

    async def nothing(self, *arguments): ...
    find = edit = delete = preview = typing = send_file = close = nothing

class Parrot:
    def __init__(self, choice, env):
        self.name = choice.name

    async def complete(self, request, on_text):
        return sayso.Reply(f"{self.name} heard {request.messages[-1].text.split()[-1]}")

    async def close(self): ...

async def open_store(url, env):
    return await sayso.memory_store()
"""
ENTRY_POINTS = """
[sayso.channels]
pigeon = aviary:Pigeon
[sayso.providers]
parrot = aviary:Parrot
[sayso.stores]
nest = aviary:open_store
"""


async def test_a_channel_a_provider_and_a_store_come_from_another_package(make_daemon, tmp_path: Path):
    site, loft = tmp_path / "site", tmp_path / "loft.json"
    (info := site / "aviary-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: aviary\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    (site / "aviary.py").write_text(PACKAGE)
    daemon = make_daemon(None)
    daemon.env["PYTHONPATH"] += f":{site}"
    daemon.configure(model={"provider": "parrot", "name": "Polly"}, channels={"pidgin": {}})
    misspelt = await daemon.cli("run")
    assert (misspelt.code, "Installed: pigeon" in misspelt.err) == (78, True)

    channels = {"pidgin": None, "pigeon": {"loft": str(loft)}}
    await daemon.start(channels=channels, store={"url": "nest://"}, access={"owners": ["pigeon:1"]})
    assert json.loads(await until(lambda: loft.exists() and loft.read_text())) == ["pigeon:1", "Polly heard coo"]
    assert not (daemon.home / "sayso.db").exists()


@pytest.mark.parametrize(
    "config",
    [
        None,
        "\ufeff[http]\r\nwait = 5\r\n",
        "[agents.ops]\nmax_iterations = 5",
        "agents.ops.max_iterations = 5\nhttp.wait = 5\n",
        "agents = { main = { max_iterations = 5 } }\n",
        "agents.main.max_iterations = 5\nhttp.wait = 5\n",
        "[agents.a]\nmax_iterations = 5\n[http]\nwait = 5\n[agents.b]\nmax_iterations = 5\n",
    ],
)
def test_new_adds_to_a_config_however_it_is_written_and_keeps_a_folders_files(config, tmp_path, write_agent):
    home, folder = tmp_path / "home", write_agent("ops")["dir"]
    if config:
        home.mkdir()
        (home / "config.toml").write_bytes(config.encode())
    expected = merged(tomllib.loads((config or "").removeprefix("\ufeff")), {"agents": {"ops": {"dir": folder}}})
    assert CliRunner(env={"SAYSO_HOME": str(home)}).invoke(new, ["ops", "--dir", folder]).exit_code == 0
    assert tomllib.loads((home / "config.toml").read_text("utf-8-sig")) == expected
    assert {path.name: path.read_text() for path in Path(folder).iterdir()} == {"AGENTS.md": "Be brief."}


async def test_a_tools_task_belongs_to_the_chat_like_the_models(daemon, telegram, write_agent):
    code = """
        from sayso import Agent, Instance, Webhook, tool

        @tool("safe")
        async def delegate(instance: Instance) -> str:
            return (await instance.task('Tidy up\\nDO shell {"command": "touch made"}')).output

        agent = Agent(tools=[delegate], triggers=[Webhook("w", secret_env="S", deliver="slak:1")])
    """
    await daemon.start(agents={"main": write_agent("main", code)})
    await daemon.logged("won't arrive. Can't post in slak:1")
    member = await telegram.say(do("delegate"), user=telegram.member)
    await telegram.card("through the task “Tidy up")
    await telegram.say("/tasks", user=telegram.member)
    listed = await telegram.reply("waiting for approval", member)
    await telegram.click(listed, next(iter(listed.buttons)), user=telegram.member)
    await telegram.reply("The turn was stopped", member)
    await daemon.settled()
    assert daemon.query("SELECT kind, tag FROM records WHERE kind IN ('card', 'task') ORDER BY kind") == [
        ("card", "cancelled"),
        ("task", "stopped"),
    ]
    assert len(daemon.query("""SELECT 1 FROM journal WHERE data LIKE '%"kind":"began"%'""")) == 2


async def test_a_webhooks_secret_may_not_be_the_token_that_decides_cards():
    agent = Agent(triggers=[Webhook("hook", secret_env="HOOK")])
    with pytest.raises(AgentFileError, match="secret of its own"):
        async with try_agent(agent, ScriptedModel(), env=dict.fromkeys(("HOOK", "SAYSO_HTTP_TOKEN"), "the-same-token")):
            pass
