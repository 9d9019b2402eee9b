"""`sayso ask`, in its own process and through the daemon."""

import asyncio
import fcntl
import json
import os
import pty
import signal
import termios

import pytest
from aiohttp import web

from tests.daemon import SAYSO
from tests.standins.model import Answer, do
from tests.standins.server import until


@pytest.fixture(params=["alone", "through the daemon"])
async def home(request, model, make_daemon, connect):
    home = make_daemon(model)
    home.project = home.folder / "my project"
    home.project.mkdir()
    home.http = None if request.param == "alone" else await connect(await home.start())
    return home


async def test_a_script_gets_the_answer_and_an_exit_code(home, model):
    async def ask(*arguments, stdin=""):
        return await home.cli("ask", *arguments, stdin=stdin, cwd=home.project)

    (home.project / "here.txt").write_text("kiwi")
    done = await ask(do("read_file", path="here.txt"), "--json", "--session", "s")
    answer = json.loads(done.out)
    assert (done.code, done.err, answer["iterations"], answer["tool_calls"][0]["status"]) == (0, "", 2, "ok")
    assert "kiwi" in answer["output"]
    piped = await ask("sum", "up", stdin="\ufeffone\r\ntwo\r\n")
    assert (piped.code, piped.out) == (0, "Echo: sum up\n\none\ntwo\n")
    assert "kiwi" not in model.seen()
    capped = await ask(do("list_files"), "--session", "s", "--max-iterations", "1")
    assert (capped.code, "limit of 1 step" in capped.out, "kiwi" in model.seen()) == (4, True, True)
    elsewhere = await ask(do("read_file", path="here.txt"), "--id", "..", "--json")
    assert json.loads(elsewhere.out)["tool_calls"][0]["status"] == "error"

    model.play(web.json_response({"error": {"message": "no such model"}}, status=404))
    failed, unknown, empty = await asyncio.gather(ask("hi"), ask("hi", "--agent", "nobody"), ask())
    assert (failed.code, failed.out, "no such model" in failed.err) == (1, "", True)
    assert (unknown.code, "no agent named 'nobody'" in unknown.err) == (1, True)
    assert (empty.code, "Give some TEXT" in empty.err) == (2, True)

    risky = await ask(do("shell", command="touch x"), stdin="y\n")
    assert (risky.code, risky.out, "touch x" in risky.err) == (3, "", True)
    assert not (home.project / "x").exists()
    states = home.query("SELECT tag FROM records WHERE kind = 'card'")
    assert states == [("waiting" if home.http else "cancelled",)]
    yolo = await ask(do("shell", command="touch y"), "--yolo")
    assert (yolo.code, (home.project / "y").exists()) == ((2, False) if home.http else (0, True))
    if home.http:
        waiting = asyncio.create_task(ask(do("shell", command="touch z; echo made"), "--wait"))
        ((card,),) = await until(lambda: home.query("SELECT key FROM records WHERE kind='card' AND data LIKE '%made%'"))
        await home.http.post(f"/approvals/{card}", json={"decision": "approve"})
        assert ((await waiting).code, (await waiting).out.strip()) == (0, "Result: made")


async def test_a_terminal_is_asked_by_key_and_ctrl_c_stops_the_work(home, model):
    keyboard, terminal = pty.openpty()
    screen = bytearray()
    asyncio.get_running_loop().add_reader(keyboard, lambda: screen.extend(os.read(keyboard, 65536)))
    commands = ("touch refused # \x1b[2K", "touch made", "touch stopped")
    model.play(*(Answer(calls=[("shell", {"command": command})]) for command in commands))
    os.write(keyboard, b"y\n")  # Typed ahead, so it answers nothing.
    process = await asyncio.create_subprocess_exec(
        *(*SAYSO, "ask", "go"),
        env=home.env,
        cwd=home.project,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(2, termios.TIOCSCTTY, 0),
    )
    try:
        for asked, key in enumerate((b"n", b"y", b"\x03"), 1):
            await until(lambda asked=asked: screen.count(b"[y] Approve") == asked, screen.decode)
            os.write(keyboard, key)
        assert await process.wait() == 128 + signal.SIGINT
        assert termios.tcgetattr(terminal)[3] & termios.ECHO
    finally:
        if process.returncode is None:
            process.kill()
        asyncio.get_running_loop().remove_reader(keyboard)
        os.close(keyboard)
        os.close(terminal)
    assert b"\x1b[2K" not in screen
    assert b"Traceback" not in screen
    assert [path.name for path in home.project.iterdir()] == ["made"]
    states = home.query("SELECT tag FROM records WHERE kind = 'card' ORDER BY at")
    assert states == [("denied",), ("approved",), ("cancelled",)]
