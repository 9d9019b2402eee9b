"""The chat's limits, its paging, and what erasing a session takes with it."""

import base64

from core.contracts.store import Erase
from core.store.sqlite import open_sqlite
from tests.standins.model import KEY, do
from tests.standins.server import until
from tests.standins.web import local_link


def upload(size):
    return {"name": "big.bin", "data": base64.b64encode(b"x" * size).decode()}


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
