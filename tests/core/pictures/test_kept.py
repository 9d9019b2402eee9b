"""What a model is shown, and what becomes of kept pictures."""

import shutil

from sayso import Agent, Picture, ScriptedModel, memory_store, tool, try_agent
from sayso.core.contracts.attachments import Attachment
from sayso.core.limits.parsers import Parsers
from sayso.core.pictures.kept import CONTENTS, IN_A_SESSION, IN_ALL, SIZES, Pictures
from tests.core.pictures.samples import AGENT, BLUE, RED, WHITE, colours_in, opened, plain


async def test_what_was_seen_outlives_its_file_a_kill_and_a_restore_but_not_its_person(
    daemon, telegram, model, bench, write_agent
):
    await daemon.start(agents={"main": write_agent("main", AGENT)})
    files = {"photo.png": ("image/png", plain(RED)), "half.png": ("image/png", plain(RED)[:60])}
    await telegram.say("Look.", files=files)
    await telegram.reply("inbox/half.png can't be shown: the file is damaged or incomplete")
    await daemon.settled()
    workspace = daemon.workspace()
    (workspace / "chart.png").write_bytes(plain(BLUE))
    assert await bench.call("draw") == "[Picture: chart]"
    (workspace / "chart.png").write_bytes(plain(WHITE))
    (daemon.folder / "private.png").write_bytes(plain(RED))
    (workspace / "link.png").symlink_to(daemon.folder / "private.png")
    assert (await bench.call("look", paths=["chart.png", "link.png", "gone.png"])).splitlines() == [
        "Here.",
        "[Picture: chart.png]",
        "[link.png can't be shown: it leads out of the workspace.]",
        "[gone.png can't be shown: No such file or directory.]",
        '{"count":3}',
    ]
    seen = model.bodies[-1]["messages"]
    assert colours_in(seen) == [RED, BLUE, WHITE]

    await daemon.settled()
    shutil.rmtree(workspace)
    assert (await daemon.cli("backup", "all.tar.gz")).code == 0
    await daemon.kill()
    assert "Erased." in (await daemon.cli("people", "erase", telegram.id_of(telegram.owner), "--yes")).out
    assert daemon.query("SELECT kind FROM records WHERE kind LIKE 'picture%'") == []
    assert (await daemon.cli("restore", "all.tar.gz", "--yes")).code == 0
    await daemon.start()
    await telegram.say("Again.")
    await telegram.reply("Echo: Again.")
    assert model.bodies[-1]["messages"][1 : len(seen)] == seen[1:]


async def test_the_model_sees_a_chart_in_its_draft_and_in_tmp(drafting, daemon, model):
    (drafting.workspace / "red").write_bytes(plain(RED))
    (drafting.workspace / "blue").write_bytes(plain(BLUE))
    await daemon.start()
    read = ("read_file", {"path": "chart.png"})
    await drafting.turn(
        "cp red chart.png", read, "cp blue chart.png; cp red /tmp/a.png", read, ("read_file", {"path": "/tmp/a.png"})
    )
    assert colours_in(model.bodies[-1]) == [RED, BLUE, RED] and not (drafting.workspace / "chart.png").exists()


async def test_a_provider_loads_a_tools_picture_with_the_store_in_memory():
    @tool("safe")
    def draw():
        return Picture(plain(BLUE))

    model = ScriptedModel(ScriptedModel.call("draw"), "Seen.")
    async with try_agent(Agent(tools=[draw]), model) as agent:
        await agent.prompt("Draw.")
        request = model.requests[-1]
        (image,) = await request.load_images(*request.messages[-1].attachments)
    assert opened(image.base64).getpixel((0, 0)) == BLUE


async def test_a_picture_in_an_older_journal_is_kept_from_when_it_is_first_shown(tmp_path):
    store = await memory_store()
    pictures, older = Pictures(store, Parsers()), Attachment("a.png", "image/png", 1)
    assert older.image_count == 1 and not await pictures.for_model("s", tmp_path, older)
    for colour in (RED, BLUE):
        (tmp_path / "a.png").write_bytes(plain(colour))
        (image,) = await pictures.for_model("s", tmp_path, older)
        assert opened(image.base64).getpixel((0, 0)) == RED
    await store.close()


async def test_the_oldest_pictures_make_room_in_a_session_and_in_all(tmp_path):
    store = await memory_store()
    (tmp_path / "a.png").write_bytes(plain(RED))

    async def lost_to_one_more(sizes, scope):
        """Which of these pictures, oldest first, go when the session "mine" keeps another."""
        keys = [str(number) for number in range(len(sizes))]
        await store.commit([SIZES.delete(record.key) for record in await store.records(SIZES.kind)])
        await store.commit([SIZES.put(key, sizes[int(key)], scope=scope, at=int(key)) for key in keys])
        (new,) = await Pictures(store, Parsers()).keep_received("mine", tmp_path, [Attachment("a.png", "", 1)])
        assert await CONTENTS.get(store, new.kept)
        return sorted(set(keys) - (await SIZES.find(store)).keys())

    assert await lost_to_one_more([1] * IN_A_SESSION.pictures, "mine") == ["0"]
    assert await lost_to_one_more([20_000_000] * 4, "mine") == ["0", "1"]
    assert await lost_to_one_more([1] * IN_ALL.pictures, "theirs") == ["0"]
    assert await lost_to_one_more([200_000_000] * 3, "theirs") == ["0"]
    await store.close()
