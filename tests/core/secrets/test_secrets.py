"""Known secret values reach no log, chat, preview, journal or model request."""

import asyncio
import contextlib
import json
import logging
from dataclasses import replace
from urllib.parse import quote

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from sayso.core.contracts.journal import Mark, Summary
from sayso.core.contracts.people import Person
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.turns import HandlerCall, Turn
from sayso.core.contracts.workflow import Call
from sayso.core.policy.gate import yolo_mark
from sayso.core.providers.registry import MARK as MODEL_MARK
from sayso.core.sandbox.view import View
from sayso.core.schedules.jobs import Job
from sayso.core.schedules.when import read
from sayso.core.secrets.env_files import MAX_ENTRIES
from sayso.core.secrets.masking import Secrets
from sayso.core.secrets.recognising import is_secret, is_secret_in_project
from sayso.core.secrets.workspace import secrets_in
from sayso.core.text.markup import escape
from sayso.core.workspace.index.indexes import Indexes
from sayso.gateway.daemon.logs import start_logging
from tests.chatting import ask
from tests.standins.model import KEY, Answer, do
from tests.standins.server import until
from tests.standins.telegram import TOKEN
from tests.workbench import Workbench

SECRET = 'Zq9xW7_vault/"pässword"*k3Yt5R'


async def test_no_secret_is_stored_shown_logged_or_sent_to_the_model(daemon, telegram, model):
    (daemon.home / ".env").write_text(f"VAULT='{SECRET}'\nMY_CHAT_ID=-1005005005\n")
    await daemon.start()
    (daemon.workspace() / "found.txt").write_text(f"{SECRET} {TOKEN} {KEY} {quote(SECRET)}\n")

    await telegram.say(f"my password is {SECRET}")
    await telegram.reply("Echo: my password is [secret:VAULT]")
    await telegram.say(do("read_file", path="found.txt"))
    await telegram.reply("[secret:VAULT] [secret:TELEGRAM_BOT_TOKEN] [secret:TEST_MODEL_KEY] [secret:VAULT]")
    await telegram.say(do("write_file", path="found.txt", content="gone\n"))
    await telegram.click(await telegram.card("-[secret:VAULT]"), "Deny")
    await telegram.reply("denied it")

    model.play(Answer(calls=[("shell", {"command": f"touch '{SECRET}'"}), ("shell", {"command": "touch x"})]))
    await telegram.say("use it")
    await telegram.card("touch x")
    await telegram.say(f"/deny never {SECRET}")
    await telegram.reply("Reason: never [secret:VAULT]")

    model.play(web.json_response({"error": {"message": f"Bad value {SECRET}"}}, status=400))
    await telegram.say("fail")
    await telegram.reply("Bad value [secret:VAULT]")

    # The stream stalls halfway through the secret, which is when a preview would show the first half.
    model.play(Answer(f"Streaming {SECRET[:15]}", hold=(hold := asyncio.Event())))
    await telegram.say("stream")
    await until(lambda: any("Streaming" in draft for draft in telegram.drafts))
    await telegram.say("/stop")
    await telegram.reply("Stopped")
    hold.set()

    elsewhere = type(telegram.group())("-1005005005")
    await telegram.say("an id in .env is no secret", place=elsewhere, mention=True)
    await telegram.reply("Echo: an id", elsewhere)
    await daemon.settled()
    await daemon.kill()

    stored = b"".join(path.read_bytes() for path in daemon.home.glob("sayso.db*")).decode(errors="replace")
    places = {"log": daemon.log, "chat": str(telegram.calls), "store": stored, "model": json.dumps(model.requests)}
    for name, text in places.items():
        assert name == "log" or "secret:VAULT" in text
        for piece in (SECRET[:6], SECRET[-6:], TOKEN[7:], KEY):
            assert piece not in text, f"{piece} is in the {name}"


def test_the_log_masks_secrets_in_messages_and_tracebacks(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    start_logging(Secrets({"VAULT": SECRET}))
    try:
        raise ValueError(f"https://example.test/?key={quote(SECRET, safe='')}")
    except ValueError:
        logging.getLogger("library").exception("sent %r", {"key": SECRET})
    logged = capsys.readouterr().err
    assert logged.count("[secret:VAULT]") == 2
    assert SECRET[:6] not in logged


def test_a_secret_is_masked_in_each_form_that_sayso_writes():
    secrets = Secrets({"VAULT": SECRET, "LONGER": f"{SECRET}-and-more", "SHORT": "abc"})
    twice = json.dumps(json.dumps(SECRET, ensure_ascii=False), ensure_ascii=False)[3:-3]
    for form in (
        SECRET,
        escape(SECRET),
        SECRET.replace("_", "\\_").replace("*", "\\*"),
        quote(SECRET, safe=""),
        json.dumps(SECRET)[1:-1],
        twice,
    ):
        assert secrets.text(f"<{form}>") == "<[secret:VAULT]>"
    assert secrets.text(f"{SECRET}-and-more abc") == "[secret:LONGER] abc"


@given(st.lists(st.sampled_from([SECRET, SECRET[:5], "Z", " text "]), max_size=6), st.integers(1, 40))
def test_a_stream_gives_the_same_text_however_it_is_cut(pieces, size):
    secrets, text = Secrets({"VAULT": SECRET}), "".join(pieces) + "."
    feed = secrets.stream()
    assert "".join(feed(text[i : i + size]) for i in range(0, len(text), size)) == secrets.text(text)


def test_a_short_value_a_urls_password_and_each_line_of_a_key_are_masked():
    key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n-----END KEY-----"
    url = "postgresql://app:w1nter%40sea@db.example.org/app"
    secrets = Secrets({"URL": url, "KEY": key, "PGPASSWORD": "postgres", "PIN": "abc"})
    assert secrets.text("w1nter@sea 3:AQEFAASCBKcwggSjAgEAAoIB postgres") == "[secret:URL] 3:[secret:KEY] postgres"
    assert secrets.text('PIN=abc PIN: "abc" abc') == 'PIN=[secret:PIN] PIN: "[secret:PIN]" abc'


PLAIN = """
TZ=Europe/Berlin
OFFICE=America/Los_Angeles
NODE_ENV=production
RAILS_ENV=acceptance
LOG_LEVEL=critical
LANG=en_GB.UTF-8
AWS_REGION=eu-central-1
CHAT_MODEL=vendor/model-4.5:free
MODEL_NAME=vendor/model-4.5
LLM=vendor:model-4
DB_PASSWORD=$POSTGRES_PASSWORD
HTTPS_PROXY=http://proxy.example.org:3128
all_proxy=socks5://proxy.example.org:1080
NO_PROXY=localhost,.example.org,10.0.0.0/8
SSL_CERT_FILE=/etc/ssl/certs/roots.pem
OPENAI_BASE_URL=https://models.example.org/v1
AUTH_URL=http://localhost:3000
MY_CHAT_ID=-1005005005
ALERTS=telegram:-1005005005
DB_NAME=shop_development
POSTGRES_PASSWORD=postgres
API_KEY=your-api-key-here
MAX_TOKENS=4096
MAX_UPLOAD_BYTES=10485760
TOKEN_TTL=3600
"""
SECRET_ANYWHERE = """
DATABASE_URL=postgresql://db.example.org/shop
CACHE=redis://:w1ntersea@localhost:6379/0
ALERT_URL=https://hooks.example.org/services/T024/B024/k3Yt5R
WEBHOOK_ENDPOINT=https://k3yt5r.example.org
API_URL=https://api.example.org/v1?key=k3Yt5R
HTTPS_PROXY=http://me:w1ntersea@proxy.example.org:3128
DB_HOST=me:w1ntersea@db.example.org
AWS_ACCESS_KEY_ID=AKIA0000EXAMPLE0
SESSION_ID=8f14e45fceea167a
SMTP_PASS=abcd efgh ijkl mnop
DB_PASSWORD=hunter2
PAYMENTS=sk_test_4eC39HqLyjW
SIGNING=QwErTyUiOpAsDfGh
ALERTS_URL=https://push.example.org/our-own-topic
WEBHOOK_URL=http://automation:5678/hook/orders
WEBHOOK_PATH=/hook/8f14e45fceea167a
BROKER_URL=amqp://app:sunshine@queue/shop
API_URL=https://api.example.org/bot?key=sunshine
DBPASS=sunshine
MYSQLPWD=sunshine
VAULT=sunshine1
SEED_PHRASE=zoo zone zero youth young yellow
"""
SECRET_ONLY_AT_HOME = """
VAULT=correcthorse
QUEUE_CONNECTION=database
FRONTEND_URL=https://shop.example.org
STATIC_URL=/static/
LOGIN_REDIRECT_URL=/accounts/profile/
AUTH_REDIRECT=/dashboard
ALLOWED_HOSTS=.localhost,127.0.0.1,*
CORS_ORIGINS=["http://localhost","https://shop.example.org"]
DEFAULT_FROM_EMAIL=Shop <noreply@example.org>
SESSION_COOKIE_NAME=sessionid
TOKEN_HEADER=Authorization
AUTH_MODEL=App\\Models\\User
JWT_PRIVATE_KEY_PATH=keys/private.pem
DATABASE_URL=sqlite:///db.sqlite3
DB_DATABASE=shop_v2_dev
CELERY_BROKER_URL=redis://redis:6379/0
NEXTAUTH_URL=http://localhost:3000/api/auth
OAUTH_CALLBACK_URL=https://shop.example.org/auth/callback
IMAGE=images.example.org/acme/shop:v1.2.3
UPLOAD_LOCATION=./library
SECRET_KEY=secret_key
"""


@pytest.mark.parametrize(
    ("line", "at_home", "in_project"),
    [
        *((line, False, False) for line in PLAIN.strip().splitlines()),
        *((line, True, True) for line in SECRET_ANYWHERE.strip().splitlines()),
        *((line, True, False) for line in SECRET_ONLY_AT_HOME.strip().splitlines()),
    ],
)
def test_a_setting_is_told_from_a_secret(line, at_home, in_project):
    name, _, value = line.partition("=")
    assert (is_secret(name, value), is_secret_in_project(name, value)) == (at_home, in_project)


def masked_by(folder, files):
    workspace = folder / "work"
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)
    with contextlib.closing(Indexes()) as indexes:
        return secrets_in(View(workspace, {workspace: "write"}), folder, indexes, {}).text


@pytest.mark.parametrize(
    "text",
    [
        "# STRIPE_KEY=sk_live_k3Yt5R0",
        "#DATABASE_URL=postgres://app:k3Yt5R0x@db.example.org/app",
        'TITLE="never closed\nAPI_TOKEN=tok_k3Yt5R0\nNAME="Shop"',
        "API_TOKEN: tok_k3Yt5R0",
        "set API_TOKEN=tok_k3Yt5R0",
        "DB_PASSWORD='it''s k3Yt5R0' # production",
        'DB_PASSWORD="a\\tb\\\'k3Yt5R0"',
        'PIN ="k3Yt5R"',
        pytest.param(f"TITLE=a{' ' * 900_000}b\nAPI_TOKEN=tok_k3Yt5R0", id="padded"),
        "JWT_KEY=-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0Bk3Yt5R\n-----END KEY-----",
    ],
)
def test_a_value_is_masked_however_it_is_written(tmp_path, text):
    mask = masked_by(tmp_path, {".env": text})
    assert "k3Yt5R" not in mask(text)
    assert mask('"-----BEGIN KEY-----" in text') == '"-----BEGIN KEY-----" in text'


def test_which_files_are_searched(tmp_path):
    searched = [".env~", ".env copy", "app.env.bak", ".flaskenv", ".envs/.production/.django", "notes/vendor/.env"]
    others = ["vendor/lib/tests/.env", "venv/lib/site-packages/lib/.env", "env_scores.csv", "env.py"]
    files = {name: f"API_KEY=k3Yt5R-{number}x" for number, name in enumerate(searched + others)}
    mask = masked_by(tmp_path, files | {"composer.json": "{}"})
    assert [name for name, text in files.items() if mask(text) != text] == searched


def test_a_folder_full_of_data_hides_no_file_from_the_search(tmp_path):
    (data := tmp_path / "work/data").mkdir(parents=True)
    (data / "first").touch()
    for number in range(MAX_ENTRIES):
        (data / str(number)).hardlink_to(data / "first")
    assert masked_by(tmp_path, {"apps/api/.env": "API_KEY=k3Yt5R-0x"})("k3Yt5R-0x") == "[secret:API_KEY]"


def test_a_password_that_the_project_says_openly_spoils_no_other_text(tmp_path):
    template = "QUEUE_SECRET=local-development\nAPI_KEY=sk_test_4eC39HqLyjW\n"
    own = "POSTGRES_DB=bookshop\nPOSTGRES_PASSWORD=bookshop\nDATABASE_URL=postgres://bookshop:bookshop@db/bookshop\n"
    mask = masked_by(tmp_path, {".env.example": template, ".env": template + own})
    assert mask("bookshop/local-development.md") == "bookshop/local-development.md"
    assert mask(template + own).splitlines()[1:] == [
        "API_KEY=[secret:API_KEY]",
        "POSTGRES_DB=bookshop",
        "POSTGRES_PASSWORD=[secret:POSTGRES_PASSWORD]",
        "DATABASE_URL=[secret:DATABASE_URL]",
    ]


async def test_plain_settings_pass_and_saysos_own_fields_are_never_masked(daemon, telegram, model):
    own = ["Asia/Kolkata", "reminder", "approved", "write_file", "scripted", "telegram:1001", "main/telegram:1001"]
    lines = [f"A{number}_SECRET={value}" for number, value in enumerate(own)]
    lines += ["TZ=Europe/Berlin", "NODE_ENV=production", "DATABASE_URL=postgresql://db.example.org/shop"]
    (daemon.home / ".env").write_text("\n".join(lines))
    await daemon.start(schedules={"timezone": "Asia/Kolkata"})

    assert "[secret:DATABASE_URL]" in await ask(telegram, "It is at postgresql://db.example.org/shop")
    await ask(telegram, "/schedule remind in 1s Europe/Berlin: deploy to production")
    await telegram.reply("Reminder\n\ndeploy to production")
    await ask(telegram, "/schedule in 1s: say hello")
    await telegram.reply("A scheduled job")
    assert (await ask(telegram, "/schedule")).count("Last run: done") == 2

    model.play(Answer(calls=[("write_file", {"path": "mode", "content": "production"})]), "Written.")
    await telegram.say("Write the mode down.")
    await telegram.click(await telegram.card("+production"), "Always allow")
    await telegram.reply("Written.")
    model.play(Answer(calls=[("write_file", {"path": "mode", "content": "production again"})]), "Granted.")
    assert await ask(telegram, "Once more.") == "Granted."
    assert (daemon.workspace() / "mode").read_text() == "production again"
    masked = "kind IN ('job', 'card', 'grant') AND data || key || scope || tag LIKE '%[secret:%'"
    assert daemon.query(f"SELECT data FROM records WHERE {masked}") == []


def test_saysos_own_names_pass_in_fields_that_hold_other_text_too():
    scrub = Secrets({"LLM": "vendor:model-4", "ADMIN": "123456789", "REPORT": "nightly_report"}).scrub
    chosen, owner = Mark(MODEL_MARK, "vendor:model-4"), Person("telegram:123456789")
    summary = Summary("So far.", 0, None, {MODEL_MARK: chosen.value, yolo_mark(owner.id): True})
    place, when = Session("", "main", owner.id), read("every 2h", "UTC", 0, 0)
    job = Job("1", place, owner, "workflow", "nightly_report", "every 2h", when, None)
    own = (chosen, summary, job, Call("nightly_report"), Turn(owner, deliver=owner.id))
    assert scrub(own) == own
    assert scrub(replace(job, kind="prompt")).text == "[secret:REPORT]"
    assert scrub(Mark("refused", {"error": chosen.value})).value == {"error": "[secret:LLM]"}
    sent = scrub(Turn(owner, handler=HandlerCall({"deliver": owner.id}, owner.id)))
    assert sent.handler == HandlerCall({"deliver": "telegram:[secret:ADMIN]"}, owner.id)


async def test_a_workspaces_secrets_are_masked_for_its_sessions_alone(daemon, telegram, model):
    await daemon.start()
    group, bench = telegram.group(), Workbench(daemon, telegram, model)
    (project := daemon.workspace() / "shop/api").mkdir(parents=True)
    saved_on_windows = b"\xef\xbb\xbfSTRIPE_KEY=sk_test_4eC39HqLyjW\r\nNODE_ENV=production\r\n# caf\xe9\r\n"
    (project / ".env.local").write_bytes(saved_on_windows)
    (daemon.workspace() / ".env").write_text("export DB_PASSWORD='hunter2'\nQUEUE=database\n")
    (daemon.workspace() / ".env.example").write_text("DB_PASSWORD=fill-this-in\n")

    await ask(telegram, "Why does sk_test_4eC39HqLyjW fail?")
    await ask(telegram, "/schedule remind in 1h: replace sk_test_4eC39HqLyjW")
    assert "Why does [secret:STRIPE_KEY] fail?" in await ask(telegram, "/sessions")
    assert "replace [secret:STRIPE_KEY]" in await ask(telegram, "/schedule")

    shown = await bench.shell("cat shop/api/.env.local .env .env.example")
    assert "STRIPE_KEY=[secret:STRIPE_KEY]" in shown and "DB_PASSWORD='[secret:DB_PASSWORD]'" in shown
    assert all(plain in shown for plain in ("=production", "=database", "=fill-this-in"))
    assert "(no matches)" in await bench.call("search_files", pattern="hunter")
    assert "holds a secret" in await bench.call("send_file", path="shop/api/.env.local")
    await bench.call("patch_file", path=".env", old_text="=database", new_text="=redis", approve=True)
    assert "[secret:DB_PASSWORD]" in bench.card.text
    assert (daemon.workspace() / ".env").read_text() == "export DB_PASSWORD='hunter2'\nQUEUE=redis\n"

    # A process that outlives its turn prints a value that was added after it started.
    waiting = "until [ -e late.env ]; do sleep 0.1; done; cat late.env"
    await bench.call("process", action="start", command=waiting, approve=True)
    (daemon.workspace() / "late").write_text("LATE_TOKEN=tok_9fK2xQ7b\n")
    (daemon.workspace() / "late").rename(daemon.workspace() / "late.env")
    assert "LATE_TOKEN=[secret:LATE_TOKEN]" in (await telegram.reply("ended with exit code 0")).text
    await daemon.settled()  # Its wake would otherwise come between the next call's card and its result.

    # A file that the command itself makes, and one that it takes away.
    made = await bench.shell("echo MAIL_TOKEN=$((3 ** 30)) | tee new.env; mv .env gone; cat gone", approve=True)
    assert "MAIL_TOKEN=[secret:MAIL_TOKEN]" in made
    assert "Removed: gone, new.env" in await ask(telegram, "/undo")
    assert "MAIL_TOKEN=[secret:MAIL_TOKEN]" in await bench.shell(f"cat {daemon.home}/kept/*/*/new.env")
    await daemon.settled()
    for text in (json.dumps(model.requests), str(telegram.calls), str(daemon.query("SELECT data FROM journal"))):
        assert not any(secret in text for secret in ("4eC39HqLyjW", "hunter2", "9fK2xQ7b", str(3**30)))

    # Elsewhere, a mask would confirm a guess.
    guess = await ask(telegram, "Is it sk_test_4eC39HqLyjW?", user=telegram.member, place=group, mention=True)
    assert "sk_test_4eC39HqLyjW" in guess
