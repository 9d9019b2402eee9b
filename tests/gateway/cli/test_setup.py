"""`sayso setup`, `sayso doctor`, `sayso service` and completion, as a new user meets them."""

import asyncio
import json
import plistlib
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from aiohttp import web

from sayso.channels.platforms import PLATFORMS
from sayso.config.edit import set_keys, set_secrets
from sayso.config.load import load
from tests.daemon import SAYSO
from tests.standins.discord import Discord
from tests.standins.model import KEY, Answer, obedient
from tests.standins.server import Server
from tests.standins.slack import Slack


def calls_echo(request):
    checking = [tool["function"]["name"] for tool in request.get("tools", ())] == ["echo"]
    return Answer(calls=[("echo", {"word": "sayso"})]) if checking else obedient(request)


def blank(daemon, *servers):
    """A home that knows only where the local servers are."""
    daemon.config = {key: value for key, value in daemon.config.items() if key not in ("model", "access")}
    daemon.configure()
    for server in servers:
        daemon.env = {name: value for name, value in daemon.env.items() if name not in server.env}


async def test_setup_checks_each_token_and_pairs_an_owner_on_each_platform(model, telegram, make_daemon):
    model.script = calls_echo
    async with Slack() as slack, Discord() as discord:
        platforms = (telegram, slack, discord)
        daemon, pipe = make_daemon(model, *platforms), asyncio.subprocess.PIPE
        blank(daemon, model, *platforms)
        answers = ["nonsense", "openai-compatible", "no url", f"{model.url}/v1", KEY, "scripted", "y", "1:wrong", "y"]
        answers += [f" {telegram.env['TELEGRAM_BOT_TOKEN']} ", "y", *slack.env.values(), "y", *discord.env.values()]
        answers += ["n", "none"]
        setup = await asyncio.create_subprocess_exec(
            *SAYSO, "setup", env=daemon.env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        try:
            setup.stdin.write("\n".join([*answers, ""]).encode())
            said = ""
            for platform in platforms:
                said += (await asyncio.wait_for(setup.stdout.readuntil(b"Waiting for it"), 60)).decode()
                await platform.say("AAAAA-AAAAA", user=platform.member)
                await platform.say(re.findall(r"private chat: (\S+)", said)[-1].lower())
                await platform.reply("You are now an owner")
            await setup.communicate()
        finally:
            if setup.returncode is None:
                setup.kill()
        assert setup.returncode == 0
        assert "made a tool call" in said and "Telegram refused the token" in said and "oauth2/authorize" in said
        assert load(daemon.home).settings.access.owners == tuple(p.id_of(p.owner) for p in platforms)
        assert (daemon.home / ".env").stat().st_mode & 0o777 == 0o600

        await daemon.start()
        for platform in platforms:
            await platform.say("hello")
            await platform.reply("Echo: hello")
            assert len(platform.texts()) == 2
        await telegram.say("chatter", place=telegram.group())
        await telegram.say("after")
        await telegram.reply("Echo: after")
        doctor = await daemon.cli("doctor")
        assert doctor.code == 0, doctor
        for line in ("is sound", "privacy mode", "every scope", "intent is on", "last heard from slack"):
            assert line in doctor.out
        assert "not addressed to the bot" in doctor.out
        await daemon.kill()


async def test_setup_offers_a_search_engine_and_saves_only_one_that_answers(daemon, model, telegram):
    async def search(request):
        if request.path == "/search":
            return web.json_response({"results": [{"title": "Tea", "url": "https://example.org/tea"}]})
        if request.headers["X-Subscription-Token"] != "the-right-brave-key":
            raise web.HTTPUnprocessableEntity
        return web.json_response({"web": {"results": [{"title": "Tea", "url": "https://example.org/tea"}]}})

    def chosen():
        settings = load(daemon.home).settings.web
        return settings.search, settings.search_url

    model.script, engine = calls_echo, Server()
    engine.app.router.add_get("/{path:search|brave}", search)
    async with engine:
        answers = "\n" * 4 + "n\n" * len(PLATFORMS) + f"searxng\n{engine.url}/wrong\ny\nsearxng\n{engine.url}\n"
        done = await daemon.cli("setup", stdin=answers)
        assert done.code == 0 and "answered 404" in done.out, done
        assert chosen() == ("searxng", engine.url)
        assert "searxng answered a search" in (await daemon.cli("doctor")).out

        brave = ("setup", "-y", "--search", "brave", "--search-url", f"{engine.url}/brave")
        daemon.env["BRAVE_API_KEY"] = "a-wrong-brave-key"
        assert (await daemon.cli(*brave)).code == 1
        assert chosen() == ("searxng", engine.url) and "BRAVE" not in (daemon.home / ".env").read_text()
        daemon.env["BRAVE_API_KEY"] = "the-right-brave-key"
        assert (await daemon.cli(*brave)).code == 0
        assert chosen() == ("brave", f"{engine.url}/brave")
        assert "BRAVE_API_KEY=the-right-brave-key" in (daemon.home / ".env").read_text()

    assert "needs search_url" in (await daemon.cli("setup", "-y", "--search", "searxng")).err
    assert (await daemon.cli("setup", "-y", "--search", "none")).code == 0
    assert chosen() == (None, None)


async def test_setup_promises_no_download_where_the_local_extra_is_missing(make_daemon, tmp_path):
    daemon = make_daemon(None)
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['xllamacpp'] = None")  # As if not installed.
    daemon.env["PYTHONPATH"] += f":{tmp_path}"
    done = await daemon.cli("setup", "-y", "--provider", "embedded")
    assert "install Sayso with its `local` extra" in done.out
    assert "downloads it" not in done.out


async def test_unattended_setup_keeps_comments_and_saves_nothing_that_fails(daemon, model, telegram):
    model.script, config, env = calls_echo, daemon.home / "config.toml", daemon.home / ".env"
    blank(daemon, model, telegram)
    config.unlink()
    flags = ("setup", "-y", "--base-url", f"{model.url}/v1", "--model", "scripted", "--owner", "telegram:1001")
    assert (await daemon.cli(*flags, "--api-key", KEY)).code == 0
    assert '#mode = "draft"' in config.read_text()
    config.write_text(f'# Mine, café\n{config.read_text()}\n[telegram]\napi_url = "{telegram.url}" # local\n')
    before = config.read_text(), env.read_text()

    failed = await daemon.cli(*flags, "--telegram-bot-token", "1:wrong")
    assert (failed.code, config.read_text(), env.read_text()) == (1, *before)
    daemon.env |= telegram.env
    assert (await daemon.cli("setup", "-y")).code == 0
    assert config.read_text() == before[0]
    assert env.read_text() == f"{before[1]}TELEGRAM_BOT_TOKEN={telegram.env['TELEGRAM_BOT_TOKEN']}\n"

    await daemon.cli("setup", "-y", "--no-check", "--provider", "groq", "--api-key", "gsk_0123456789")
    assert tomllib.loads(config.read_text())["model"] == {"provider": "groq", "name": "openai/gpt-oss-120b"}
    assert load(daemon.home).env["GROQ_API_KEY"] == "gsk_0123456789"


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff# mine\r\n[model]\r\nname = "old" # too\r\n[access]\r\nowners = [\r\n  "slack:U1", # owner\r\n]\r\n',
        '# mine\nmodel.name = "old" # too\naccess.owners = ["slack:U1"] # owner\nlogs.files = 5',
        '# mine\nmodel = {name = "old"} # too\n[access.people]\n[access]\nowners = ["slack:U1"] # owner',
    ],
)
def test_an_edit_keeps_what_people_wrote(tmp_path, text):
    (tmp_path / "config.toml").write_bytes(text.encode())
    (tmp_path / ".env").write_bytes("\ufeff# mine\r\n\r\nexport SET_A='old' # too\r\nSET_B=kept".encode())
    changes = {"model.name": "new", "model.provider": "groq", "access.owners": ["telegram:1"], "http.wait": 5}
    set_keys(tmp_path, changes)
    set_secrets(tmp_path, {"SET_A": "new", "SET_C": "it's a #\\n"})
    config = load(tmp_path)
    model, owners = config.settings.model, config.settings.access.owners
    assert (model.name, model.provider, owners) == ("new", "groq", ("slack:U1", "telegram:1"))
    assert re.findall(r"# (\w+)", (tmp_path / "config.toml").read_text()) == ["mine", "too", "owner"]
    assert [config.env[f"SET_{letter}"] for letter in "ABC"] == ["new", "kept", "it's a #\\n"]
    assert (tmp_path / ".env").read_bytes().startswith("\ufeff# mine\r\n\r\nSET_A=new # too\r\n".encode())


async def test_doctor_gives_a_fix_for_each_fault(daemon):
    daemon.env["TELEGRAM_BOT_TOKEN"] = "1:a-wrong-token"
    (daemon.home / ".env").touch(0o644)
    (daemon.home / "sayso.db").write_bytes(b"not a database" * 100)
    doctor = await daemon.cli("doctor", "--json")
    faults = {row["subject"]: row["fix"] for row in json.loads(doctor.out) if not row["ok"]}
    fixes = {"config": "chmod 600", "database": "sayso restore", "model": '"action"', "telegram": "@BotFather"}
    assert doctor.code == 1 and all(fix in faults[subject] for subject, fix in fixes.items())
    (daemon.home / "config.toml").write_text("[modle]")
    doctor = await daemon.cli("doctor")
    assert doctor.code == 1 and "the nearest is model" in doctor.out


async def test_service_files_are_written_under_the_users_home(daemon):
    daemon.env["SAYSO_HOME"] = home = str(daemon.folder / '100% "odd" home')
    installed = await daemon.cli("service", "install", "--system", "systemd")
    (unit,) = Path(daemon.env["HOME"]).glob(".config/systemd/user/*.service")
    assert f"enable --now {unit.stem}" in installed.out and "won't see TELEGRAM_BOT_TOKEN" in installed.out
    assert '100%% \\"odd\\" home"' in unit.read_text() and KEY not in unit.read_text()
    job = plistlib.loads((await daemon.cli("service", "install", "--system", "launchd", "--print")).out.encode())
    assert (job["EnvironmentVariables"]["SAYSO_HOME"], job["ProgramArguments"][-1]) == (home, "run")
    assert b"Run the daemon" in subprocess.check_output([*job["ProgramArguments"], "--help"], env=daemon.env)
    copy = shutil.copy(unit, daemon.folder)
    await daemon.cli("service", "uninstall", "--system", "systemd")
    assert not unit.exists()
    if shutil.which("systemd-analyze"):  # It only reads the file.
        verified = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
        assert verified.returncode == 0 and unit.name not in verified.stderr


async def test_completion_offers_commands_and_flags(daemon):
    assert "_SAYSO_COMPLETE=zsh_complete" in (await daemon.cli("completion", "zsh")).out
    daemon.env |= {"_SAYSO_COMPLETE": "bash_complete", "COMP_WORDS": "sayso sessions list --j", "COMP_CWORD": "3"}
    assert (await daemon.cli()).out.split() == ["plain,--json"]
