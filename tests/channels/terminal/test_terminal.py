"""`sayso chat` on a real terminal, which tmux provides and reads."""

import asyncio

from tests.standins.model import Answer, do
from tests.standins.server import until


async def test_chat_streams_asks_and_goes_on_after_leaving(make_daemon, model, terminal, tmp_path):
    daemon, folder = make_daemon(model), tmp_path / "project"
    folder.mkdir()
    model.play(Answer("Half **done** \x1b[2J", hold=(held := asyncio.Event())))
    await terminal.open(daemon, folder, "chat")
    terminal.write("hello there")
    await terminal.shows("Half done \ufffd[2J ▍")
    held.set()
    await until(lambda: "▍" not in terminal.text)

    terminal.write(do("shell", command="touch denied"))
    await terminal.answer("n")
    await terminal.shows("Result: Not run")
    terminal.write(do("shell", command="touch made; echo all made"))
    await terminal.shows("Write instead")
    terminal.press("C-d")
    await terminal.shows("exit code 0")
    assert not list(folder.iterdir())

    await terminal.open(daemon, folder, "chat")
    await terminal.answer("y")
    await terminal.shows("Result: all made")
    assert [path.name for path in folder.iterdir()] == ["made"]
    assert "hello there" in model.seen()
    terminal.press("Up")
    await terminal.shows('> DO shell {"command": "touch made')


async def test_chat_goes_through_a_running_daemon(daemon, model, terminal, tmp_path):
    await daemon.start()
    await until((daemon.home / "daemon.json").exists)
    await terminal.open(daemon, tmp_path, "chat", "--agent", "nobody")
    await terminal.shows("no working agent 'nobody'")
    await terminal.open(daemon, tmp_path, "chat", "--id", "telegram:1001")
    terminal.write(do("write_file", path="note.txt", content="shared"))
    await terminal.answer("y")
    await terminal.shows("Result:")
    assert (daemon.workspace() / "note.txt").read_text() == "shared"
    model.play(Answer("Still going", hold=asyncio.Event()))
    terminal.write("slow")
    await terminal.shows("Still going")
    await daemon.kill()
    await terminal.shows("The daemon has stopped")
    await daemon.start()
    await until(lambda: daemon.query("SELECT 1 FROM outbox"))
    await terminal.open(daemon, tmp_path, "chat", "--id", "telegram:1001")
    await terminal.shows("Echo: slow")


async def test_run_with_no_token_opens_the_chat(make_daemon, model, terminal, tmp_path):
    daemon = make_daemon(model)
    await terminal.open(daemon, tmp_path, "run")
    model.play(Answer("Thinking hard", hold=asyncio.Event()))
    terminal.write("hello")
    await terminal.shows("Thinking hard")
    terminal.press("C-c")
    await terminal.shows("Stopped.")
    terminal.write("/exit")
    await terminal.shows("exit code 0")
    assert "use `sayso ask`" in (await daemon.cli("chat")).err


async def test_an_id_over_the_limit_is_named_as_the_cause(daemon):
    refused = await daemon.cli("chat", "--id", "x" * 1001)
    assert refused.code == 2 and "--id: An instance id takes 1 to 1,000 bytes" in refused.err
