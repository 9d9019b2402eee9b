"""Today's daemon carries on with a home that a release filled. `fill.py` tells what is in it."""

import gzip
import json
import re
import signal
import tarfile
import time
from pathlib import Path

import pytest

from tests.chatting import ask, system
from tests.drafting import overlay_works
from tests.released.fill import BERLIN, EDIT, GRANT, GROUP, JOBS, SHELL, TASK, UNDO, folder_for
from tests.standins.model import Answer, do
from tests.standins.platform import Message, Place
from tests.standins.web import Web

RELEASES = sorted(found.parent for found in Path(__file__).parent.glob("*/facts.json"))
HOUR = 3600


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def facts(release):
    return json.loads((release / "facts.json").read_text())


@pytest.fixture
def tmp_path(release, needs):
    """Puts the home where the release had it, so that it opens byte for byte as it was left."""
    needs(overlay_works(), "bubblewrap, for which the waiting cards were drawn, and an overlay")
    with folder_for(release.name) as folder:
        yield folder


@pytest.fixture
async def web():
    async with Web() as server:
        yield server


@pytest.fixture
def daemon(make_daemon, model, telegram, web, facts):
    """It believes that an hour has passed since the release stopped. Telegram still shows the waiting cards."""
    made = web.daemon = make_daemon(model, telegram, web)
    made.configure(agents={"main": {"dir": "agent"}}, schedules={"timezone": "Europe/Berlin"})
    made.configure(approvals={"mode": None})  # The release set no mode, so the upgrade brings today's default.
    made.move_clock(facts["time"] + HOUR - time.time())
    telegram.count_from(facts["next_telegram_id"])
    telegram.sent += [Message(c["id"], Place(*c["place"]), "🔐", c["buttons"]) for c in facts["cards"]]
    return made


@pytest.fixture
def unpacked(release, daemon):
    with tarfile.open(release / "home.tar.gz") as archive:
        archive.extractall(daemon.home, filter="tar")
    daemon.configure()  # The local servers have other ports by now.


@pytest.fixture
async def on_postgres(unpacked, release, daemon, postgres, database):
    import asyncpg

    for file in daemon.home.glob("sayso.db*"):
        file.unlink()
    dump = gzip.decompress((release / "postgres.sql.gz").read_bytes()).decode()
    connection = await asyncpg.connect(database, password=postgres.password)
    await connection.execute(re.sub(r"(?m)^\\(un)?restrict .*", "", dump))  # Those lines are for psql.
    await connection.close()
    daemon.env["PGPASSWORD"] = postgres.password
    daemon.configure(store={"url": database})


async def test_a_released_home_carries_on_in_sqlite(unpacked, daemon, telegram, web, model, facts):
    await carry_on(daemon, telegram, web, model, facts)


async def test_a_released_home_carries_on_in_postgres(on_postgres, daemon, telegram, web, model, facts):
    await carry_on(daemon, telegram, web, model, facts)


async def test_a_released_backup_is_restored(release, daemon, telegram, web, model):
    restored = await daemon.cli("restore", str(release / "backup.tar.gz"), "--yes")
    assert restored.code == 0, restored.err
    (daemon.home / ".env").unlink()  # As someone might have, whose job it broke.
    daemon.configure()
    await daemon.start()
    await remembers(telegram, web, model)
    assert daemon.query("SELECT key FROM records WHERE kind = 'job' AND data LIKE '%[secret:%'") == []
    assert "Water the ferns" in await ask(telegram, "/schedule", place=JOBS, mention=True)


async def is_searchable(daemon):
    """Nobody has written since the upgrade, so the member's name can have come only from a journal."""
    await daemon.logged("indexed for the console's search")
    if (daemon.home / "sayso.db").exists():
        assert ("telegram:1002", '"Member"') in daemon.query("SELECT key, data FROM records WHERE kind = 'name'")
    for filters, words in ((["--search", "heron pier"], "Owner"), (["--person", "Member"], "Member")):
        rows = json.loads((await daemon.cli("sessions", "list", "--json", *filters)).out)
        assert rows and all(row["title"] for row in rows) and words in {row["name"] for row in rows}, filters


async def carry_on(daemon, telegram, web, model, facts):
    await daemon.start()
    await is_searchable(daemon)
    workspace = daemon.workspace(f"telegram:{GROUP}")

    # What fell due during the hour runs once, and the rest goes on waiting.
    for text in ("Fetch the parcel", "Water the ferns", "Woke after 30m."):
        await telegram.reply(text, JOBS)
    assert (await ask(telegram, "/workflow", place=JOBS, mention=True)).count("nap: at rest (sleep)") == 1
    assert "America/New_York. Last run: done, late" in await ask(telegram, "/schedule", place=JOBS, mention=True)
    assert re.search(f"{facts['declared_job']} sweep: .*, paused", await ask(telegram, "/schedule"))

    # The release stored this job's zone as [secret:TZ].
    await telegram.reply("Air the rooms", BERLIN)
    assert "Europe/Berlin. Last run: done" in await ask(telegram, "/schedule", place=BERLIN, mention=True)

    await remembers(telegram, web, model)

    await ask(telegram, "/undo", place=UNDO, mention=True)
    files = {path.name: path.read_text() for path in workspace.glob("*.*") if not path.name.startswith(".")}
    assert files == {"draft.md": "the first draft\n", "old.txt": "worth keeping\n"}

    # Each card was for the real folder, so one tap changes that, although there are drafts now.
    await daemon.logged("Drafts: on for main")
    for place, outcome in ((SHELL, "the command ran"), (EDIT, "minutes.md"), (TASK, "the task ran")):
        await telegram.click(await telegram.card(place=place), "Approve")
        await telegram.reply(outcome, place)
    assert (workspace / "ran.txt").read_text() == "once\n" and (workspace / "minutes.md").read_text() == "Agreed.\n"
    assert (workspace / "by-task").exists()

    # Both kinds of grant still spare a card, in the mode in which they were given.
    await daemon.kill(signal.SIGTERM)
    await daemon.start(approvals={"mode": "ask"})
    await ask(telegram, do("shell", command="mkdir second"))
    await ask(telegram, do("shell", command="touch second"), place=GRANT, user=telegram.member, mention=True)
    assert (daemon.workspace() / "second").is_dir() and (workspace / "second").is_file()

    audit = await daemon.cli("audit", "--json", "--approver", "telegram:1001")
    assert "mv old.txt new.txt" in audit.out and "touch by-task" in audit.out


async def remembers(telegram, web, model):
    await ask(telegram, "Where were we?")
    assert "They spoke of a heron." in model.seen() and "number 4471" in model.seen()
    assert "pier 0" not in model.seen()
    model.play(Answer(calls=[("session_search", {"query": "heron nests pier 0"})]), "Found it.")
    await ask(telegram, "Look it up.")
    assert "The heron nests on pier 0" in model.seen()
    await ask(telegram, "/new")
    await ask(telegram, "Who am I?")
    assert "serviced in May" in system(model.requests[-1]) and "tea without milk" in system(model.requests[-1])

    for place, earlier in ((web.dm(), "Here is the recipe."), (web.group(), "about kites")):
        await web.say("Go on from there.", place=place)
        await web.reply(earlier, place)
        await web.reply("Echo: Go on from there.", place)
        assert earlier in model.seen()
