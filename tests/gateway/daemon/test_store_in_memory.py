"""`[store] url = "memory:"`, in the real daemon and its commands."""

import asyncio
import signal

from tests.chatting import ask
from tests.standins.model import do
from tests.standins.server import until

IN_MEMORY = {"url": "memory:"}
WARNING = "are lost when Sayso stops"


async def reload(daemon, **tables):
    starts = daemon.log.count("Sayso is running")
    daemon.configure(**tables)
    daemon.process.send_signal(signal.SIGHUP)
    await until(lambda: daemon.log.count("Sayso is running") > starts)


async def test_it_outlasts_any_reload_and_no_restart(daemon, telegram, model):
    await daemon.start(store=IN_MEMORY)
    assert WARNING in daemon.log
    await ask(telegram, "I like quince")
    await telegram.say(do("write_file", path="jam.txt", content="boil it"))
    card = await telegram.card("jam.txt")

    await reload(daemon, logs={"level": "debug"})
    await reload(daemon, runtime={"url": "missing://"})
    await daemon.logged("can't start with the new one")
    daemon.configure(runtime=None, store=None)
    daemon.process.send_signal(signal.SIGHUP)
    await daemon.logged("another store would lose all that is in memory")

    await telegram.click(card, "Approve")
    await telegram.reply("Wrote jam.txt")
    assert "I like quince" in str(model.requests[-1]["messages"])

    await daemon.kill(signal.SIGTERM)
    assert daemon.process.returncode == 0
    await daemon.start(store=IN_MEMORY)
    await ask(telegram, "Anything?")
    assert "quince" not in str(model.requests[-1]["messages"])
    assert not list(daemon.home.glob("sayso.db*"))


async def test_no_command_acts_silently_on_an_empty_store_or_an_old_database(daemon, telegram):
    assert (await daemon.cli("people", "add", "telegram:77")).code == 0
    old = (daemon.home / "sayso.db").read_bytes()
    daemon.configure(store=IN_MEMORY)
    needing_the_data = [
        "sessions list",
        "sessions prune",
        "people list",
        "people erase telegram:77 --yes",
        "audit",
        "reindex",
        "repair --yes",
        "migrate --to postgresql://example.org/sayso",
        "schedule list",
    ]
    finished = await asyncio.gather(*(daemon.cli(*line.split()) for line in needing_the_data))
    for line, refused in zip(needing_the_data, finished, strict=True):
        assert (refused.code, refused.out) == (1, ""), line
        assert "store is in memory" in refused.err, line

    asked = await daemon.cli("ask", "hello")
    assert asked.out == "Echo: hello\n" and WARNING in asked.err
    checked = await daemon.cli("policy", "check", "ls")
    assert checked.out and "leaves out the grants" in checked.err
    doctor = (await daemon.cli("doctor")).out
    assert "The store is in memory" in doctor and "sayso.db is from before" in doctor
    backup = (await daemon.cli("backup", "files.tar.gz")).out
    assert "Not in it: the store, which is in memory" in backup and "an old one" in backup

    await daemon.start()
    assert (await daemon.cli("schedule", "list")).code == 0
    assert "Stop it first" in (await daemon.cli("restore", "files.tar.gz", "--yes")).err
    await daemon.kill()
    assert (daemon.home / "sayso.db").read_bytes() == old
    assert "It holds only files" in (await daemon.cli("restore", "files.tar.gz", "--yes")).out


async def test_it_refuses_an_index_that_would_outlive_it(daemon):
    daemon.configure(store=IN_MEMORY, recall={"index": "shelf://"})
    refused = await daemon.cli("run")
    assert refused.code == 78 and "recall.index would outlive a store in memory" in refused.err
