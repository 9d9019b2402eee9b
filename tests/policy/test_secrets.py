"""Known secret values reach no log, chat, preview, journal or model request."""

import asyncio
import json
import logging
from urllib.parse import quote

from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from core.markup import escape
from core.secrets import Secrets
from gateway.logs import start_logging
from tests.standins.model import KEY, Answer, do
from tests.standins.server import until
from tests.standins.telegram import TOKEN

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
    for form in (SECRET, escape(SECRET), quote(SECRET, safe=""), json.dumps(SECRET)[1:-1], twice):
        assert secrets.text(f"<{form}>") == "<[secret:VAULT]>"
    assert secrets.text(f"{SECRET}-and-more abc") == "[secret:LONGER] abc"


@given(st.lists(st.sampled_from([SECRET, SECRET[:5], "Z", " text "]), max_size=6), st.integers(1, 40))
def test_a_stream_gives_the_same_text_however_it_is_cut(pieces, size):
    secrets, text = Secrets({"VAULT": SECRET}), "".join(pieces) + "."
    feed = secrets.stream()
    assert "".join(feed(text[i : i + size]) for i in range(0, len(text), size)) == secrets.text(text)
