"""What commands, reports and counters say while a draft waits."""

import re

from tests.core.drafts.programs import run
from tests.drafting import fill


async def test_commands_say_what_becomes_of_a_waiting_draft(drafting, telegram, model, connect):
    fill(drafting.workspace, {"old.txt": "old\n"})
    daemon = await drafting.daemon.start()
    http = await connect(daemon)
    await http.get("/metrics")
    model.play(run("rm old.txt; mkdir -p node_modules/a; touch new.txt node_modules/a/b"), "Done.")
    await drafting.command("/code Tidy up")
    answer, report, card = telegram.messages()[-3:]
    listed = report.text.partition("Commands run")[0]
    assert (answer.text, card.is_card, "node_modules" in listed) == ("Done.", True, False)
    for line in ("Files changed in the draft", "new.txt (new)", "old.txt (deleted)"):
        assert line in listed

    assert "Waiting for a card to be decided. The draft has changes" in await drafting.command("/status")
    assert "The draft is kept" in await drafting.command("/stop")
    assert not drafting.cards()
    way_back = re.search(r"/resume \w+", await drafting.command("/new"))[0]
    assert "draft" not in await drafting.command("/status")
    assert "It has a draft that is not applied" in await drafting.command(way_back)
    await drafting.command("/draft apply")
    await drafting.decide()
    assert (drafting.workspace / "new.txt").exists()
    assert await drafting.command("/stop") == "Stopped."
    assert sum("From the journal" in text for text in telegram.texts()) == 1
    counted = re.findall(r"^sayso_turns_total.*", (await http.get("/metrics")).text, re.M)
    assert counted == ['sayso_turns_total{agent="main",ending="done"} 1.0']


async def test_the_last_commands_outlast_a_summary(drafting):
    await drafting.daemon.start()
    await drafting.turn("touch early")
    await drafting.turn(*["ls"] * 2)
    await drafting.command("/compress")
    assert drafting.daemon.query("""SELECT 1 FROM journal WHERE data LIKE '%"kind":"summary"%'""")
    await drafting.turn("touch late; exit 3")
    (card,) = drafting.cards()
    assert "exit 0  touch early" in card.text
    assert "exit 3  touch late; exit 3" in card.text
