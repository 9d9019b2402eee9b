"""An applied draft has an exact record for `/undo`, whatever the limits in [undo] say."""

from tests.core.drafts.random_changes import picture
from tests.drafting import fill, make_repository


async def test_drafts_that_applied_unasked_are_put_back_in_order_after_a_restart(drafting):
    workspace = drafting.workspace
    fill(workspace, {"large": "x" * 2_000_000, "src/a.txt": "old\n", "node_modules/pad/index.js": "old\n"})
    await drafting.daemon.start(approvals={"mode": "auto"}, undo={"max_megabytes": 1, "max_files": 1})
    states = [picture(workspace)]
    for command in ("rm -r large src; echo file > src; echo new > node_modules/pad/index.js", "rm -r *; touch b"):
        await drafting.turn(command)
        assert not drafting.cards()
        states.append(picture(workspace))
    assert list(states[2]) == ["b"]

    await drafting.daemon.restart()
    for command, state in (("/undo", 1), ("/undo", 0), ("/redo", 1), ("/redo", 2)):
        told = await drafting.command(command)
        assert picture(workspace) == states[state]
        assert "stays" not in told


async def test_undo_names_what_stays_of_a_draft(drafting, telegram):
    workspace = drafting.workspace
    make_repository(workspace, {"a.txt": "old\n", "b.txt": "old\n"})
    await drafting.daemon.start(approvals={"mode": "auto"})
    await drafting.turn(("shell", {"command": "echo new | tee a.txt b.txt; git commit -qam New", "network": True}))
    await drafting.decide()
    assert drafting.read("a.txt") == "new\n"
    fill(workspace, {"b.txt": "the person's\n"})

    told = await drafting.command("/undo")
    assert (drafting.read("a.txt"), drafting.read("b.txt")) == ("old\n", "the person's\n")
    assert "changed later (/undo force includes them): b.txt" in told
    assert told.partition("stays:\n")[2].splitlines() == [
        "- whatever a command sent over the network",
        "- commits and other changes to git's history",
    ]
