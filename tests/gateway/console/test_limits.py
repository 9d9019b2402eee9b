"""The limits of the routes, the chat's paging, and what erasing a session takes with it."""

import base64

import httpx

from sayso.core.contracts.outgoing import Text
from sayso.core.contracts.people import Address
from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Erase, Open, Send, Sending
from sayso.core.store.sqlite import open_sqlite
from sayso.gateway.console.chat.transcript import THREADS
from sayso.gateway.http.endpoint import find_daemon
from tests.standins.model import KEY, do
from tests.standins.server import until
from tests.standins.web import local_link


def upload(size):
    return {"name": "big.bin", "data": base64.b64encode(b"x" * size).decode()}


async def test_every_search_and_filter_has_the_same_limit(daemon, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    searches = [
        f"{page}?q" for page in ("chat/threads", "sessions", "allowed", "memory", "skills", "audit", "schedules")
    ]
    for field in [*searches, "sessions?person", "skills?agent", "skills?from", "audit?person", "audit?tool"]:
        assert (await owner.call(f"{field}={'x' * 200}"))[0] == 200, field
        for text, words in [("x" * 201, "is over the limit of 200 characters"), ("a%00b", "must not hold a NUL")]:
            status, answer = await owner.call(f"{field}={text}")
            assert (status, words in answer.get("error", "")) == (400, True), field


async def test_bad_input_is_named_and_the_transcript_is_paged_masked_and_erased(daemon, visit):
    await daemon.start()
    owner = await visit(await local_link(daemon)).sign_in()
    for path, body, status, words in [
        ("chat/messages", {"key": "1", "text": " "}, 400, "empty"),
        ("chat/messages", {"key": "a b", "text": "x"}, 400, "key"),
        ("chat/messages", {"key": "1", "text": "x" * 200_001}, 400, "200000"),
        ("chat/messages", {"key": "1", "files": [upload(1)] * 11}, 400, "at most 10"),
        ("chat/messages", {"key": "1", "files": [{"name": "a", "data": "a"}]}, 400, "Base64"),
        ("chat/messages", {"key": "1", "files": [upload(22_000_000)]}, 413, "20 MB"),
        ("chat/messages?thread=../x", None, 400, "no such conversation"),
        ("chat/files/none", None, 404, "no such file"),
        ("audit?before=soon", None, 400, "before must be a number"),
        ("spend?days=inf", None, 400, "days must be a number"),
        ("sessions/none", None, 404, "no such session"),
        ("schedules/none/pause", {}, 409, "no job"),
    ]:
        got, answer = await owner.call(path, body)
        assert (got, words in answer["error"]) == (status, True), (path, answer)

    await owner("chat/messages", {"key": "a", "text": f"keep {KEY}", "files": [upload(5_000_000)]})
    assert [path.stat().st_size for path in daemon.home.rglob("big.bin")] == [5_000_000]
    await owner("chat/messages", {"key": "b", "text": do("send_file", path="inbox/big.bin")})
    await until(lambda: daemon.query("SELECT 1 FROM records WHERE kind = 'web_file'"))
    for number in range(55):
        await owner("chat/messages", {"key": f"{number}", "text": "/whoami"})
    await daemon.settled()
    latest = await owner("chat/messages")
    earlier = await owner(f"chat/messages?before={latest['messages'][0]['at']}")
    assert (latest["more"], earlier["more"]) == (True, False)
    mine = [message["id"] for message in earlier["messages"] + latest["messages"] if message["mine"]]
    assert mine == ["a", "b", *map(str, range(55))]
    assert "keep [secret:" in str(earlier) and KEY not in str(earlier)

    (session,) = (await owner("sessions"))["sessions"]
    store = await open_sqlite(daemon.home / "sayso.db")
    await store.commit([Erase(session["id"])])
    await store.close()
    assert not daemon.query("SELECT kind FROM records WHERE kind LIKE 'web%'")


NAPS = """
from sayso import Agent, Workflow

def rest(ctx):
    return "rested"

agent = Agent(workflows=[Workflow("nap", [rest])])
"""


async def test_a_listing_that_leaves_something_out_says_so(daemon, telegram, visit):
    store = await open_sqlite(daemon.home / "sayso.db")
    sends = [Send(Address("telegram", "1001"), Text("lost")) for _ in range(101)]
    await store.commit([Open(Session(f"s{number}", "main", "old")) for number in range(51)])
    await store.commit([op for send in sends for op in (send, Sending(send.key, 0, "refused"))])
    await store.commit([THREADS.put(f"web:local:owner/{n:x}", "Old", tag="web:local:owner") for n in range(101)])
    await store.close()
    (folder := daemon.folder / "agent").mkdir()
    (folder / "agent.py").write_text(NAPS)
    await daemon.start(agents={"naps": {"dir": str(folder)}})
    owner = await visit(await local_link(daemon)).sign_in()
    sessions, health = await owner("sessions"), await owner("health")
    assert (len(sessions["sessions"]), bool(sessions["following"])) == (50, True)
    assert (len(health["failed"]), health["more_failed"]) == (100, True)
    chats = await owner("chat/threads")
    assert (len(chats["threads"]), chats["more"]) == (100, True)

    await telegram.say(do("write_file", path="long.txt", content="x" * 21_000))
    (record,) = await until(lambda: _audited(owner))
    assert record["arguments"].endswith("more characters, which `sayso audit --json` gives")

    endpoint = find_daemon(daemon.home)
    async with httpx.AsyncClient(base_url=endpoint.url, headers=endpoint.headers, trust_env=False, timeout=60) as http:
        for _ in range(51):
            assert (await http.post("/workflows/runs", json={"workflow": "nap", "agent": "naps"})).is_success
        pages = [(await http.get(f"/workflows/runs?limit={limit}")).json() for limit in (50, 51)]
        assert [(len(page["runs"]), page["more"]) for page in pages] == [(50, True), (51, False)]
        assert (await http.get("/workflows/runs?limit=all")).status_code == 400
    schedules = await owner("schedules")
    assert (len(schedules["runs"]), schedules["more_runs"]) == (50, True)


async def _audited(owner):
    return (await owner("audit"))["records"]
