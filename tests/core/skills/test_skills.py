"""Skills in the real daemon: found, started, learned and promoted."""

import json
import subprocess

from tests.chatting import ask, offered, system
from tests.standins.model import Answer, do


def text(name, body="Steps.", description="A test skill", more=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n"


def save(folder, content):
    folder.mkdir(parents=True)
    (folder / "SKILL.md").write_text(content)
    return folder


async def test_skills_are_indexed_loaded_and_started(daemon, telegram, model):
    agent, home = daemon.folder / "agent", daemon.home / "skills"
    more = "trigger: /ship\nallowed-tools: Read\n"
    own = save(agent / ".agents/skills/ops/deploy-site", text("deploy-site", "AGENT STEPS", more=more))
    save(home / "deploy-site", text("deploy-site", "HOME STEPS"))
    mine = save(home / "research", text("research", description="My own research"))
    save(home / "stop", text("stop"))
    save(home / "broken", "no front matter")
    (own / "notes.md").write_text("REFERENCE")
    (mine / "run.sh").write_text("echo from-the-script")
    await daemon.start(agents={"main": {"dir": str(agent)}}, approvals={"mode": "off"}, review={"enabled": False})

    await ask(telegram, "hi")
    prompt = system(model.requests[-1])
    assert "- research: My own research" in prompt
    assert "- diagnose: " in prompt
    assert "STEPS" not in prompt
    assert str(home / "broken" / "SKILL.md") in daemon.log
    assert "/deploy-site, /ship: A test skill" in await ask(telegram, "/skills")
    assert await ask(telegram, "/stop") == "Stopped."

    assert "AGENT STEPS" in await ask(telegram, do("skill_view", name="deploy-site"))
    assert "REFERENCE" in await ask(telegram, do("skill_view", name="deploy-site", file="./notes.md"))
    assert "has no file" in await ask(telegram, do("skill_view", name="research", file="../../config.toml"))
    assert "closest are: deploy-site" in await ask(telegram, do("skill_view", name="deploy-stie"))
    ran = await ask(telegram, do("shell", command=f"sh {mine}/run.sh; echo x > {mine}/made"))
    assert "from-the-script" in ran
    assert not (mine / "made").exists()

    for command in ("/deploy-site", "/deploy_site", "/ship"):
        answer = await ask(telegram, f"{command} to staging")
        assert "AGENT STEPS" in answer
        assert "to staging" in answer
        assert offered(model.requests[-1]) == {"read_file", "skill_view"}
    assert "no tool named 'shell'" in await ask(telegram, "/ship\n" + do("shell", command="true"))
    await ask(telegram, "and now?")
    assert "shell" in offered(model.requests[-1])


async def test_a_learned_skill_needs_a_card_and_stays_in_its_chat_until_promoted(daemon, telegram, model):
    await daemon.start(approvals={"mode": "auto"}, review={"enabled": False})
    member = {"user": telegram.member}
    create = {"action": "create", "name": "backup", "content": text("backup", "Run rsync.")}
    model.play(Answer(calls=[("skill_manage", create)]))
    await telegram.say("/learn the backup")
    card = await telegram.card("+Run rsync.")
    assert "Distil this conversation" in model.seen()
    assert "the backup" in model.seen()
    assert not list(daemon.home.rglob("SKILL.md"))
    await daemon.settled()
    await daemon.restart()
    await telegram.click(card, "Approve")
    await telegram.reply("Saved the skill backup")
    assert "- backup: " in system(model.requests[-1])

    await telegram.say(do("skill_manage", action="patch", name="backup", old_text="rsync", content="restic"))
    await telegram.click(await telegram.card("-Run rsync.\n+Run restic."), "Approve")
    await telegram.reply("Saved the skill backup", count=2)
    await telegram.say(do("skill_manage", action="delete", name="backup"))
    await telegram.click(await telegram.card("-Run restic."), "Deny")
    await telegram.reply("denied it")
    for arguments, refusal in (
        (create | {"name": "../up"}, "lower-case letters"),
        (create | {"file": "../up.md"}, "inside the skill"),
        (create | {"name": "other"}, "must be other"),
        (create | {"content": "no front matter"}, "must start with"),
        ({"action": "patch", "name": "backup", "old_text": "absent"}, "does not occur in SKILL.md"),
        ({"action": "delete", "name": "research"}, "only an owner can remove"),
    ):
        assert refusal in await ask(telegram, do("skill_manage", **arguments))

    assert "no skill named" in await ask(telegram, do("skill_view", name="backup"), **member)
    assert "backup" not in system(model.requests[-1])
    (learned,) = daemon.home.rglob("SKILL.md")
    assert "Run restic" not in await ask(telegram, do("shell", command=f"cat {learned}"), **member)
    assert "learned by main/telegram:1001" in (await daemon.cli("skills", "list")).out

    await telegram.say("/skills promote backup")
    await telegram.click(await telegram.card("every chat"), "Approve")
    await telegram.reply("Every chat now has the skill backup")
    assert "Run restic." in await ask(telegram, "/backup", **member)
    assert "- backup: " in system(model.requests[-1])

    # A member's change to a shared skill is a copy of their own, and they can't promote it themselves.
    await telegram.say(do("skill_manage", action="patch", name="backup", old_text="restic", content="tar"), **member)
    await telegram.click(await telegram.card("+Run tar."), "Approve")
    await telegram.reply("Saved the skill", telegram.dm(telegram.member))
    await telegram.say("/skills promote backup", **member)
    await telegram.card("every chat")
    assert "Run restic." in (daemon.home / "skills/backup/SKILL.md").read_text()
    assert "--force" in (await daemon.cli("skills", "promote", "backup")).err
    assert (await daemon.cli("skills", "promote", "backup", "--force")).code == 0
    assert "Run tar." in (daemon.home / "skills/backup/SKILL.md").read_text()


async def test_skills_are_added_from_a_folder_or_a_repository_and_removed(daemon):
    repository = daemon.folder / "collection"
    save(repository / "skills/one", text("one"))
    save(repository / "skills/two", text("two"))
    (daemon.folder / "private").write_text("PRIVATE")
    (repository / "skills/two/link").symlink_to(daemon.folder / "private")
    for arguments in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm skills"):
        subprocess.run(["git", *arguments.split()], cwd=repository, env=daemon.env, check=True)

    assert "Added one" in (await daemon.cli("skills", "add", "collection/skills/one")).out
    assert "exists already" in (await daemon.cli("skills", "add", repository.as_uri())).err
    assert "Added two" in (await daemon.cli("skills", "add", repository.as_uri(), "--name", "two")).out
    assert "PRIVATE" not in (daemon.home / "skills/two/link").read_text()
    assert "neither a folder nor a Git URL" in (await daemon.cli("skills", "add", "missing")).err
    assert (await daemon.cli("skills", "remove", "one")).code == 0
    assert "no skill named research" in (await daemon.cli("skills", "remove", "research")).err
    rows = json.loads((await daemon.cli("skills", "list", "--json")).out)
    assert [row["name"] for row in rows if row["source"] == "home"] == ["two"]
