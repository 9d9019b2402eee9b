"""Whatever a draft does to plain files is applied exactly, is undone exactly, and overwrites nobody's edit."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.core.drafts import random_changes
from tests.core.drafts.random_changes import PERSONS, Changer, paths_in, picture, remove
from tests.core.drafts.steps import during
from tests.daemon import SAYSO
from tests.workbench import without_root

CASES = 16
STEPS = 3


@pytest.fixture(params=["without root", pytest.param("as it is", marks=pytest.mark.slow)])
async def started(request, drafting, monkeypatch, needs, tmp_path):
    """`drafting` with its daemon running, and a function that gives the command for a job of `random_changes`."""
    if request.param == "without root":
        needs(os.geteuid() or shutil.which("setpriv"), "setpriv")
        monkeypatch.setattr("tests.daemon.SAYSO", without_root(SAYSO))
    (tmp_path / "lent").mkdir()
    script = shutil.copy(random_changes.__file__, tmp_path / "lent")
    await drafting.daemon.start(sandbox={"read_only": [str(Path(script).parent)]})
    return drafting, lambda job: f"python3 -I -S {script} {job}"


def begin(workspace, seed):
    for path in workspace.iterdir():
        remove(str(path))
    Changer(workspace, seed).fill()
    return picture(workspace)


def as_applied(drafted, original):
    """Pipes never apply, and nor do setuid, setgid and sticky bits. Those of a folder or an untouched file stay."""
    expected = {}
    for path, (kind, mode, content) in drafted.items():
        was = original.get(path, [None])
        if kind == "folder" and was[0] == "folder":
            expected[path] = [kind, mode & 0o777 | was[1] & ~0o777, content]
        elif kind != "special":
            expected[path] = was if was == [kind, mode, content] else [kind, mode & 0o777, content]
    return expected


def persons_lines(workspace):
    return {line for _, _, content in picture(workspace).values() for line in re.findall(r"person \w+", content)}


async def test_the_applied_tree_is_the_draft_and_the_undone_one_is_the_original(started, stride):
    drafting, command = started
    workspace = drafting.workspace
    for seed in range(0, CASES, stride):
        original = begin(workspace, seed)
        steps = [command(f"{seed}.{step}") for step in range(STEPS)]
        *outputs, drafted = await drafting.turn(*steps, command("picture"))
        assert outputs == ["(no output)"] * STEPS, seed
        assert picture(workspace) == original, seed

        await drafting.decide()
        applied = picture(workspace)
        assert applied == as_applied(json.loads(drafted), original), (seed, drafting.platform.texts()[-2:])
        assert not drafting.cards(), seed
        for path in paths_in(workspace):
            assert not [name for name in os.listxattr(path, follow_symlinks=False) if name.startswith("user.")], seed

        told = await drafting.command("/undo")
        assert picture(workspace) == original, (seed, told)
        told = await drafting.command("/redo")
        assert picture(workspace) == applied, (seed, told)


async def test_no_edit_of_a_persons_is_lost(started, stride):
    drafting, command = started
    workspace = drafting.workspace
    for seed in range(0, CASES, stride):
        begin(workspace, seed)
        person = Changer(workspace, f"person {seed}", PERSONS)
        for step in range(STEPS):
            async with during(drafting, command(f"{seed}.{step}"), signal=f"{seed}-{step}"):
                person.change(3 if step == seed % STEPS else 0)
            person.change(3)
        before, written = picture(workspace), persons_lines(workspace)
        if seed % 3 and drafting.cards():  # This card was drawn before the person's last edits.
            await drafting.decide()
            assert persons_lines(workspace) >= written, seed
            before = picture(workspace)

        _, drafted = await drafting.turn(command("mend"), command("picture"))
        if drafting.cards():
            await drafting.decide()
        assert persons_lines(workspace) >= written, seed
        assert picture(workspace) == as_applied(json.loads(drafted), before), (seed, drafting.platform.texts()[-2:])
        assert not drafting.cards(), seed
        await drafting.command("/draft discard")
