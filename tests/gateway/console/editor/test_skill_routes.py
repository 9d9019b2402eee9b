"""The console's routes for skills."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from sayso.core.workspace.removed import Bin
from sayso.skills.find import BUNDLED
from tests.chatting import ask, system
from tests.drafting import fill
from tests.gateway.console.editor.editing import LEARNED, File, signed_in, skill
from tests.standins.model import KEY, Answer, do
from tests.standins.server import until
from tests.workbench import backend_works

OWN = "agent/main/.agents/skills"


def project(daemon, files):
    """A folder that is both the agent's own and its workspace."""
    folder = daemon.folder / "project"
    fill(folder, files)
    daemon.configure(agents={"main": {"dir": str(folder), "workspace": str(folder)}})
    return folder


async def test_the_list_says_where_each_comes_from_what_hides_it_and_why_it_is_broken(
    daemon, telegram, visit, write_agent
):
    project(daemon, {".claude/commands/git/review.md": "Review it.\n"})
    ops = write_agent("ops")
    fill(Path(ops["dir"]), {".agents/skills/deploy/SKILL.md": skill("deploy", "Ops does.")})
    fill(daemon.workspace().parent, {"skills/deploy/SKILL.md": skill("deploy", "Learned.")})
    shared = {
        "deploy/SKILL.md": skill("deploy", description=f"With {KEY}"),
        "research/SKILL.md": skill("research"),
        "status/SKILL.md": skill("status"),
        "broken/SKILL.md": "No front matter",
    }
    fill(daemon.home / "skills", shared)
    await daemon.start(agents={"ops": ops})
    await ask(telegram, "hi")
    owner = await signed_in(daemon, visit)
    page = await owner("skills")
    rows = {row["id"]: row for row in page["rows"]}

    def ids(row, key):
        return [other["id"] for other in row[key]["listed"]]

    home, bundled = rows["home/skills/deploy/SKILL.md"], rows["bundled/research/SKILL.md"]
    overriding = [f"{LEARNED}/deploy/SKILL.md", "agent/ops/.agents/skills/deploy/SKILL.md"]
    assert (ids(home, "hidden_by"), home["is_hidden"]) == (overriding, False)
    assert [ids(rows[one], "hides") for one in overriding] == [[home["id"]]] * 2
    assert (ids(bundled, "hidden_by"), bundled["is_hidden"]) == (["home/skills/research/SKILL.md"], True)
    assert "must start with" in rows["home/skills/broken/SKILL.md"]["problem"]
    assert rows["home/skills/status/SKILL.md"]["command"] == "skill-status"
    assert page["chats"] == {"main/telegram:1001": "Owner's private chat"}
    assert KEY not in str(page)
    for query, names in (
        ("from=workspace", ["git-review"]),
        ("from=agent", ["deploy"]),
        ("from=agent&agent=main", []),
        ("from=broken", ["broken"]),
        ("q=OWNER&from=learned", ["deploy"]),
        ("q=review+it", ["git-review"]),
    ):
        assert [row["name"] for row in (await owner(f"skills?{query}"))["rows"]] == names, query


async def test_a_skill_is_made_changed_removed_and_put_back_under_an_open_session(daemon, telegram, model, visit):
    await daemon.start()
    await ask(telegram, "hi")
    owner = await signed_in(daemon, visit)
    file = File(owner, "skills", "home/skills/ship/SKILL.md")

    async def prompt():
        await ask(telegram, "hi")
        return system(model.requests[-1])

    for text, refusal in (
        ("Steps", "must start with"),
        (skill("ship", description=""), "no `description`"),
        (skill("s/p"), "letters, digits and hyphens"),
    ):
        assert refusal in await file.save(text)
    assert not (daemon.home / "skills/ship").exists()
    assert await file.save(skill("ship", "Run make.", "Ships the site.")) == ""
    assert "- ship: Ships the site." in await prompt()
    assert await file.replace("Ships the site.", "Ships the app.") == await file.replace("make", "just") == ""
    assert "- ship: Ships the app." in await prompt()
    assert "Run just." in await ask(telegram, "/ship")
    assert "named ship already" in await File(owner, "skills", "home/skills/other/SKILL.md").save(skill("ship"))
    assert await File(owner, "skills", "home/commands/greet.md").save("Greet them warmly.") == ""
    assert "Greet them warmly." in await ask(telegram, "/greet")

    script, path = File(owner, "skills", file.id, "scripts/go.sh"), daemon.home / "skills/ship/scripts/go.sh"
    assert await script.save("echo one\n") == ""
    path.chmod(0o755)
    assert await script.replace("one", "two") == ""
    assert (await file.page())["files"] == ["scripts/go.sh"]

    assert await file.post("remove") == ""
    assert "- ship" not in await prompt()
    (kept,) = (await owner("skills"))["removed"]
    assert await file.save(skill("ship", "Another.")) == ""
    assert "There is another ship now" in await file.post("put-back", id=kept["id"])
    assert await file.post("remove") == await file.post("put-back", id=kept["id"]) == ""
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("echo two\n", 0o755)
    assert "- ship: Ships the app." in await prompt()
    assert await script.post("remove") == ""
    assert (path.exists(), (await file.page())["exists"]) == (False, True)


async def test_an_edit_is_not_lost_to_a_card_that_was_waiting(daemon, telegram, visit):
    fill(daemon.workspace().parent, {"skills/backup/SKILL.md": skill("backup", "Run rsync.")})
    await daemon.start()
    await telegram.say(do("skill_manage", action="create", name="backup", content=skill("backup", "Run tar.")))
    card = await telegram.card("+Run tar.")
    file = File(await signed_in(daemon, visit), "skills", f"{LEARNED}/backup/SKILL.md")
    assert await file.replace("rsync", "restic") == ""
    await telegram.click(card, "Approve")
    await until(lambda: not card.buttons)
    await daemon.settled()
    assert "Run restic." in (await file.open())["text"]


async def test_one_that_cant_be_changed_is_overridden_by_a_copy(daemon, telegram, visit):
    fill(daemon.home, {"commands/greet.md": "Greet $0.\n", "commands/other.md": "Other.\n"})
    fill(daemon.home, {"skills/fixed/SKILL.md": skill("fixed"), "skills/fixed/notes.txt": "Notes."})
    for name in ("commands/greet.md", "skills/fixed/SKILL.md", "skills/fixed/notes.txt"):
        (daemon.home / name).chmod(0o444)
    await daemon.start()
    await ask(telegram, "hi")
    owner = await signed_in(daemon, visit)
    bundled = File(owner, "skills", "bundled/research/SKILL.md")
    assert "comes with Sayso" in (await bundled.open())["read_only"]
    # With no version, these could change nothing even if they were let through.
    assert (await bundled.save(skill("research"), version="")).startswith("403")
    assert (await bundled.post("remove", version="")).startswith("403")

    for original, target, name in (
        (bundled.id, "home/skills", "research"),
        ("home/commands/greet.md", "home/skills", "greet"),
        ("home/skills/fixed/SKILL.md", LEARNED, "fixed"),
    ):
        file, copy = File(owner, "skills", original), File(owner, "skills", f"{target}/{name}/SKILL.md")
        assert [place["id"] for place in (await file.page())["copy_to"]] == [target]
        assert await file.post("copy", to=target) == ""
        assert (await file.post("copy", to=target)).startswith("400")
        assert await copy.save((await copy.open())["text"] + "From the copy.\n") == ""
        assert "From the copy." in await ask(telegram, f"/{name} Ada")
    assert "Greet Ada." in await ask(telegram, "/greet Ada")
    assert os.listdir(daemon.home / "skills/greet") == ["SKILL.md"]
    assert await File(owner, "skills", f"{LEARNED}/fixed/SKILL.md", "notes.txt").save("Mine.") == ""
    assert "From the copy." not in (BUNDLED / "research/SKILL.md").read_text()


async def test_no_name_or_link_leads_out_of_a_skills_folder(daemon, visit):
    outside = daemon.folder / "outside"
    theirs = {"SKILL.md": skill("out", "private", "private"), "diary.md": "private"}
    fill(outside, theirs)
    folder = project(daemon, {".agents/skills/a/SKILL.md": skill("a"), ".agents/skills/a/.env": "A=private"})
    skills = folder / ".agents/skills"
    (skills / "a/diary.md").symlink_to(outside / "diary.md")
    (skills / "a/linked").symlink_to(outside)
    (skills / "a/again.md").symlink_to("SKILL.md")
    (skills / "out").symlink_to(outside)
    (folder / ".agents/commands").symlink_to(outside)
    (skills / "b").mkdir()
    (skills / "b/SKILL.md").symlink_to(outside / "diary.md")
    fill(daemon.folder / "dotfiles", {"SKILL.md": skill("mine")})
    (daemon.home / "skills").mkdir()
    (daemon.home / "skills/mine").symlink_to(daemon.folder / "dotfiles")
    await daemon.start()
    owner = await signed_in(daemon, visit)
    page = await owner("skills")
    assert "private" not in str(page)
    assert "agent/main/.agents/commands" not in [place["id"] for place in page["places"]]

    names = ("diary.md", "linked/diary.md", "linked/new.md", "../b/x.md", f"{outside}/diary.md", ".env", "again.md")
    files = [File(owner, "skills", f"{OWN}/a/SKILL.md", name) for name in (*names, "skill.md", "a\0b", "x" * 300)]
    files += [File(owner, "skills", f"{OWN}/out/SKILL.md", name) for name in ("", "diary.md")]
    files += [File(owner, "skills", f"agent/main/.agents/commands/{name}.md") for name in ("diary", "new")]
    for file in (*files, File(owner, "skills", f"{OWN}/b/SKILL.md")):
        page = await file.page()
        assert page["file"]["unreadable"] and "private" not in str(page), file
        assert (await file.save(skill("x")))[:3] in ("400", "403"), file
    for wrong in ("", "home/skills/../../outside/SKILL.md", f"home/skills/{outside}/SKILL.md", "home/skills/a/b.md"):
        assert (await File(owner, "skills", wrong).save(skill("x"), version="")).startswith("404")
    assert (await File(owner, "skills", "agent/main/.agents/commands/diary.md").post("remove")).startswith("403")
    assert await File(owner, "skills", f"{OWN}/out/SKILL.md").post("remove") == ""
    assert not os.path.lexists(skills / "out")
    assert {path.name: path.read_text() for path in outside.iterdir()} == theirs

    owners_link = File(owner, "skills", "home/skills/mine/SKILL.md")
    assert await owners_link.replace("Do it.", "Do more.") == await owners_link.post("remove") == ""
    assert (daemon.folder / "dotfiles/SKILL.md").read_text() == skill("mine", "Do more.")


async def test_nothing_that_a_command_leaves_among_the_skills_breaks_the_page(daemon, visit):
    skills = project(daemon, {".agents/skills/a/SKILL.md": skill("a")}) / ".agents/skills"
    odd = os.fsdecode(b"caf\xe9")
    fill(skills, {f"{odd}/SKILL.md": skill("odd"), f"a/{odd}.md": "Text.", "pipe/b.md": "", "loop/b.md": ""})
    os.mkfifo(skills / "pipe/SKILL.md")
    for name in ("ring", "a/ring", "loop/SKILL.md"):
        (skills / name).symlink_to(skills / name)
    await daemon.start()
    owner = await signed_in(daemon, visit)
    rows = (await owner("skills?from=workspace"))["rows"]
    assert [row["name"] for row in rows] == ["a", "loop", "odd", "pipe", "ring"]
    (name,) = (await File(owner, "skills", rows[0]["id"]).page())["files"]
    assert (await File(owner, "skills", rows[0]["id"], name).open())["text"] == "Text."
    for row in rows:
        file = File(owner, "skills", row["id"])
        assert (await file.page())["name"] == row["name"]
        assert await file.post("remove") == ""
    assert (os.listdir(skills), len((await owner("skills"))["removed"])) == ([], 5)


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
async def test_an_edit_during_a_command_is_neither_put_back_nor_undone(daemon, telegram, model, visit, needs, backend):
    needs(backend_works(backend), backend)
    folder = project(daemon, {f".agents/skills/{name}/SKILL.md": skill(name) for name in ("a", "b")})
    await daemon.start(sandbox={"backend": backend})
    owner = await signed_in(daemon, visit)
    command = "touch began; until [ -e began.go ]; do sleep 0.05; done"
    model.play(Answer(calls=[("shell", {"command": command})]), "Finished.")
    await telegram.say("Go on.")
    await telegram.click(await telegram.card("touch began"), "Approve")
    await until((folder / "began").exists)

    assert await File(owner, "skills", f"{OWN}/a/SKILL.md").replace("Do it.", "Edited.") == ""
    assert await File(owner, "skills", f"{OWN}/b/SKILL.md").post("remove") == ""
    assert await File(owner, "skills", "agent/main/.claude/commands/new.md").save("New.") == ""
    (folder / "began.go").touch()
    await telegram.reply("Finished.")
    await daemon.settled()
    await ask(telegram, "/undo force")
    await daemon.settled()
    assert not (folder / "began").exists()
    left = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.md")}
    assert left == {".agents/skills/a/SKILL.md": skill("a", "Edited."), ".claude/commands/new.md": "New."}
    assert "Protected" not in str(telegram.texts())


async def test_a_draft_that_changes_the_same_skill_keeps_the_edit(drafting, daemon, visit):
    name = ".agents/skills/a/SKILL.md"
    project(daemon, {name: skill("a", "One.\n\nTwo.\n\nThree.")})
    await daemon.start()
    await drafting.turn(("patch_file", {"path": name, "old_text": "Three.", "new_text": "Drafted."}))
    file = File(await signed_in(daemon, visit), "skills", f"{OWN}/a/SKILL.md")
    assert await file.replace("One.", "Edited.") == ""
    while drafting.cards():
        await drafting.decide()
    assert drafting.read(name) == skill("a", "Edited.\n\nTwo.\n\nDrafted.")


@pytest.mark.parametrize("change", ["the same line", "removal"])
async def test_a_draft_that_clashes_with_an_edit_is_not_applied_over_it(drafting, daemon, visit, change):
    name = ".agents/skills/a/SKILL.md"
    folder = project(daemon, {name: skill("a", "One.")})
    await daemon.start()
    await drafting.turn(("patch_file", {"path": name, "old_text": "One.", "new_text": "Drafted."}))
    file = File(await signed_in(daemon, visit), "skills", f"{OWN}/a/SKILL.md")
    assert await (file.post("remove") if change == "removal" else file.replace("One.", "Edited.")) == ""
    await drafting.decide()
    left = [path.read_text() for path in folder.rglob("*.md")]
    assert left == ([] if change == "removal" else [skill("a", "Edited.")])


def test_a_skill_on_another_disk_is_kept_and_put_back_whole(tmp_path, needs):
    needs(os.path.isdir("/dev/shm") and os.stat("/dev/shm").st_dev != tmp_path.stat().st_dev, "a second file system")
    other = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        fill(other, {"a/SKILL.md": skill("a"), "a/scripts/go.sh": "true"})
        (other / "a/link").symlink_to("nowhere")
        Bin(tmp_path, tmp_path).take(other / "a")
        assert os.listdir(other) == []
        (removed,) = Bin(tmp_path, tmp_path).held()
        removed.put_back()
        assert ((other / "a/scripts/go.sh").read_text(), os.readlink(other / "a/link")) == ("true", "nowhere")
        assert os.listdir(tmp_path / ".removed") == []
    finally:
        shutil.rmtree(other)
