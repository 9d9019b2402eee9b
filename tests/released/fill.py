"""Has a released commit fill a home, and keeps the result: `python -m tests.released.fill COMMIT`.

Run it once for each release that changes a stored format. What it wrote for an earlier release is never made again.
"""

import asyncio
import contextlib
import gzip
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from deploy.cluster import servers
from sayso.core.store.file_lock import locked
from tests.chatting import ask
from tests.daemon import ROOT, Daemon
from tests.standins.model import Model, do
from tests.standins.platform import Place
from tests.standins.telegram import Telegram
from tests.standins.web import Web

AGENT = """\
from sayso import Agent, Cron, Sleep, Workflow

def rest(ctx):
    return Sleep(ctx.input)

def report(ctx):
    return f"Woke after {ctx.input}."

agent = Agent(
    workflows=[Workflow("nap", [rest, report])],
    triggers=[Cron("every 6h", "Sweep the floor", name="sweep", zone="UTC", deliver="telegram:1001")],
)
"""
GROUP, BERLIN = "-100500", Place("-100600")
"""Each subject has a topic of its own in the group. The job in the zone that `.env` names has a chat to itself."""
SHELL, EDIT, TASK, UNDO, JOBS, GRANT = (Place(GROUP, str(topic)) for topic in range(11, 17))


@contextlib.contextmanager
def folder_for(commit):
    """An empty folder that is the same on every machine, since cards and undo's files name paths in the home."""
    folder = Path("/tmp", f"sayso-release-{commit}")
    with locked(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(0o700)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)


async def tell_the_story(daemon, telegram, web, model):
    async def approve(text, place, label="Approve", user=None):
        await telegram.say(text, place=place, user=user, mention=True)
        await telegram.click(await telegram.card(place=place), label)
        await telegram.reply("Result", place)
        await daemon.settled()

    async def leave_waiting(text, place):
        await telegram.say(text, place=place, user=telegram.member, mention=True)
        await telegram.card(place=place)

    for number in range(4):
        await ask(telegram, f"The heron nests on pier {number}. " + "It likes the quiet. " * 150)
    model.play("They spoke of a heron.")
    await ask(telegram, "/compress")
    await ask(telegram, "My locker is number 4471.")
    await ask(telegram, do("memory", action="add", target="memory", content="The boiler is serviced in May."))
    await ask(telegram, do("memory", action="add", target="user", content="Takes tea without milk."))

    await approve(do("shell", command="mkdir first"), telegram.dm(), "Always allow")
    await approve(do("shell", command="touch first"), GRANT, "Allow for session", telegram.member)

    workspace = daemon.workspace(f"telegram:{GROUP}")
    (workspace / "draft.md").write_text("the first draft\n")
    (workspace / "old.txt").write_text("worth keeping\n")
    await approve(do("shell", command="echo spoilt > draft.md; mv old.txt new.txt"), UNDO)

    await leave_waiting(do("shell", command="echo once >> ran.txt; echo the command ran"), SHELL)
    await leave_waiting(do("write_file", path="minutes.md", content="Agreed.\n"), EDIT)
    await leave_waiting(do("task", prompt=do("shell", command="touch by-task; echo the task ran")), TASK)

    for command in (
        "/schedule every 45m America/New_York: Water the ferns",
        "/schedule remind in 30m America/New_York: Fetch the parcel",
        "/workflow nap 30m",
        "/workflow nap 3d",
    ):
        await ask(telegram, command, place=JOBS, mention=True)
    [(declared,)] = daemon.query("SELECT key FROM records WHERE kind = 'job' AND tag = 'declared'")
    await ask(telegram, f"/schedule pause {declared}")
    await ask(telegram, "/schedule every 40m: Air the rooms", place=BERLIN, mention=True)

    await web.say("Here is the recipe.", files={"recipe.txt": ("text/plain", b"two eggs\n")})
    await web.reply("Here is the recipe.")
    await web.say("Another conversation, about kites.", place=web.group())
    await web.reply("about kites", web.group())
    await daemon.settled()
    return declared


async def dump_for_postgres(daemon, folder):
    """The same data as the release keeps it in PostgreSQL."""
    server = await servers.Postgres(folder).start()
    try:
        daemon.env["PGPASSWORD"] = server.password
        moved = await daemon.cli("migrate", "--to", server.url())
        assert moved.code == 0, moved.err
        command = [servers.find_postgres() / "pg_dump", "--no-owner", "--inserts", server.url()]
        return subprocess.run(command, env=daemon.env, check=True, capture_output=True).stdout
    finally:
        server.stop()


async def fill(commit, folder):
    kept, source = Path(__file__).with_name(commit), folder / "source"
    kept.mkdir()
    source.mkdir()
    code = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
    subprocess.run(["tar", "-xC", source], input=code, check=True)
    async with Model() as model, Telegram() as telegram, Web() as web:
        daemon = web.daemon = Daemon(folder / "daemon0", model, telegram, web)
        daemon.env["PYTHONPATH"] = str(source / "src")
        (daemon.home / "agent").mkdir()
        (daemon.home / "agent/agent.py").write_text(AGENT)
        (daemon.home / ".env").write_text("TZ=Europe/Berlin\n")
        await daemon.start(agents={"main": {"dir": "agent"}}, schedules={"timezone": "Europe/Berlin"})
        try:
            declared = await tell_the_story(daemon, telegram, web, model)
            backed_up = await daemon.cli("backup", str(kept / "backup.tar.gz"), "--with-secrets")
            assert backed_up.code == 0, backed_up.err
        finally:
            await daemon.kill()
        with tarfile.open(kept / "home.tar.gz", "w:gz") as archive:
            archive.add(daemon.home, ".")
        cards = [message for message in telegram.sent if message.buttons and message.is_card]
        facts = {
            "time": time.time(),
            "declared_job": declared,
            "next_telegram_id": telegram.push()["update_id"],
            "cards": [{"id": c.id, "place": [c.place.chat, c.place.thread], "buttons": c.buttons} for c in cards],
        }
    (kept / "facts.json").write_text(json.dumps(facts, indent=2) + "\n")
    with tempfile.TemporaryDirectory() as cluster:
        (kept / "postgres.sql.gz").write_bytes(gzip.compress(await dump_for_postgres(daemon, Path(cluster))))


if __name__ == "__main__":
    with folder_for(sys.argv[1]) as scratch:
        asyncio.run(fill(sys.argv[1], scratch))
