"""What a draft does in a roundabout way still stands out on a card, and shows no secret."""

import os

import pytest

from tests.drafting import fill, git, make_repository

pytestmark = pytest.mark.slow

DEFINES = "May change what defines the agent or its policy"


async def test_auto_asks_about_what_changes_protected_files_in_a_roundabout_way(drafting):
    workspace = drafting.workspace
    os.symlink("v1", workspace / "current")
    os.symlink("current/rules.md", workspace / "AGENTS.md")
    make_repository(workspace, {"v1/rules.md": "Be careful.\n"})
    git(workspace, "init", "-q", "--bare", "origin")
    (workspace / "__pycache__").mkdir()
    await drafting.daemon.start(approvals={"mode": "auto"})
    through_a_cache = "mkdir -p x/y/z; rmdir __pycache__; ln -s x/y/z __pycache__; ln -s __pycache__/../../other out"
    warnings = {
        "mkdir v2; echo Other. > v2/rules.md; ln -sfn v2 current": "or to its policy: current.",
        through_a_cache: "Links out of the workspace, or to its policy: out.",
        "echo true > origin/hooks/post-receive": f"{DEFINES}: origin/hooks/post-receive.",
        "mkdir .agents; touch .agents/run.sample": f"{DEFINES}: .agents, .agents/run.sample.",
        "mv .git /tmp/git; cp -a /tmp/git .git; git commit -q --amend -m Other": "whole history is replaced: .git.",
    }
    for command, warning in warnings.items():
        await drafting.turn(command)
        assert warning in (await drafting.decide("Deny")).text

    await drafting.turn("mkdir -p bin hooks; touch hooks/use.js; ln -s ../hooks/use.js bin/use")
    assert (workspace / "bin/use").exists()


async def test_a_draft_neither_unmasks_a_secret_nor_hides_its_code_behind_a_mask(drafting):
    daemon = drafting.daemon
    make_repository(drafting.workspace, {"a": "1\n"})
    fill(drafting.workspace, {".env": "API_KEY=zq81Hs7Lk20vXw9Tt\n"})
    (drafting.workspace / "windows.env").write_text("DB_PASSWORD=Wn83kdLq02mZx7\r\n", encoding="utf-16")
    await daemon.start()
    hides = "printf 'touch%s\\n' Marker9x1Zq > run.sh; (printf API_TOKEN=; cat run.sh) > /tmp/.env"
    await drafting.turn(hides, "cp windows.env copy.txt")
    card = await drafting.decide("Deny")
    assert "Masked as a secret: copy.txt, run.sh." in card.text
    assert "+DB_PASSWORD=[secret:DB_PASSWORD]" in card.text

    await drafting.turn("git switch -qc other; cp .env key; git add key; git commit -qm Key")
    assert "Masked as a secret: key." in (await drafting.decide("Deny")).text

    await drafting.turn("for n in $(seq 1100); do echo TOKEN_$n=Zx81k${n}Lq02mWv7; done > /tmp/.env")
    assert await drafting.turn("cat .env") == ["API_KEY=[secret:API_KEY]"]


async def test_a_link_where_conflicts_are_put_aside_is_not_followed_and_holds_nothing_up(drafting, tmp_path):
    (tmp_path / "outside").mkdir()
    fill(drafting.workspace, {"picture": "first\0"})
    await drafting.daemon.start()
    await drafting.turn(f"ln -s {tmp_path}/outside /tmp/conflicts; printf 'ours\\0' > picture")
    fill(drafting.workspace, {"picture": "theirs\0"})
    assert await drafting.turn("cat picture /tmp/conflicts-*/picture | tr '\\0' ,") == ["theirs,ours,"]
    assert not list((tmp_path / "outside").iterdir())
