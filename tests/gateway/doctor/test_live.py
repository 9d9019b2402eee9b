"""`sayso doctor --live` where things go wrong. `tests/channels/test_live_check.py` has it on every platform."""

import asyncio
import json
import os
import signal
from pathlib import Path

import pytest
from aiohttp import web

from sayso.core.secrets.masking import Secrets
from sayso.gateway.doctor.live.redacting import LONGEST, Redactor
from sayso.gateway.http.endpoint import find_daemon
from tests.daemon import ROOT
from tests.live_check import capable, outcomes
from tests.standins.model import KEY, Answer, images_of
from tests.standins.server import until
from tests.standins.telegram import TOKEN, failure

TITLE = "A check of Sayso's cards"


@pytest.fixture(autouse=True)
def able_model(model):
    model.script = capable


@pytest.fixture
def quick(daemon):
    """A daemon with no previews, which take most of a check's time."""
    daemon.configure(delivery={"previews": False})
    return daemon


@pytest.fixture
async def begin(tmp_path):
    """Starts the check as a process that can be sent signals. Its output goes to `out` and `err` in `tmp_path`."""
    started = []

    async def start(daemon):
        with open(os.devnull) as nothing, (tmp_path / "out").open("wb") as out, (tmp_path / "err").open("wb") as err:
            started.append(await daemon.spawn("doctor", "--live", "--json", stdin=nothing, stdout=out, stderr=err))
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.kill()


async def check(daemon, *flags):
    done = await daemon.cli("doctor", "--live", "--json", *flags)
    report = json.loads(done.out)
    assert (done.code, report["ok"]) in ((0, True), (1, False))
    return report


def result(report, step):
    [found] = [result for result in report["results"] if result["step"] == step]
    return found


async def test_only_the_chosen_owners_tap_counts_and_deny_reports_the_looks(quick, telegram):
    await quick.start(access={"owners": ["telegram:1001", "telegram:1004"]})
    unknown = await quick.cli("doctor", "--live", "--owner", "telegram:1002")
    assert unknown.code == 1 and "telegram:1002 is not an owner" in unknown.err and not telegram.sent

    checking = asyncio.create_task(check(quick, "--owner", "telegram:1004"))
    card = await telegram.card(TITLE, telegram.dm("1004"))
    buttons = dict(card.buttons)
    for user in (telegram.owner, telegram.member, telegram.stranger):
        assert await telegram.click(card, "Approve", user=user) == "This check waits for someone else."
    second = await quick.cli("doctor", "--live")
    assert second.code == 1 and "Another live check is running" in second.err
    await telegram.click(card, "Deny", user="1004")

    report = await checking
    steps = outcomes(report, "telegram")
    assert (steps["card"], steps["looks"], steps["stream"], report["ok"]) == ("ok", "failed", "skipped", False)
    card.buttons = buttons
    assert await telegram.click(card, "Approve", user="1004") == "That button no longer works."
    assert not telegram.sent


async def test_each_refusal_fails_only_its_step_and_what_stays_is_told(daemon, telegram):
    async def intercept(method, arguments, perform):
        if method in ("sendDocument", "sendMessageDraft", "editMessageText"):
            return failure(400, f"Bad Request: no {method} for 1001 with {TOKEN} in {daemon.home}")
        if method == "deleteMessage" and arguments["message_id"] == telegram.sent[0].id:
            return failure(400, "Bad Request: message can't be deleted")
        return await perform()

    telegram.intercept = intercept
    done = await daemon.cli("doctor", "--live", "--wait", "1")
    table, report = done.out.split("```text\n")
    assert done.code == 1 and "5 of 11 steps failed." in table
    for step in ("edit", "stream", "file"):
        assert f"telegram: failed: {step}: It was refused: No " in report
    assert "for [person] with [secret:TELEGRAM_BOT_TOKEN] in [home]" in report
    assert "no tap arrived in 1 second" in report and "1 message could not be removed" in report
    assert not any(private in done.out.lower() for private in ("1001", TOKEN.lower(), str(daemon.folder).lower()))
    [left] = telegram.sent
    assert left.text.startswith("This is sayso doctor --live")


async def test_a_rate_limit_is_waited_out_and_a_lost_answer_is_owned_up_to(quick, telegram):
    struck = []

    async def intercept(method, arguments, perform):
        if method == "sendMessage" and "ends here" in arguments["text"] and len(struck) < 2:
            struck.append(method)
            if len(struck) == 1:
                return telegram.too_many(1)
            await perform()
            return telegram.server_error()
        return await perform()

    telegram.intercept = intercept
    checking = asyncio.create_task(check(quick))
    card = await telegram.card(TITLE)
    assert sum("A long reply" in text for text in telegram.texts()) == 1
    await telegram.tap(card, "Approve")
    report = await checking
    assert result(report, "long reply")["outcome"] == "ok" and len(telegram.sent) == 1
    assert result(report, "clean up")["text"] == "1 send got no answer, and may have left a message."


@pytest.mark.parametrize("running", [True, False])
async def test_ctrl_c_removes_even_the_message_that_is_on_its_way(quick, telegram, begin, tmp_path, running):
    if running:
        await quick.start()
    answer = asyncio.Event()

    async def held(perform):
        response = await perform()
        await answer.wait()
        return response

    struck = telegram.disturb("A long reply", held)
    process = await begin(quick)
    await until(lambda: struck)
    process.send_signal(signal.SIGINT)
    await until(lambda: "Stopping" in (tmp_path / "err").read_text())
    answer.set()
    assert await process.wait() == 130
    report = json.loads((tmp_path / "out").read_text())
    assert report["interrupted"] and not report["ok"] and not telegram.sent
    assert (result(report, "card")["text"], result(report, "clean up")["outcome"]) == ("The check was stopped.", "ok")


@pytest.mark.parametrize("killed", ["the command", "the daemon", "the daemon, gently", "the command with no daemon"])
async def test_what_a_killed_check_has_sent_is_removed(quick, telegram, begin, tmp_path, killed):
    if killed != "the command with no daemon":
        await quick.start()
    process = await begin(quick)
    await until(lambda: "tap the card" in (tmp_path / "err").read_text())
    assert len(telegram.sent) == 5
    if killed.startswith("the daemon"):
        await quick.kill(signal.SIGTERM if killed.endswith("gently") else signal.SIGKILL)
        assert await process.wait() == 1 and "The daemon stopped during the check" in (tmp_path / "err").read_text()
    else:
        process.kill()
        await process.wait()
    if killed != "the command":
        await quick.start()
    await until(lambda: not telegram.sent and not quick.query("SELECT 1 FROM records WHERE kind = 'preview'"))
    assert "Traceback" not in quick.log


async def test_a_platform_that_cant_be_checked_says_what_to_do(model, telegram, slack, discord, make_daemon):
    daemon = make_daemon(model, telegram, slack, discord)
    daemon.configure(access={"owners": ["telegram:1001", discord.id_of(discord.owner)]})
    daemon.env["DISCORD_BOT_TOKEN"] = "not-the.right-token"
    telegram.blocked.add(telegram.owner)
    report = await check(daemon)
    failed = {result["subject"]: result for result in report["results"] if result["outcome"] == "failed"}
    assert failed["telegram"]["step"] == "send" and "write to it once" in failed["telegram"]["fix"]
    assert "Nobody is an owner" in failed["slack"]["text"] and "people add slack:ID --owner" in failed["slack"]["fix"]
    assert failed["discord"]["step"] == "connect" and "Discord refused DISCORD_BOT_TOKEN" in failed["discord"]["text"]
    assert len(failed) == 3 and set(outcomes(report, "discord").values()) == {"failed", "skipped"}


async def test_a_daemon_named_by_its_url_tells_of_a_platform_that_it_has_not_read(model, telegram, make_daemon):
    daemon = await make_daemon(model).start()
    daemon.env |= telegram.env
    url = (await until(lambda: find_daemon(daemon.home))).url
    report = await check(daemon, "--gateway", url)
    assert "the running daemon does not have it" in result(report, "connect")["text"] and not telegram.calls
    daemon.env["SAYSO_HTTP_TOKEN"] = "another-homes-token-0123456789"
    refused = await daemon.cli("doctor", "--live", "--gateway", url)
    assert refused.code == 1 and "answered 401" in refused.err


def guessing(request):
    if images_of(request["messages"][-1]):
        return "I see no picture."
    return Answer(calls=[("take_ticket", {}), ("open_locker", {"code": "12345"})])


async def test_a_model_that_guesses_fails_and_one_that_takes_no_images_is_shown_none(model, make_daemon):
    daemon, model.script = make_daemon(model), guessing
    report = await check(daemon)
    assert outcomes(report, "model") == {"set-up": "ok", "tools": "failed", "picture": "failed"}
    assert "no second one with its result" in result(report, "tools")["text"]
    assert "It said: I see no picture." in result(report, "picture")["text"]

    model.script = capable
    model.requests.clear()
    daemon.configure(model={"images": False})
    report = await check(daemon)
    assert report["ok"] and outcomes(report, "model") == {"set-up": "ok", "tools": "ok", "picture": "skipped"}
    assert len(model.requests) == 3


async def test_a_provider_that_refuses_a_calls_result_fails_with_no_secret_in_the_report(model, make_daemon):
    def script(request):
        if request["messages"][-1]["role"] != "tool":
            return capable(request)
        message = f"A signature is missing. Key {KEY} of ann@example.org, through http://ann:pw@proxy.example.org"
        return web.json_response({"error": {"message": message}}, status=400)

    model.script = script
    text = result(await check(make_daemon(model)), "tools")["text"]
    assert "A signature is missing" in text and not any(private in text for private in (KEY, "ann", "pw"))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("socks5://ann:p/w@rd@proxy.example.org:1080 failed", "socks5://[hidden]@proxy.example.org:1080 failed"),
        ("proxy 'ann:pw@proxy.example.org'", "proxy '[hidden]'"),
        ("GET https://example.org/v1?key=abc&b=2 failed", "GET https://example.org/v1?[hidden] failed"),
        ("Ann Lee (chat:1001) is not 10012", "[person] (chat:[person]) is not 10012"),
        ("/srv/sayso/.env and /Users/ann/m.gguf", "[home]/.env and ~/m.gguf"),
        ("@ann:example.org is not in !abc:example.org.", "[id] is not in [id]."),
        ("channel 900000000000000001, user U024BE7LH", "channel [id], user [id]"),
        ("Wrong key sk-ab*****wxyz for org_01hx2b3c4d5e6f7g8h9j0k", "Wrong key [hidden] for [hidden]"),
        ("the upstream proxy gw.example.org:3128 (ALL_PROXY) refused", "the upstream proxy (ALL_PROXY) refused"),
        ("/etc/acme/roots.pem can't be read", "[SSL_CERT_FILE] can't be read"),
        ("two\nlines \x1b[2J", "two lines [2J"),
        ("anthropic:claude-haiku-4-5-20251001 got HTTP 400 (50013) for SLACK_BOT_TOKEN, from @BotFather", None),
        ("cloudflare:@cf/meta/llama-3.3-70b-instruct-fp8-fast", None),
    ],
)
def test_a_report_hides_what_is_private_and_keeps_what_helps(text, shown):
    env = {"SSL_CERT_FILE": "/etc/acme/roots.pem"}
    assert Redactor(Secrets(), env, ["1001", "Ann Lee"], Path("/srv/sayso"))(text) == (shown or text)


def test_a_secret_at_the_cut_is_hidden_whole():
    redact = Redactor(Secrets({"KEY": "the-quick-brown-fox"}), {}, [], Path("/srv/sayso"))
    shown = redact("word " * (LONGEST // 5 - 2) + "the-quick-brown-fox and more")
    assert len(shown) <= LONGEST and "the-" not in shown


async def test_a_released_plug_in_channel_is_checked_too_and_its_file_is_said_to_stay(model, make_daemon, tmp_path):
    def lines():
        return [json.loads(line) for line in (tmp_path / "out").read_text().split("\n")[:-1]]

    for name in ("in", "out"):
        (tmp_path / name).touch()
    daemon = make_daemon(model)
    daemon.add_packages(ROOT / "tests/released/659f07e/plugins")
    daemon.configure(channels={"paper": {"folder": str(tmp_path)}}, access={"owners": ["paper:1"]})
    checking = asyncio.create_task(check(daemon))
    [card] = await until(lambda: [line for line in lines() if line["buttons"]])
    (tmp_path / "in").write_text(json.dumps({"message": card["id"], "click": card["buttons"]["Approve"]}) + "\n")
    report = await checking
    assert set(outcomes(report, "paper").values()) == {"ok"}
    assert "sayso-check.txt stays" in result(report, "clean up")["text"]
    [left] = set({line["id"]: line["text"] for line in lines()}.values()) - {"(deleted)"}
    assert left.startswith("File sayso-check.txt")
