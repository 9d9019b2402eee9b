"""A program's request is waiting until its draft is decided."""

import asyncio
import json

import pytest
from httpx_sse import aconnect_sse

from tests.core.drafts.programs import ASYNC, Program, last_call, run
from tests.drafting import fill
from tests.standins.model import Answer, do
from tests.standins.server import until


async def test_a_program_that_decides_cards_finds_its_files(drafting, model, connect):
    daemon = await drafting.daemon.start()
    http = await connect(daemon)
    program = Program(http, daemon)

    model.play(run("echo one > a.txt"), "Wrote a.")
    plain = await http.post("/agents/main/one", json={"message": "Write a."})
    waiting = plain.json()
    assert (plain.status_code, waiting["status"], waiting["output"]) == (202, "waiting", "Wrote a.")
    assert "+one" in waiting["approvals"][0]["preview"]
    assert not (drafting.workspace / "a.txt").exists()
    done = await program.decide(waiting)
    assert (done["status"], done["output"], done["iterations"]) == ("done", "Wrote a.", 2)
    assert [(call["name"], call["status"]) for call in done["tool_calls"]] == [("shell", "ok"), ("apply_draft", "ok")]
    assert drafting.read("a.txt") == "one\n"

    model.play(run("echo two > b.txt"), "Wrote b.")
    text = ""
    async with aconnect_sse(http, "POST", "/agents/main/one", json={"message": "Write b."}) as stream:
        async for event in stream.aiter_sse():
            text += event.json()["text"] if event.event == "text" else ""
            for card in event.json().get("approvals", ()):
                await http.post(f"/approvals/{card['id']}", json={"decision": "deny", "reason": "Not b"})
    denied = event.json()
    assert (text, denied["status"], last_call(denied)) == ("Wrote b.", "done", ("apply_draft", "denied"))
    assert "Not b" in denied["tool_calls"][-1]["result"]
    assert "Applied 1 file" in model.seen()

    reading = await program.ask("", message=do("shell", command="ls"))
    assert (reading["status"], reading["tool_calls"][-1]["result"]) == ("done", "a.txt")
    assert "The draft is dropped" in model.seen()

    granted = await program.decide(await program.ask("", message=do("shell", command="touch c")), "session")
    unasked = await program.ask("", message=do("shell", command="touch d"))
    assert [last_call(request) for request in (granted, unasked)] == [("apply_draft", "ok")] * 2
    assert (drafting.workspace / "d").exists()


async def test_later_requests_share_the_waiting_draft(drafting, model, connect):
    daemon = await drafting.daemon.start()
    program = Program(await connect(daemon), daemon)
    write = do("write_file", path="a.txt", content="one")
    first = await program.ask("s", message=write)
    assert (await program.ask("s", message="What did you change?"))["status"] == "done"
    repeated = await program.ask("s", message=write)
    assert repeated["status"] == "waiting"
    later = [await program.ask("s", message=do("shell", command=f"touch {name}")) for name in "bcde"]
    assert [card["id"] for card in (await program.look(first))["approvals"]] == [later[-1]["approvals"][0]["id"]]
    assert "no longer counts" not in model.seen()

    await daemon.restart()
    program = Program(await connect(daemon), daemon)
    await program.decide(later[-1])
    for request in (first, repeated, *later):
        assert last_call(await program.look(request)) == ("apply_draft", "ok")
    assert sorted(path.name for path in drafting.workspace.iterdir()) == ["a.txt", "b", "c", "d", "e"]

    made = await program.ask("s", message=do("shell", command="touch f"))
    taken_back = await program.ask("s", message=do("shell", command="rm f"))
    assert (taken_back["status"], last_call(await program.look(made))) == ("done", ("apply_draft", "cancelled"))
    assert not drafting.cards()


async def test_a_request_ends_when_its_card_is_stopped_discarded_or_expires(drafting, telegram, model, connect):
    daemon = await drafting.daemon.start()
    http = await connect(daemon)
    program = Program(http, daemon)
    waiting = await program.ask("s", message=do("shell", command="touch a"))
    stopped = (await http.post(f"{waiting['url']}/stop")).json()
    assert (stopped["status"], last_call(stopped)) == ("stopped", ("apply_draft", "cancelled"))
    again = await program.ask("s", message="Ask me again.")
    assert again["status"] == "waiting"
    assert "it still has its changes" in model.seen()

    asked = len(model.requests)
    model.play(run("touch cut"), Answer("Never ends", hold=asyncio.Event()))
    running = (await http.post("/agents/main/one", json={"message": "Go on."}, headers=ASYNC)).json()
    await until(lambda: len(model.requests) == asked + 2)
    cut = (await http.post(f"{running['url']}/stop")).json()
    assert (cut["status"], "The draft is kept" in cut["tool_calls"][-1]["result"]) == ("stopped", True)

    await drafting.turn("ls")
    ((chat,),) = daemon.query("SELECT id FROM sessions WHERE id NOT IN (?, ?)", waiting["session"], cut["session"])
    body = {"message": do("shell", command="touch b"), "session": chat}
    in_chat = (await http.post("/agents/main/telegram:1001", json=body)).json()
    await drafting.command("/draft discard")
    discarded = await program.look(in_chat)
    assert (discarded["status"], last_call(discarded)) == ("done", ("apply_draft", "cancelled"))

    daemon.move_clock(2 * 86400)
    await daemon.restart()
    expired = await Program(await connect(daemon), daemon).look(again)
    assert (expired["status"], last_call(expired)) == ("done", ("apply_draft", "expired"))
    assert not list(drafting.workspace.iterdir())


async def test_a_draft_that_is_refused_goes_back_to_the_agent_first(drafting, model, connect):
    fill(drafting.workspace, {"a.txt": "old\n"})
    daemon = await drafting.daemon.start(rules=[{"action": "deny", "arguments": {"path": "secret.txt"}}])
    program = Program(await connect(daemon), daemon)
    model.play(run("echo agent > a.txt"), "Changed it.", run("echo both > a.txt"), "Merged it.")
    waiting = await program.ask("s")
    fill(drafting.workspace, {"a.txt": "person\n"})
    mended = await program.decide(waiting)
    assert (mended["status"], mended["output"], drafting.read("a.txt")) == ("waiting", "Merged it.", "person\n")
    done = await program.decide(mended)
    assert (done["output"], done["iterations"], last_call(done)) == ("Merged it.", 4, ("apply_draft", "ok"))
    assert drafting.read("a.txt") == "both\n"

    model.play(run("touch secret.txt"), "Made it.", "I can't mend that.")
    blocked = await program.ask("s")
    assert (blocked["output"], last_call(blocked)) == ("I can't mend that.", ("apply_draft", "blocked"))

    tries = [answer for number in range(4) for answer in (run(f"echo {number} > secret.txt"), "Tried.")]
    model.play(*tries)
    stubborn = await program.ask("t")
    assert (stubborn["iterations"], last_call(stubborn)) == (8, ("apply_draft", "blocked"))


async def test_a_request_reports_the_card_that_had_its_work(drafting, model, connect):
    daemon = await drafting.daemon.start()
    program = Program(await connect(daemon), daemon)
    writer = "until [ -e /tmp/go ]; do sleep 0.05; done; touch late /tmp/written; sleep 600"
    model.play(run("touch a"), Answer(calls=[("process", {"action": "start", "command": writer})]), "Started it.")
    waiting = await program.ask("s")
    (scratch,) = daemon.home.glob("drafts/*/tmp")
    (scratch / "go").touch()
    await until((scratch / "written").exists)
    assert last_call(await program.decide(waiting)) == ("apply_draft", "ok")
    assert "late" in (await drafting.decide("Deny")).text
    assert last_call(await program.look(waiting)) == ("apply_draft", "ok")
    assert [path.name for path in drafting.workspace.iterdir()] == ["a"]


async def test_tasks_share_the_draft_and_its_one_card(drafting, model, connect):
    daemon = await drafting.daemon.start()
    http = await connect(daemon)
    program, slow, obedient = Program(http, daemon), asyncio.Event(), model.script

    def script(request):
        answer = obedient(request)
        is_slow_task = "another agent" in request["messages"][0]["content"] and "touch slow" in str(answer.calls)
        return Answer(calls=answer.calls, hold=slow) if is_slow_task else answer

    model.script = script
    tasks = "\n".join(do("task", prompt=do("shell", command=f"touch {name}")) for name in ("quick", "slow"))
    body = {"message": tasks, "session": "s"}
    first = (await http.post("/agents/main/one", json=body, headers=ASYNC)).json()
    await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'task' AND tag = 'done'"))
    body["message"] = do("shell", command="touch own")
    second = (await http.post("/agents/main/one", json=body, headers=ASYNC)).json()
    await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'draft_decision'"))
    assert (await http.get(second["url"])).json()["status"] == "running"
    slow.set()
    waiting = await program.look(first)
    for name in ("quick", "slow", "own"):
        assert f"exit 0  touch {name}" in waiting["approvals"][0]["preview"]
    assert last_call(await program.decide(waiting)) == last_call(await program.look(second)) == ("apply_draft", "ok")
    assert len(daemon.query("SELECT 1 FROM records WHERE kind = 'card'")) == 1


async def test_a_handler_finds_what_its_prompts_and_tasks_made(drafting, model, connect, write_agent):
    code = """
        import asyncio
        from sayso import Agent

        async def handle(payload, instance):
            await instance.prompt(payload[0])
            seen = [sorted(path.name for path in instance.workspace.iterdir())]
            await asyncio.gather(*(instance.task(text) for text in payload[1:]))
            return [*seen, sorted(path.name for path in instance.workspace.iterdir())]

        agent = Agent(handler=handle)
    """
    daemon = await drafting.daemon.start(agents={"main": write_agent("main", code)})
    http = await connect(daemon)
    payload = [do("shell", command=f"touch {name}") for name in "abc"]
    async with aconnect_sse(http, "POST", "/agents/main/one", json={"payload": payload}) as stream:
        async for event in stream.aiter_sse():
            for card in event.json().get("approvals", ()):
                await http.post(f"/approvals/{card['id']}", json={"decision": "approve"})
    assert event.json()["data"] == [["a"], ["a", "b", "c"]]

    for made in ([do("shell", command="touch d")], ["Hello.", do("shell", command="touch e")]):
        waiting = (await http.post("/agents/main/one", json={"payload": made, "session": str(len(made))})).json()
        assert waiting["status"] == "waiting"
        assert (await http.post(f"{waiting['url']}/stop")).json()["status"] == "stopped"
        await daemon.settled()
        assert not drafting.cards()


async def test_sayso_ask_keeps_a_draft_that_nobody_could_decide(drafting, model):
    daemon, touch = drafting.daemon, do("shell", command="touch a; echo made")

    async def ask(*arguments):
        return await daemon.cli("ask", *arguments, cwd=drafting.workspace)

    unattended = await ask(touch)
    assert (unattended.code, unattended.out) == (3, "Result: made\n")
    assert not (drafting.workspace / "a").exists()
    session = unattended.err.partition("--session ")[2][:20]

    daemon.configure(approvals={"mode": "auto"})
    applied = await ask("Go on.", "--session", session)
    assert (applied.code, applied.err) == (0, "Applied 1 file to the workspace.\n")
    assert (drafting.workspace / "a").exists()
    assert last_call(json.loads((await ask(do("shell", command="rm a"), "--json")).out)) == ("apply_draft", "ok")
    assert not (drafting.workspace / "a").exists()


@pytest.mark.slow
async def test_a_restore_stops_the_request_and_keeps_its_draft(drafting, connect):
    daemon = await drafting.daemon.start()
    waiting = await Program(await connect(daemon), daemon).ask("s", message=do("shell", command="touch a"))
    archive = str(daemon.folder / "backup.tar.gz")
    assert (await daemon.cli("backup", archive)).code == 0
    await daemon.kill()
    restored = await daemon.cli("restore", archive, "--yes")
    assert restored.code == 0, restored.err
    program = Program(await connect(await daemon.start()), daemon)
    assert (await program.look(waiting))["status"] == "stopped"
    await program.decide(await program.ask("s", message="Ask me again."))
    assert (drafting.workspace / "a").exists()
