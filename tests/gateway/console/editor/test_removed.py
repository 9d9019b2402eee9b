"""What was removed in the console: who can still reach it, and what erases it."""

import pytest

from sayso.core.agents.spec import folder_name
from tests.chatting import ask, system
from tests.core.memory.remembering import remember, save
from tests.drafting import fill
from tests.gateway.console.editor.editing import LEARNED, OWNER, OWNERS_CHAT, File, notes, signed_in, skill

EARLIER = f"{LEARNED}/earlier-notes/SKILL.md"


def holding(daemon, word):
    """The files in the home that have the word, but for the database's."""
    files = (path for path in daemon.home.rglob("*") if path.is_file() and not path.name.startswith("sayso.db"))
    return [path for path in files if word.encode() in path.read_bytes()]


def shelve(daemon, files):
    """Gives the owner's chat imported notes, as an import does where the workspace is shared."""
    shelf = daemon.workspace().parent / "skills/earlier-notes"
    fill(shelf, {".imported": "", "SKILL.md": skill("earlier-notes"), **files})


async def test_a_member_can_forget_their_own_note_after_an_owner_has_removed_the_groups(daemon, telegram, visit):
    await daemon.start()
    group = {"place": telegram.group(), "mention": True}
    await save(telegram, remember("memory", "Pay day is my birthday"), user=telegram.member, **group)
    await save(telegram, remember("memory", "Pay day is the 25th"), **group)
    owner = await signed_in(daemon, visit)
    file = File(owner, "memory", (await owner("memory"))["rows"][0]["id"])
    assert await file.post("remove") == ""

    answer = await ask(telegram, "/forget pay day", user=telegram.member, **group)
    assert "my birthday" in answer and "25th" not in answer
    assert await file.post("put-back", id=(await file.page())["removed"][0]["id"]) == ""
    assert (await file.open())["text"] == "- Pay day is the 25th\n"


@pytest.mark.parametrize("name", ["", "2025/may.md"], ids=["the skill", "one file"])
async def test_forget_reaches_imported_notes_that_were_removed_as_a_skill(daemon, telegram, visit, name):
    shelve(daemon, {"2025/may.md": "Planted beans\nSaw the dentist\n"})
    fill(daemon.workspace().parent, {"skills/teeth/SKILL.md": skill("teeth", "Ring the dentist.")})
    await daemon.start()
    owner = await signed_in(daemon, visit)
    assert await File(owner, "skills", EARLIER, name).post("remove") == ""
    assert await File(owner, "skills", f"{LEARNED}/teeth/SKILL.md").post("remove") == ""
    assert "Saw the dentist" in await ask(telegram, "/forget dentist")
    assert (len(holding(daemon, "beans")), holding(daemon, "Saw the dentist")) == (1, [])
    assert holding(daemon, "Ring the dentist.")


async def test_the_terminal_reaches_a_persons_removed_notes(daemon, visit):
    shelve(daemon, {"more-USER.md": "- Likes quince jam\n"})
    notes(daemon, OWNER, "- Likes quince\n")
    await daemon.start()
    owner = await signed_in(daemon, visit)
    assert await File(owner, "memory", OWNERS_CHAT, "skills/earlier-notes/more-USER.md").post("remove") == ""
    assert await File(owner, "memory", OWNER).post("remove") == ""
    assert (await daemon.cli("memory", "remove", "--person", "telegram:1001", "quinc", "--yes")).code == 0
    assert holding(daemon, "quince") == []


async def test_it_is_backed_up_and_goes_when_its_person_is_erased(daemon, telegram, visit):
    theirs = folder_name(member := telegram.id_of(telegram.member))
    fill(daemon.home / "instances/main" / theirs, {"skills/jam/SKILL.md": skill("jam", "Boil quince.")})
    fill(daemon.home / "instances/main" / theirs / "workspace/memory", {".imported": "", "may.md": "Picked quince\n"})
    notes(daemon, f"people/{theirs}", "- Likes quince\n")
    notes(daemon, f"instances/main/{theirs}", "- Buy quince\n")
    await daemon.start()
    owner = await signed_in(daemon, visit)
    for file in (
        File(owner, "memory", f"people/{theirs}"),
        File(owner, "memory", f"instances/main/{theirs}"),
        File(owner, "memory", f"instances/main/{theirs}", "workspace/memory/may.md"),
        File(owner, "skills", f"learned/main/{theirs}/jam/SKILL.md"),
    ):
        assert await file.post("remove") == ""
    kept = holding(daemon, "quince")
    assert [".removed" in path.parts for path in kept] == [True] * 4
    assert (await daemon.cli("backup", archive := str(daemon.folder / "backup.tar.gz"))).code == 0

    await daemon.kill()
    assert (await daemon.cli("people", "erase", member, "--yes")).code == 0
    assert holding(daemon, "quince") == [] == list(daemon.home.rglob(theirs))

    assert (await daemon.cli("restore", "-y", archive)).code == 0
    await daemon.start()
    owner = await signed_in(daemon, visit)
    await owner("skills/put-back", {"id": (await owner("skills"))["removed"][0]["id"]})
    assert "Boil quince." in await ask(telegram, "/jam", user=telegram.member)


async def test_no_agent_loads_or_reads_it_and_no_card_shows_it(drafting, daemon, telegram, model, visit):
    project = drafting.workspace
    fill(project, {".agents/skills/jam/SKILL.md": skill("jam", "Boil quince.", "Makes preserves.")})
    daemon.configure(agents={"main": {"dir": str(project), "workspace": str(project)}})
    await daemon.start()
    owner = await signed_in(daemon, visit)
    assert await File(owner, "skills", "agent/main/.agents/skills/jam/SKILL.md").post("remove") == ""
    (kept,) = holding(daemon, "quince")
    (project / ".agents/skills/linked").symlink_to(kept.parent)

    steps = (f"cat {kept}; touch made", ("read_file", {"path": str(kept)}), ("skill_view", {"name": "jam"}))
    results = await drafting.turn(*steps, user=telegram.member)
    assert len(results) == 3 and "quince" not in str(results)
    assert "Makes preserves." not in system(model.requests[-1])
    (card,) = drafting.cards()
    assert [line for line in card.text.splitlines() if line.startswith("+++")] == ["+++ b/made"]
