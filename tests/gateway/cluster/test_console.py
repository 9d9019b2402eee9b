"""Any gateway serves any request of the console's, and the worker acts on it."""

import asyncio
import base64
import contextlib
import io
import re

from PIL import Image

from tests.chatting import ask, system
from tests.core.drafts.programs import run
from tests.drafting import fill
from tests.gateway.console.editor.editing import OWNERS_CHAT, File, skill
from tests.gateway.console.review.reviewing import Reviewer, last_words, png
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.web import Visitor


async def test_the_consoles_jobs_span_two_gateways_and_a_worker(drafting, cluster, telegram, model):
    """The processes are slow to start, so one cluster does for all of the jobs."""
    cluster.daemon.configure(http={"public_url": "https://sayso.example.org"})
    fill(cluster.daemon.home / "skills", {"deploy/SKILL.md": skill("deploy")})
    *gateways, worker = await cluster.start("gateway1", "gateway2", "worker")
    async with one_sign_in(cluster, gateways) as (active, standby):
        await review_a_draft(cluster, drafting, model, active, standby)
        await find_a_session(active, standby)
        await stop_rename_and_delete(cluster, model, active, standby)
        await give_and_revoke(cluster, telegram, active, standby)
        await edit_memory_and_a_skill(telegram, model, active, standby)
        await run_a_job_twice(cluster, telegram, model, active, standby)
        await lose_the_worker(worker, standby)


@contextlib.asynccontextmanager
async def one_sign_in(cluster, gateways):
    """One browser, as it reaches the gateway that delivers the console's chat and the one that stands by."""

    async def visitor_of(gateway):
        address = await until(lambda: re.search(r"HTTP is on (\S+)", gateway.said))
        return Visitor(f"{address[1]}/console/#signin={token}")

    token = (await cluster.daemon.cli("console")).out.strip().partition("#signin=")[2]
    await until(lambda: any(gateway.active("web") for gateway in gateways))
    active, standby = [await visitor_of(each) for each in sorted(gateways, key=lambda each: not each.active("web"))]
    async with active.http, standby.http:
        await active.sign_in()
        standby.http.headers["X-Console-Key"] = active.http.headers["X-Console-Key"]
        standby.http.cookie_jar.update_cookies({cookie.key: cookie.value for cookie in active.http.cookie_jar})
        yield active, standby


async def review_a_draft(cluster, drafting, model, active, standby):
    for name, colour in (("logo.png", "red"), ("blue", "blue")):
        (drafting.workspace / name).write_bytes(png(colour))
    model.play(run("echo kiwi | tee fruit; cp blue logo.png"), "It is ready.")
    await drafting.platform.say("Repaint the lighthouse.")
    await drafting.platform.card()
    one, other = Reviewer(active, cluster), Reviewer(standby, cluster)
    first = await one.waiting()
    files = await other.files(first)
    assert "kiwi" in str(files["fruit"]["lines"])
    for visitor, side, colour in ((active, "before", (255, 0, 0)), (standby, "after", (0, 0, 255))):
        picture = await visitor(f"reviews/{first}/pictures/{files['logo.png']['place']}/{side}")
        assert Image.open(io.BytesIO(base64.b64decode(picture["image"]["base64"]))).getpixel((0, 0)) == colour
    (command,) = (await standby(f"reviews/{first}/commands"))["commands"]
    assert "kiwi" in command["output"]

    model.play(run("echo mango > fruit"), "It is a mango now.")
    await other.comment(first, "Make it a mango.", file="fruit", line=1, quote="kiwi")
    assert "Make it a mango." in last_words(model)
    second, progress = await other.waiting(), await active(f"reviews/{first}/progress")
    assert (progress["newer"]["id"], progress["revision"]["answer"]) == (second, "It is a mango now.")
    assert not (drafting.workspace / "fruit").exists()
    await one.decide(second)
    assert drafting.read("fruit") == "mango\n" and not drafting.cards()


async def find_a_session(active, standby):
    (found,) = (await standby("sessions?q=lighth&person=owner"))["sessions"]
    assert (await active(f"sessions/{found['id']}/matches?q=lighth"))["matches"][-1] == found["seq"]
    assert "It is a mango now." in str(await active(f"sessions/{found['id']}"))


async def stop_rename_and_delete(cluster, model, active, standby):
    async def shown(text):
        async with asyncio.timeout(60):
            while text not in str(frame := await anext(page)):
                pass
        return frame

    async with contextlib.aclosing(standby.events()) as page:
        await anext(page)
        model.play(Answer("Once upon a time ", hold=asyncio.Event()))
        await standby("chat/messages", {"key": "1", "text": "A story about walruses, please."})
        assert (await shown("Once upon a"))["kind"] == "draft"
        assert await standby("chat/stop", {}) == {"was_working": True}
        last = await shown("Stopped.")
        assert "Once upon a time" in str(await active("chat/messages"))

        assert (await active("pulse"))["counts"]["chat"] == 1
        await standby("chat/read", {"message": last["unread"]})
        assert (await active("pulse"))["counts"]["chat"] == 0
        await active("chat/name", {"name": "Tusks"})
        assert (await standby("chat/threads"))["title"] == "Tusks"

        model.play(run("touch unwanted; sleep 600"))
        await active("chat/messages", {"key": "2", "text": "Write it down."})
        await until(lambda: list(cluster.daemon.home.rglob("unwanted")))
        assert (await standby.call("chat/deletion", {}))[0] == 409
        await active("chat/deletion", {"has_work": True, "has_draft": True})
        assert (await shown("history"))["messages"] == []
    await cluster.settled()
    assert not (await standby("chat/threads"))["threads"] and not (await standby("sessions?q=walruses"))["sessions"]
    assert not list(cluster.daemon.home.rglob("unwanted"))


async def give_and_revoke(cluster, telegram, active, standby):
    async def call(number, tap=""):
        await telegram.say(do("shell", command=f"echo call{number}", hosts=["a.example.org"]))
        if tap:
            await telegram.click(await telegram.card(f"call{number}"), tap)
        await cluster.settled()

    async def revoke(section, text):
        ((row,),) = (listed["rows"] for listed in (await active(f"allowed?show={section}&q={text}"))["sections"])
        await standby("allowed/revoke", {"subject": row["subject"], "id": row["id"]})

    for number in range(3):
        await call(number, "Approve")
    (offer,) = (await standby("repeats"))["repeats"]
    await active(f"repeats/{offer['id']}", {})
    await call(3)
    await telegram.reply("Result: call3")
    await revoke("hosts", "a.example.org")
    await call(4, "Deny")

    await cluster.daemon.cli("people", "add", "telegram:1003")
    await ask(telegram, do("process", action="start", command="sleep 600"), user=telegram.stranger)
    await revoke("people", "telegram:1003")
    await telegram.reply("whoever started it no longer has access", telegram.dm(telegram.stranger))
    assert "a stranger here" in await ask(telegram, "/whoami", user=telegram.stranger)


async def edit_memory_and_a_skill(telegram, model, active, standby):
    assert await File(standby, "memory", OWNERS_CHAT).save("- Retro is on Friday") == ""
    assert await File(active, "skills", "home/skills/deploy/SKILL.md").replace("Does it.", "Ships by canary.") == ""
    await ask(telegram, "Hello.")
    assert "Retro is on Friday" in system(model.requests[-1]) and "Ships by canary." in system(model.requests[-1])


async def run_a_job_twice(cluster, telegram, model, active, standby):
    await ask(telegram, "/schedule every 3h: Count the gulls")
    (job,) = (await active("schedules"))["jobs"]
    model.play(Answer("Nine gulls.", hold=(held := asyncio.Event())))
    assert await active(f"schedules/{job['id']}/run", {}) == {"answer": "Started."}
    await until(lambda: "Count the gulls" in last_words(model))
    assert (await standby(f"schedules/{job['id']}/run", {}))["answer"].startswith("Skipped.")
    held.set()
    await telegram.reply("Nine gulls.")
    await cluster.settled()
    (job,) = (await standby("schedules"))["jobs"]
    assert sorted(each["status"] for each in job["runs"]) == ["done", "skipped"]


async def lose_the_worker(worker, standby):
    async def faults():
        return [fault["kind"] for fault in (await standby("health"))["faults"]]

    assert await faults() == []
    await worker.kill()
    assert await until(faults) == ["workers"]
    assert (await standby("pulse"))["counts"]["health"] == 1
