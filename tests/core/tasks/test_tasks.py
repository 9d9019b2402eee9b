"""Tasks and /code."""

import asyncio
import re
import time

import pytest

from sayso.core.contracts.inbox import Stop
from sayso.core.contracts.people import LOCAL_OWNER
from sayso.core.contracts.store import Ingest
from sayso.core.contracts.tools import ToolError
from sayso.core.store.sqlite import open_sqlite
from sayso.core.tasks import subagents
from tests.standins.model import Answer, do, obedient, text_of
from tests.standins.server import until


def is_child(request):
    return "doing a task for another agent" in text_of(request["messages"][0])


def tools(request):
    return [tool["function"]["name"] for tool in request["tools"]]


async def test_tasks_run_at_once_ask_in_the_parents_chat_and_outlive_a_kill(daemon, telegram, model):
    await daemon.start()
    await telegram.say("my own words")
    await telegram.reply("Echo: my own words")
    prompts = [do("shell", command=f"echo {name} >> log; echo did-{name}") for name in ("a", "b")]
    await telegram.say("\n".join(do("task", prompt=prompt) for prompt in prompts))
    cards = [await telegram.card(f"echo did-{name}") for name in ("a", "b")]
    assert all("Asked by Owner (telegram:1001), through the task “DO shell" in card.text for card in cards)
    assert not [r for r in model.requests if is_child(r) and "my own words" in str(r)]
    await telegram.say("/tasks")
    assert (await telegram.reply("waiting for approval")).text.count("waiting for approval, after 1 of") == 2

    await daemon.settled()
    await daemon.restart()
    for card in reversed(cards):
        await telegram.click(card, "Approve")
    assert re.search("did-a.*did-b", (await telegram.reply("Result: Result:")).text, re.S)
    assert sorted((daemon.workspace() / "log").read_text().split()) == ["a", "b"]
    assert not [text for text in telegram.texts() if text.startswith("Result: did")]
    await telegram.say("/tasks")
    assert (await telegram.reply(": done")).text.count(": done") == 2
    await telegram.say("/usage")
    await telegram.reply("Of that, tasks and reviews: 4 model calls")

    # The chat goes on, and a late result opens a turn of its own.
    await telegram.say(do("task", prompt=do("shell", command="touch late; echo did-late")))
    card = await telegram.card("touch late")
    await telegram.say("meanwhile")
    assert "Still running" in (await telegram.reply("Echo: meanwhile")).text
    await telegram.click(card, "Approve")
    assert "did-late" in (await telegram.reply("Result of task")).text


async def test_stop_ends_tasks_at_every_depth_and_one_can_be_stopped_alone(daemon, telegram, model):
    def states():
        return sorted(tag for (tag,) in daemon.query("SELECT tag FROM records WHERE kind = 'task'"))

    model.script = lambda r: Answer("Hm", hold=asyncio.Event()) if model.seen().endswith("\nponder") else obedient(r)
    await daemon.start()
    nested = do("task", prompt=do("task", prompt=do("shell", command="touch never")))
    await telegram.say(f"{nested}\n{do('task', prompt='ponder')}")
    card = await telegram.card("touch never")
    await until(lambda: states() == ["running"] * 3)
    await telegram.say("/stop")
    await until(lambda: "Cancelled" in card.text and states() == ["stopped"] * 3)
    await daemon.settled()
    assert not [text for text in telegram.texts() if "Result" in text or "Echo" in text]

    group = {"place": telegram.group(), "mention": True}
    await telegram.say(do("task", prompt="ponder"), **group)
    await until(lambda: "running" in states())
    await telegram.say("/tasks", **group)
    listed = await telegram.reply("ponder: ", telegram.group())
    [button] = listed.buttons
    await telegram.click(listed, button, user=telegram.member)
    await telegram.reply("Only an owner can stop", telegram.group())
    await telegram.say("meanwhile", **group)
    await telegram.reply("Echo: meanwhile", telegram.group())
    await telegram.say("/forget history", **group)  # It would take the task out of reach of /stop.
    await telegram.reply("except 1 with work under way", telegram.group())
    await telegram.click(listed, button)
    await telegram.reply("Owner (telegram:1001) stopped the task “ponder”", telegram.group())


async def test_a_task_that_stops_first_does_not_restart_a_parent_that_is_stopping_too(daemon, telegram, model):
    await daemon.start()
    await telegram.say(do("task", prompt=do("shell", command="touch never")))
    card = await telegram.card("touch never")
    await daemon.settled()
    await daemon.kill()
    [(task, parent)] = daemon.query("SELECT key, scope FROM records WHERE kind = 'task'")
    store = await open_sqlite(daemon.home / "sayso.db")
    # A restore stops both at once, and either may go first. Here the parent's stop is put off, so the task does.
    await store.commit([Ingest(task, Stop(LOCAL_OWNER)), Ingest(parent, Stop(LOCAL_OWNER), time.time() + 3600)])
    await store.close()
    asked = len(model.requests)
    await daemon.start()
    await until(lambda: "Cancelled" in card.text)
    parent_ended = f"SELECT 1 FROM journal WHERE session = '{parent}' AND data ->> 'kind' = 'ended'"
    await daemon.settled()
    daemon.move_clock(3700)
    await daemon.restart()
    await until(lambda: daemon.query(parent_ended))
    await daemon.settled()
    assert len(model.requests) == asked


async def test_a_task_has_no_more_than_its_parent_and_their_number_is_limited(daemon, telegram, model):
    async def result(*lines):
        before = sum("Result:" in text for text in telegram.texts())
        await telegram.say("\n".join(lines))
        return (await telegram.reply("Result:", count=before + 1)).text

    folder = daemon.folder / "agent" / ".agents" / "agents"
    folder.mkdir(parents=True)
    (folder / "scout.md").write_text("---\ndescription: Finds things\ntools: list_files, task, absent\n---\nYou scout.")
    (folder / "broken.md").write_text("---\ntools: [\n---\n")
    limits = {"max_running": 2, "max_per_turn": 3}
    await daemon.start(agents={"main": {"dir": str(daemon.folder / "agent")}}, tasks=limits, review={"enabled": False})

    write = do("write_file", path="x", content="x")
    assert "no tool named 'write_file'" in await result(do("task", agent="scout", role="Be quick.", prompt=write))
    child = next(filter(is_child, model.requests))
    assert sorted(tools(child)) == ["list_files", "task"]
    assert "You scout.\n\nBe quick." in text_of(child["messages"][0])
    assert "- scout: Finds things" in model.seen()
    assert "broken.md" in daemon.log
    assert "The subagents are: broken, scout" in await result(do("task", agent="spy", prompt="hi"))
    assert "no tool named" in await result(do("task", agent="scout", prompt=do("task", prompt=write)))
    wider = do("task", prompt=write, tools=["write_file"])
    assert "only your own tools" in await result(do("task", agent="scout", prompt=wider))
    assert "no tool named" not in await result(do("task", prompt=do("list_files"), tools=[], role="", agent=""))
    assert "limit of 1 step" in await result(do("task", prompt=do("list_files"), max_iterations=1))
    assert "nest only 2 deep" in await result(do("task", prompt=do("task", prompt=do("task", prompt="hi"))))

    model.script = lambda r: "Done." if is_child(r) else Answer(calls=[("task", {"prompt": f"{len(model.requests)}"})])
    await telegram.say("delegate for ever")
    await until(lambda: "has started 3 tasks" in str(model.requests[-1]))
    await telegram.say("/stop")
    await daemon.settled()
    model.script = obedient
    await telegram.say("\n".join(do("task", prompt=do("shell", command=f"touch {n}")) for n in range(3)))
    await until(lambda: daemon.query("SELECT 1 FROM journal WHERE data LIKE '%2 tasks are running%'"))


async def test_code_has_more_steps_and_reports_from_the_journal(daemon, telegram, model):
    (daemon.workspace() / "old").touch()
    await daemon.start(agents={"main": {"max_iterations": 2}})
    model.play(
        Answer(calls=[("write_file", {"path": "./app.py", "content": "print(1)\n"})]),
        Answer(calls=[("patch_file", {"path": "absent.py", "old_text": "a", "new_text": "b"})]),
        Answer(calls=[("shell", {"command": "rm app.py"})]),
        Answer(calls=[("task", {"prompt": do("shell", command="mkdir out; mv old out; exit 3")})]),
        Answer(calls=[("shell", {"command": "mkdir out; mv old out; exit 3"})]),
        "One moment.",
        "It failed.",
        "I changed fantasy.py and every test passes.",
    )
    await telegram.say("/code add an app")
    await telegram.click(await telegram.card("app.py"), "Approve")
    await telegram.click(await telegram.card("rm app.py"), "Deny")
    card = await telegram.card("exit 3")
    await telegram.say("meanwhile")
    await telegram.reply("One moment.")
    await telegram.click(card, "Approve")
    report = (await telegram.reply("From the journal")).text
    assert "fantasy.py" in telegram.texts()[-2]
    assert re.sub(r"[•\s]+", " ", report) == (
        "📋 From the journal Files changed old (deleted) out/old (new) app.py (new) "
        "Commands run mkdir out; mv old out; exit 3 (failed) Not run shell rm app.py (denied)"
    )
    assert "This is a coding task" in model.seen()

    await telegram.say("thanks")
    await telegram.reply("Echo: thanks")
    assert "This is a coding task" not in model.seen()

    await telegram.say(f"/code more\n{do('write_file', path='b.py', content='b')}\n{do('shell', command='rm b.py')}")
    await telegram.click(await telegram.card("b/b.py"), "Approve")
    await telegram.card("rm b.py")
    await telegram.say("wait")
    await telegram.reply("Echo: wait")
    await telegram.say("/stop")
    assert "b.py (new)" in (await telegram.reply("From the journal", count=2)).text


@pytest.mark.parametrize(
    "content",
    [
        b"---\ndescription: Finds\ntools: [read_file, shell, process]\nmax_iterations: 5\n---\nLook.\nTell.",
        b"\xef\xbb\xbf---\r\ndescription: Finds\r\ntools: read_file, shell, process\r\nmax_iterations: '5'\r\n"
        b"color: red\r\n--- \r\n\r\nLook.\r\nTell.\r\n",
        b"---\ndescription: Finds\ntools: Read, Bash(git log:*)\nmodel: any\nmax_iterations: 5\n---\nLook.\nTell.",
        b"---\ndescription: Finds\ntools:\n  - read\n  - bash\nmax_iterations: 5\n---\nLook.\nTell.",
    ],
)
def test_a_subagent_reads_the_same_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "scout.md").write_bytes(content)
    assert subagents.read(path) == subagents.Subagent("Look.\nTell.", "Finds", ("read_file", "shell", "process"), 5)


@pytest.mark.parametrize(
    ("content", "problem"),
    [(b"---\ntools: shell\nLook.", "---"), (b"---\nmax_iterations: 0\n---\n", "max_iterations"), (b"\0\1\2", "binary")],
)
def test_a_broken_subagent_is_named_with_its_cause(tmp_path, content, problem):
    (path := tmp_path / "scout.md").write_bytes(content)
    with pytest.raises(ToolError, match=f"scout.md.*{problem}"):
        subagents.read(path)
