"""`POST /agents/{name}/{id}` and approvals, against the real daemon."""

import asyncio
import signal
import socket
import stat

import pytest
from aiohttp import web
from httpx_sse import aconnect_sse

from tests.standins.model import Answer, do
from tests.standins.server import until

TOKEN = "a-token-from-the-environment"
WAIT = {"Prefer": "wait=50"}


@pytest.fixture
def server(model, make_daemon):
    """A daemon with no chat platform."""
    return make_daemon(model)


async def test_an_id_keeps_its_files_and_history(server, model, connect):
    http = await connect(await server.start(approvals={"mode": "off"}))
    write = do("write_file", path="note.txt", content="kiwi")
    first = (await http.post("/agents/main/one", json={"message": write})).json()
    assert (first["status"], first["iterations"]) == ("done", 2)
    arguments = {"path": "note.txt", "content": "kiwi"}
    written = first["output"].removeprefix("Result: ")
    assert first["tool_calls"] == [{"name": "write_file", "arguments": arguments, "status": "ok", "result": written}]

    read = do("read_file", path="note.txt")
    assert "kiwi" in (await http.post("/agents/main/one", json={"message": read})).json()["output"]
    assert write in model.seen()
    named = (await http.post("/agents/main/one", json={"message": read, "session": "b"})).json()
    assert "kiwi" in named["output"]
    assert write not in model.seen()
    by_id = await http.post("/agents/main/one", json={"message": "again", "session": first["session"]})
    assert by_id.json()["session"] == first["session"]

    other = (await http.post("/agents/main/..%2Fone", json={"message": read, "session": first["session"]})).json()
    assert other["tool_calls"][0]["status"] == "error"
    assert "kiwi" not in model.seen()

    answers = await asyncio.gather(*(http.post("/agents/main/many", json={"message": f"n{n}"}) for n in range(10)))
    assert [answer.json()["output"] for answer in answers] == [f"Echo: n{n}" for n in range(10)]


async def test_bad_requests_are_refused_with_their_cause(server, model, connect):
    server.env["SAYSO_HTTP_TOKEN"] = TOKEN
    http = await connect(await server.start(http={"max_body": 5000}))
    for authorization in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}", TOKEN):
        for method, path in (("POST", "/agents/main/a"), ("GET", "/approvals"), ("GET", "/requests/x")):
            refused = await http.request(method, path, headers={"Authorization": authorization})
            assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await http.get("/healthz", headers={"Authorization": ""})).status_code == 200

    async def chunks():
        yield b" " * 6000

    for body, status, cause in [
        (b"", 400, "Invalid JSON"),
        (b'{"message": ', 400, "Invalid JSON"),
        (b"[" * 3000, 400, "Invalid JSON"),
        (b"[]", 400, "object"),
        (b"{}", 400, '"message"'),
        (b'{"message": " "}', 400, '"message"'),
        (b'{"message": 3}', 400, "message: Input should be a valid string"),
        (b'{"mesage": "hi"}', 400, "mesage"),
        (b'{"message": "\\ud800"}', 400, "Invalid JSON"),
        (b'{"message": "hi", "workspace": "here"}', 400, "absolute"),
        (b'{"message": "hi", "workspace": "/%s"}' % (b"a" * 4500), 400, "absolute"),
        (b'{"payload": 1}', 400, "no handler"),
        ('{"message": "hi"}'.encode("utf-16"), 400, "UTF-8"),
        (b" " * 6000, 413, "5,000 bytes"),
        (chunks(), 413, "5,000 bytes"),
    ]:
        refused = await http.post("/agents/main/a", content=body)
        assert (refused.status_code, cause in refused.json()["error"]) == (status, True), refused.text
    assert "The agents are: main" in (await http.post("/agents/nobody/a", json={"message": "hi"})).json()["error"]
    assert (await http.post("/agents/main/a%00", json={"message": "hi"})).status_code == 400
    assert (await http.post("/agents/main/a", content=b"xx", headers={"Content-Encoding": "gzip"})).status_code == 400
    assert (await http.get("/agents/main/a")).status_code == 405
    assert (await http.get("/requests/none")).status_code == 404
    reader, writer = await asyncio.open_connection(http.base_url.host, http.base_url.port)
    writer.write(b"not http\r\n\r\n")
    assert b" 400 " in await reader.readline()
    writer.close()
    assert not model.requests

    saved_on_windows = f'\ufeff{{\r\n"message": "my token is {TOKEN}"\r\n}}\r\n'.encode()
    answer = await http.post("/agents/main/a", content=saved_on_windows)
    assert answer.json()["output"] == "Echo: my token is [secret:SAYSO_HTTP_TOKEN]"
    assert not (server.home / "http-token").exists()
    assert TOKEN not in (server.home / "daemon.json").read_text()

    model.play(web.json_response({"error": {"message": "no such_model"}}, status=404))
    failed = await http.post("/agents/main/a", json={"message": "hi"})
    assert (failed.status_code, failed.json()["status"]) == (502, "failed")
    assert "no such_model" in failed.json()["error"]


async def test_a_stream_has_only_its_own_turn(server, model, connect):
    http = await connect(await server.start())
    hold = asyncio.Event()
    model.play(
        Answer("", [("list_files", {})], hold=hold),
        "Someone else's answer.",
        Answer(calls=[("list_files", {})]),
        Answer("A long answer, in several pieces.", pause=0.01),
    )
    before = await http.post("/agents/main/a", json={"message": "first"}, headers={"Prefer": "respond-async"})
    assert (before.status_code, before.json()["status"]) == (202, "running")
    events = []
    async with aconnect_sse(http, "POST", "/agents/main/a", json={"message": "second"}) as source:
        async for event in source.aiter_sse():
            events.append((event.event, event.json()))
            hold.set()
    assert (events[0][0], events[-1][0]) == ("status", "result")
    pieces = [data["text"] for name, data in events if name == "text"]
    assert len(pieces) > 1
    assert "".join(pieces) == events[-1][1]["output"] == "A long answer, in several pieces."
    assert [data["activity"] for name, data in events if name == "step"] == ["", "list_files", ""]
    assert (await http.get(before.headers["Location"])).json()["output"] == "Someone else's answer."


async def test_a_key_makes_a_retry_harmless_even_across_a_kill(server, model, connect):
    http = await connect(await server.start())
    token = (server.home / "http-token").read_text().strip()
    assert {stat.S_IMODE((server.home / name).stat().st_mode) for name in ("http-token", "daemon.json")} == {0o600}
    model.play(Answer("never ends", hold=asyncio.Event()))
    request = {"json": {"message": f"once {token}"}, "headers": {"Idempotency-Key": "k1"}}
    cut_off = asyncio.create_task(http.post("/agents/main/a", **request))
    await until(lambda: model.requests)
    await server.restart()
    await asyncio.gather(cut_off, return_exceptions=True)

    http = await connect(server)
    assert http.headers["Authorization"] == f"Bearer {token}"
    answers = [r.json() for r in await asyncio.gather(*(http.post("/agents/main/a", **request) for _ in range(5)))]
    assert answers == [answers[0]] * 5
    assert answers[0]["output"] == "Echo: once [secret:SAYSO_HTTP_TOKEN]"
    assert len(model.requests) == 2
    assert (await http.post("/agents/main/a", **request | {"json": {"message": "other"}})).status_code == 422
    assert (await http.post("/agents/main/b", **request)).json()["id"] != answers[0]["id"]


async def test_a_card_gives_202_and_is_decided_once(server, connect):
    http = await connect(await server.start())

    async def ask(command):
        waiting = await http.post("/agents/main/a", json={"message": do("shell", command=command)})
        assert (waiting.status_code, waiting.json()["status"]) == (202, "waiting")
        (card,) = waiting.json()["approvals"]
        assert (card["preview"], card["requester"]) == (command, "local:owner")
        return waiting.headers["Location"], f"/approvals/{card['id']}"

    command = "echo ran >> log.txt; cat log.txt"
    url, card = await ask(command)
    again, same_card = await ask(command)
    assert same_card == card
    await server.restart()
    http = await connect(server)
    assert [f"/approvals/{c['id']}" for c in (await http.get("/approvals")).json()["approvals"]] == [card]
    assert (await http.get(url)).status_code == 202
    assert (await http.post(card, json={"decision": "yes"})).status_code == 400
    votes = await asyncio.gather(*(http.post(card, json={"decision": "approve"}) for _ in range(3)))
    assert sorted(vote.status_code for vote in votes) == [200, 409, 409]
    for polled in (url, again):
        assert (await http.get(polled, headers=WAIT)).json()["output"].startswith("Result: ran")
    assert (server.workspace("a") / "log.txt").read_text() == "ran\n"

    url, card = await ask("touch denied")
    assert (await http.post("/agents/main/a", json={"message": "meanwhile"})).status_code == 200
    assert (await http.get(url)).json()["status"] == "waiting"
    assert (await http.post(card, json={"decision": "deny", "reason": "not today"})).json()["state"] == "denied"
    done = (await http.get(url, headers=WAIT)).json()
    assert "not today" in done["output"]
    assert done["tool_calls"][0]["status"] == "denied"

    url, card = await ask("touch stopped")
    await http.post("/agents/main/a", json={"message": "meanwhile"})
    assert (await http.post(f"{url}/stop")).json()["status"] == "stopped"
    assert (await http.post(card, json={"decision": "approve"})).status_code == 409
    assert [path.name for path in server.workspace("a").iterdir()] == ["log.txt"]


async def test_a_workspace_that_holds_the_home_does_not_give_away_the_tokens(server, connect):
    http = await connect(await server.start())
    message = "\n".join(do("read_file", path=f"home/{name}") for name in ("http-token", "daemon.json"))
    answer = await http.post("/agents/main/a", json={"message": message, "workspace": str(server.folder)})
    assert [call["status"] in ("error", "blocked") for call in answer.json()["tool_calls"]] == [True, True]


async def test_the_server_answers_and_withdraws_its_address_when_it_stops(server, connect):
    http = await connect(await server.start())
    assert (await http.get("/agents")).json() == {"agents": [{"name": "main", "error": None}]}
    await server.kill(signal.SIGTERM)
    assert not (server.home / "daemon.json").exists()


async def test_a_port_in_use_stops_nothing_else(daemon, telegram, connect):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        await daemon.start(http={"listen": f"127.0.0.1:{taken.getsockname()[1]}"})
        await daemon.logged("Address already in use")
        await telegram.say("hello")
        await telegram.reply("Echo: hello")
        http = await connect(daemon)
        waiting = await http.post("/agents/main/a", json={"message": do("shell", command="touch x; echo made")})
    await telegram.click(await telegram.card("touch x"), "Approve")
    assert "made" in (await http.get(waiting.json()["url"], headers=WAIT)).json()["output"]
    assert not any("Result" in text for text in telegram.texts())


async def test_an_id_is_limited_in_bytes_and_a_deep_folder_still_has_one(server, connect):
    http = await connect(await server.start())
    assert (await http.post(f"/agents/main/{'é' * 500}", json={"message": "hi"})).status_code == 200
    job = {"when": "in 1h", "text": "hi"}
    for path, body in [
        (f"/agents/main/{'é' * 501}", {"message": "hi"}),
        ("/schedules", job | {"id": "é" * 501}),
        ("/schedules", job | {"deliver": f"telegram:{'1' * 1000}"}),
    ]:
        refused = await http.post(path, json=body)
        assert (refused.status_code, "1,000 bytes" in refused.json()["error"]) == (400, True)

    (deep := server.folder.joinpath(*["a" * 200] * 6)).mkdir(parents=True)
    (deep / "note.txt").write_text("kiwi")
    assert "kiwi" in (await server.cli("ask", do("read_file", path="note.txt"), cwd=deep)).out


async def test_a_key_makes_one_job(server, connect):
    http = await connect(await server.start())
    job, key = {"when": "in 1h", "text": "Check the disk"}, {"Idempotency-Key": "once"}
    tries = await asyncio.gather(*(http.post("/schedules", json=job, headers=key) for _ in range(4)))
    ((status, made),) = {(answer.status_code, answer.json()["id"]) for answer in tries}
    assert status == 201
    assert (await http.post("/schedules", json=job | {"text": "Other"}, headers=key)).status_code == 422
    await http.delete(f"/schedules/{made}")
    assert (await http.post("/schedules", json=job, headers=key)).json() == {"id": made, "state": "removed"}
    for _ in range(2):
        await http.post("/schedules", json=job)
    assert len((await http.get("/schedules")).json()["schedules"]) == 2
