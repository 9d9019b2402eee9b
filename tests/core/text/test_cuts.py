"""Whatever is cut says so, and the rest is where it says."""

import json
import re

from tests.chatting import ask, system
from tests.standins.model import Answer


async def test_a_skill_that_the_index_leaves_out_can_be_found(daemon, telegram, model):
    for number in range(800):
        (folder := daemon.home / "skills" / f"a-rather-long-skill-name-{number:03}").mkdir(parents=True)
        subject = "zebras" if number == 799 else f"subject {number}"
        (folder / "SKILL.md").write_text(f"---\ndescription: All about {subject}\n---\nSteps of {number}.\n")
    await daemon.start()
    calls = [("skill_view", {"name": name}) for name in ("zebras", "*", "a-rather-long-skill-name-799")]
    model.play(Answer(calls=calls), "Found.")
    assert await ask(telegram, "find it") == "Found."
    prompt = system(model.requests[0])
    shown = len(re.findall(r"a-rather-long-skill-name-\d{3}", prompt))
    assert "name-799" not in prompt
    assert f"These are {shown} of 805 skills" in prompt
    assert "Give skill_view a word as the name to search them all, or * to list them all" in prompt
    searched, listed, read = (m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool")
    assert searched.splitlines()[1:] == ["- a-rather-long-skill-name-799: All about zebras"]
    assert len(listed.splitlines()[1:]) == 805
    assert "Steps of 799." in read
    assert searched.startswith("Skills that match 'zebras'")
    results = daemon.query("SELECT json_extract(data, '$.status') AS status FROM journal WHERE status IS NOT NULL")
    assert results == [("ok",)] * 3


async def test_the_audit_log_and_the_prompt_say_where_the_rest_is(daemon, telegram, model):
    rules = daemon.workspace() / "AGENTS.md"
    rules.write_text("".join(f"Rule {number:014}\n" for number in range(1, 4001)))
    await daemon.start(approvals={"mode": "off"})
    model.play(Answer(calls=[("shell", {"command": "seq 3000 # " + "and so on " * 9})]), "Counted.")
    assert await ask(telegram, "count") == "Counted."
    assert f"The rest is in {rules.resolve()}, from line 3001" in system(model.requests[0])
    assert "Rule 00000000003000\n" in system(model.requests[0])

    output = json.loads((await daemon.cli("audit", "--json")).out)["output"]
    command = re.search(r"\n\[Cut after 2,000 of 13,\d+ characters\. `sayso (.*)` has all of it", output)[1]
    assert "\n".join(map(str, range(1, 3001))) in (await daemon.cli(*command.split())).out
    assert "--json shows it whole" in (await daemon.cli("audit")).err


async def test_the_end_of_a_long_announcement_reaches_the_chats_model(daemon, telegram, model):
    await daemon.start()
    model.play("word " * 12_000 + "FINIS", "Noted.")
    await telegram.say("/schedule in 1s: write the report")
    await telegram.file("answer.md")
    assert await ask(telegram, "how did it end?") == "Noted."
    assert re.search(r"too long to show.*\n(> .*\n)+> .*FINIS$", model.seen(), re.M)
