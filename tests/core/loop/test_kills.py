"""A real `kill -9` at every step of a turn, each followed by a restart."""

import asyncio
import itertools

import pytest

from tests.standins.model import Answer, do
from tests.standins.server import until

# Loaded into the real daemon. While the fuse file exists, each commit burns one byte of it, and the last byte
# sends SIGKILL: before that commit, when its step's effects are already out, or just after it.
# A fuse that reads "started" is lit only by the commit which says that a tool has started, and then has one byte.
FUSE = """
import os, pathlib, signal, sqlite3

fuse, connect = pathlib.Path(os.environ["FUSE"]), sqlite3.connect

def burn(moment):
    if moment == os.environ["MOMENT"] and fuse.exists() and fuse.read_text() != "started":
        if left := fuse.read_text()[1:]:
            fuse.write_text(left)
        else:
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)

def light(connection):
    if fuse.exists() and fuse.read_text() == "started":
        newest = "SELECT json_extract(data, '$.kind') FROM journal ORDER BY rowid DESC LIMIT 1"
        if connection.execute(newest).fetchall() == [("started",)]:
            fuse.write_text("x")

def fused(*args, factory=sqlite3.Connection, **options):
    class Fused(factory):
        def execute(self, sql, *values):
            if sql != "COMMIT":
                return super().execute(sql, *values)
            burn("before")
            cursor = super().execute(sql)
            light(self)
            burn("after")
            return cursor
    return connect(*args, factory=Fused, **options)

sqlite3.connect = fused
"""


@pytest.mark.timeout(900)
@pytest.mark.parametrize("moment", ["before", "after"])
async def test_a_kill_at_each_commit_of_a_turn_loses_and_repeats_nothing(daemon, telegram, tmp_path, moment, stride):
    daemon.run_first(FUSE)
    fuse = tmp_path / "fuse"
    daemon.env |= {"FUSE": str(fuse), "MOMENT": moment}
    await daemon.start()

    async def surviving(condition):
        """Wait for the condition, restarting the daemon whenever the fuse has killed it."""
        while True:
            await until(lambda: daemon.process.returncode is not None or condition())
            if daemon.process.returncode is None:
                return condition()
            await daemon.start()

    def sent(text):
        return [message for message in telegram.sent if text in message.text]

    async def turn(name, fuse_text):
        """Whether the chat was told that the command's outcome is unknown."""
        log = daemon.workspace() / name
        telegram.sent.clear()
        fuse.write_text(fuse_text)
        await telegram.say(do("shell", command=f"echo ran >> {log.name}; echo finished"))
        card, *_ = await surviving(lambda: sent("Approval needed"))
        assert not log.exists()
        telegram.press(card, card.buttons["Approve"])
        await surviving(lambda: sent("Result:") and daemon.idle)

        (answer,) = {message.text for message in sent("Result:")}
        runs = log.read_text().count("ran") if log.exists() else 0
        told = sent("outcome is unknown, and I did not run it again")
        if "finished" in answer:
            assert (runs, told) == (1, [])
        else:
            assert runs <= 1 and told and "outcome is unknown" in answer
        assert len(telegram.sent) <= 3 + bool(told)  # Telegram may get the one send that was cut off twice.
        assert "Approved by" in card.text and not card.buttons
        return bool(told)

    # The number of commits varies from turn to turn, so the sweep below may step over this moment.
    assert await turn("aimed", "started")
    for step in itertools.count(1, stride):
        await turn(f"log{step}", "x" * step)
        if fuse.exists():
            break
    assert step > 10


async def test_a_kill_in_mid_stream_asks_the_model_again(daemon, telegram, model):
    model.play(Answer("Half an ans", hold=asyncio.Event()))
    await daemon.start()
    await telegram.say("first")
    await until(lambda: telegram.drafts)
    await daemon.restart()
    await telegram.reply("Echo: first")
    assert telegram.texts() == ["Echo: first"]


async def test_a_turn_that_keeps_killing_the_daemon_is_given_up(daemon, telegram, model):
    model.script = lambda _: Answer("never ends", hold=asyncio.Event())
    await daemon.start()
    await telegram.say("poison")
    for attempt in range(1, 7):
        await until(lambda attempt=attempt: len(model.requests) == attempt)
        await daemon.restart()
    await telegram.reply("kept stopping during this turn")
    model.play()
    await telegram.say("next")
    await telegram.reply("Echo: next")
