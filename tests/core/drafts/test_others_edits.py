"""A person works in the real folder while a draft is open, and loses nothing."""

import asyncio
import os
import shutil

from tests.core.drafts.steps import during, in_background, reached, waiting_for
from tests.drafting import fill
from tests.standins.model import Answer, text_of
from tests.standins.server import until

LINES = "one\ntwo\nthree\nfour\nfive\n"
UNMARK = "sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d'"


def save(path, text):
    """As an editor does: a new file takes the old one's name."""
    path.with_name("saving").write_text(text)
    path.with_name("saving").replace(path)


def files(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


async def test_edits_are_merged_and_a_conflict_goes_back_to_the_agent(drafting, model):
    workspace = drafting.workspace
    fill(workspace, dict.fromkeys(["apart", "same", "mode"], LINES) | {"picture": "\0old"})
    await drafting.daemon.start()
    await drafting.turn("sed -i s/one/ONE/ apart same; chmod 755 mode picture")
    save(workspace / "apart", LINES.replace("five", "FIVE"))
    fill(workspace, {"same": LINES.replace("one", "uno"), "mode": "rewritten\n", "picture": "\0new"})
    theirs = files(workspace)

    model.play(Answer(calls=[("shell", {"command": f"cat same; {UNMARK} same"})]), "Mended.")
    await drafting.decide()
    assert files(workspace) == theirs
    assert "changed the same lines of same" in model.seen()
    assert "<<<<<<< draft\nONE\n=======\nuno\n>>>>>>> workspace\ntwo" in model.seen()

    await drafting.decide()
    assert files(workspace) == theirs | {"apart": "ONE\ntwo\nthree\nfour\nFIVE\n", "same": f"ONE\n{theirs['same']}"}
    assert os.access(workspace / "mode", os.X_OK)
    assert os.access(workspace / "picture", os.X_OK)
    await drafting.command("/undo")
    assert files(workspace) == theirs


async def test_what_cannot_be_merged_stays_the_persons_and_the_agent_keeps_a_copy(drafting, model):
    workspace = drafting.workspace
    fill(workspace, {"binary": "\0old", "dropped": LINES, "edited": LINES, "gone/old": LINES, "other": ""})
    await drafting.daemon.start()
    await drafting.turn("echo agent | tee -a binary edited gone/old gone/new other; rm dropped")
    (first,) = drafting.cards()
    fill(workspace, {"binary": "\0person", "dropped": "person\n"})
    (workspace / "edited").unlink()
    shutil.rmtree(workspace / "gone")
    theirs = files(workspace)

    (kept,) = await drafting.turn("cd /tmp/conflicts/*; tail -qn1 edited gone/old; wc -c < binary")
    assert kept == "agent\nagent\n10"
    assert "binary, dropped, edited, gone/old in the workspace too" in model.seen()
    assert await drafting.decide() is not first
    assert files(workspace) == theirs | {"gone/new": "agent\n", "other": "agent\n"}

    await drafting.turn("echo agent > gone/newer")
    shutil.rmtree(workspace / "gone")
    await drafting.turn("ls")
    await drafting.decide()
    assert os.listdir(workspace / "gone") == ["newer"]


async def test_a_file_that_a_person_adds_to_a_deleted_or_replaced_folder_survives(drafting, model):
    workspace, tops = drafting.workspace, ("deleted", "again", "file")
    removal = "rm -r deleted again file; mkdir again; echo new > again/new; echo new > file"
    await drafting.daemon.start()

    def begin():
        for top in workspace.iterdir():
            shutil.rmtree(top)
        fill(workspace, {f"{top}/{name}": "old\n" for top in tops for name in ("old", "deep/old")})

    added = {f"{top}/{name}": "mine\n" for top in tops for name in ("mine", "deep/mine", "new-folder/mine")}
    expected = added | {"again/new": "new\n"}

    begin()
    await drafting.turn(removal)
    fill(workspace, added)
    (listed,) = await drafting.turn("find * -type f")
    assert set(listed.split("\n")) == expected.keys()
    assert "deleted/deep/mine" in model.seen()
    await drafting.decide()
    assert files(workspace) == expected

    begin()
    fill(drafting.daemon.folder, {"elsewhere/mine": "mine\n"})
    async with during(drafting, removal):
        fill(workspace, added)
        (drafting.daemon.folder / "elsewhere").rename(workspace / "deleted/moved-in")
    await drafting.decide()
    assert files(workspace) == expected | {"deleted/moved-in/mine": "mine\n"}

    begin()
    await drafting.turn(removal)
    fill(workspace, added)
    before = files(workspace)
    await drafting.decide()
    assert files(workspace) == before
    await drafting.decide()
    assert files(workspace) == expected


async def test_an_edit_during_a_command_is_not_taken_for_the_drafts_base(drafting, model):
    workspace = drafting.workspace
    fill(workspace, dict.fromkeys(["in-place", "saved", "removed", "touched"], LINES))
    await drafting.daemon.start()
    async with during(drafting, "echo agent | tee -a in-place saved both; rm removed; touch touched"):
        fill(workspace, dict.fromkeys(["in-place", "removed", "both", "touched"], f"person\n{LINES}"))
        save(workspace / "saved", f"person\n{LINES}")
    assert not drafting.cards()
    assert "markers are in both, in-place, saved" in model.seen()

    await drafting.turn(f"{UNMARK} *")
    await drafting.decide()
    assert all("person\n" in text for text in files(workspace).values())
    assert {name for name, text in files(workspace).items() if "agent\n" in text} == {"both", "in-place", "saved"}
    assert len(files(workspace)) == 5


async def test_files_that_a_background_process_holds_open_catch_up_too(drafting):
    workspace = drafting.workspace
    fill(workspace, {"log": LINES, "binary": "\0old\n", "read": LINES})
    await drafting.daemon.start()
    writes = f"echo early >&3; echo early >&4; {waiting_for('more')}; echo late >&3; {waiting_for('end')}"
    await drafting.turn(in_background(f"exec 3>>log 4>>binary 5<read; {writes}"))
    write_more = await reached(drafting, "more")
    await drafting.turn("cat log")
    for name, text in (("log", f"person\n{LINES}"), ("binary", "\0person\n"), ("read", f"person\n{LINES}")):
        save(workspace / name, text)
    assert await drafting.turn("head -1 log; tr -d '\\0' < binary") == ["person\nperson"]

    write_more()
    await reached(drafting, "end")
    await drafting.turn("echo agent >> read", f"{UNMARK} read; echo agent >> log")
    await drafting.command("/draft apply")
    await drafting.decide()
    assert drafting.read("log") == f"person\n{LINES}early\nlate\nagent\n"
    assert drafting.read("binary") == "\0person\n"
    assert {"person", "agent"} < set(drafting.read("read").split())


async def test_a_live_writer_changes_nothing_that_was_approved_and_loses_nothing(drafting):
    await drafting.daemon.start()
    writes = f"echo shown >&3; {waiting_for('more')}; echo later >&3; echo later > new; {waiting_for('end')}"
    await drafting.turn(in_background(f"exec 3>log; {writes}"), "until [ -e /tmp/more.waits ]; do sleep 0.02; done")
    await drafting.command("/draft apply")
    (await reached(drafting, "more"))()
    await reached(drafting, "end")
    assert "later" not in (await drafting.decide()).text.partition("Last commands")[0]
    assert files(drafting.workspace) == {"log": "shown\n"}

    assert "+later" in (await drafting.decide()).text
    assert files(drafting.workspace) == {"log": "shown\nlater\n", "new": "later\n"}


async def test_files_from_the_chat_arrive_in_an_open_draft(drafting, telegram):
    await drafting.daemon.start()

    def sending(name):
        return {"files": {name: ("text/plain", name.encode())}}

    await drafting.turn("mkdir inbox; echo own > inbox/own.txt")
    assert await drafting.turn("cat inbox/first.txt", **sending("first.txt")) == ["first.txt"]
    await drafting.turn("mv inbox filed")
    assert await drafting.turn("ls inbox", **sending("second.txt")) == ["second.txt"]
    assert "second.txt" not in (await drafting.decide()).text.partition("Last commands")[0]
    expected = {"filed/own.txt": "own\n", "filed/first.txt": "first.txt", "inbox/second.txt": "second.txt"}
    assert files(drafting.workspace) == expected


async def test_work_that_is_given_up_after_the_answer_is_never_left_out_silently(drafting, telegram, model):
    workspace = drafting.workspace
    fill(workspace, {"picture": "\0old", "text": LINES})
    await drafting.daemon.start()

    def told():
        return sum("was not applied. Someone else changed picture" in text for text in telegram.texts())

    await drafting.turn("echo agent | tee -a picture text")
    fill(workspace, {"picture": "\0first"})
    model.play(Answer(calls=[("shell", {"command": "echo again >> picture"})]), "Drawn again.")
    await drafting.decide()
    assert (told(), files(workspace)) == (1, {"picture": "\0first", "text": LINES})
    fill(workspace, {"text": f"person\n{LINES}"})
    await drafting.decide()
    assert "nothing is applied yet" in (await drafting.decide("Allow for session")).text
    assert files(workspace) == {"picture": "\0firstagain\n", "text": f"person\n{LINES}agent\n"}

    # With a grant there is no card to show it, and here nothing else is left of the draft.
    answered = asyncio.Event()
    model.play(Answer(calls=[("shell", {"command": "echo agent >> picture"})]), Answer("Drawn.", hold=answered), "Oh.")
    asked = len(model.requests)
    await telegram.say("Draw.")
    await until(lambda: len(model.requests) == asked + 2)
    fill(workspace, {"picture": "\0second"})
    answered.set()
    await telegram.reply("Oh.")
    await drafting.daemon.settled()
    assert (told(), drafting.read("picture"), drafting.cards()) == (2, "\0second", [])
    assert "/tmp/conflicts" in text_of(model.requests[-1]["messages"][-1])
