"""How many taps it takes to install a package, fix the code, test it, commit, and push with a token."""

import subprocess
import sys

import pytest

from tests.drafting import git, make_repository

pytestmark = pytest.mark.slow

PROJECT = {
    ".gitignore": ".venv\n__pycache__\n",
    "price.py": "PRICE = 0\n",
    "check.py": "import sys, doubling, price\nprint(doubling.double(price.PRICE) == int(sys.argv[1]) and 'Passed.')\n",
}


async def test_the_whole_job_takes_two_taps_and_one_from_then_on(drafting, daemon, telegram, model, sites):
    index, forge = await sites.start(), await sites.start("127.0.0.2", private=True)
    workspace = drafting.workspace
    make_repository(workspace, PROJECT)
    git(workspace, "remote", "add", "origin", forge.add_repository())
    subprocess.run([sys.executable, "-m", "venv", workspace / ".venv"], check=True)
    sites.introduce(daemon, forge)
    await daemon.start(sandbox={"read_only": [sys.base_prefix]})

    def job(price, package):
        install = f".venv/bin/pip install --force-reinstall --index-url {index.url}/simple/ {package}"
        return [
            ("shell", {"command": install, "hosts": [index.host]}),
            ("patch_file", {"path": "price.py", "old_text": str(price - 1), "new_text": str(price)}),
            f".venv/bin/python check.py {2 * price}",
            f"git commit -qam 'Charge {price}'",
            ("shell", {"command": "git push -u origin main", "secrets": ["FORGE_TOKEN"]}),
        ]

    def assert_done(price, taps):
        assert not drafting.cards()
        assert sum(message.is_card for message in telegram.messages()) == taps
        assert model.seen().count("Successfully installed doubling") == model.seen().count("Passed.") == price
        assert git(forge.repository(), "show", "main:price.py") == f"PRICE = {price}"
        assert git(workspace, "rev-parse", "HEAD") == git(forge.repository(), "rev-parse", "main")
        assert git(workspace, "status", "--short") == ""
        assert not index.saw_token

    await drafting.turn(*job(1, "doubling"))
    assert index.connections == 0
    assert index.host in (await drafting.decide("Always allow")).text
    assert forge.connections == 0
    card = await drafting.decide()
    assert all(part in card.text for part in ("price.py", "Charge 1", "git push", forge.host, "FORGE_TOKEN"))
    assert_done(1, taps=2)
    assert git(workspace, "status", "--short", "--branch") == "## main...origin/main"

    await daemon.restart()
    await drafting.turn(*job(2, "doubling==1.0.0"))  # The grant is for the host, whatever the command.
    await drafting.decide()
    assert_done(2, taps=3)
