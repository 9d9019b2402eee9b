"""What `sayso.testing` promises its users. `tests/test_packaging.py` runs its whole suite from an install."""

import os
import re
import subprocess
import sys

from sayso.gateway.testing.suite.fixtures import ABILITIES
from sayso.testing import Daemon, Platform
from tests.daemon import ROOT, SOURCE

PROJECT = """
import pytest
from sayso.testing import ChannelSuite, Platform

class Pager(Platform):
    name = "pager"
    has_groups = has_topics = has_guests = has_buttons = has_uploads = has_previews = has_backlog = False

class Absent(Platform):
    name = "absent"
    marks = (pytest.mark.skip(reason="its server is not installed"),)

class TestPager(ChannelSuite):
    platform_class = Pager

class TestAbsent(ChannelSuite):
    platform_class = Absent

class TestNothing(ChannelSuite):
    pass
"""


def python(*arguments, cwd):
    env = {"PYTHONPATH": str(SOURCE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_each_test_that_is_left_out_says_why(tmp_path):
    (tmp_path / "test_pager.py").write_text(PROJECT)
    options = ("-p", "pytest_asyncio.plugin", "--setup-plan", "--continue-on-collection-errors", "-rs")
    report = python("-m", "pytest", *options, cwd=tmp_path)
    assert "Set TestNothing.platform_class to your subclass of Platform." in report
    assert "its server is not installed" in report
    reasons = " ".join(re.findall(r"^SKIPPED .* needs Pager\.(.*)", report, re.M))
    assert set(re.findall(r"has_(\w+)", reasons)) == set(ABILITIES) - {"history"}
    assert "test_a_private_chat[pager] (fixtures used" in report
    assert "test_a_private_chat[absent] (fixtures used" not in report


def test_sayso_needs_no_pytest_and_the_suite_names_its_extra(tmp_path):
    program = "import sys; sys.modules['pytest'] = None; from sayso import *; print('loaded'); import sayso.testing"
    printed = python("-c", program, cwd=tmp_path)
    assert printed.startswith("loaded\n")
    assert 'sayso.testing needs pytest: pip install "sayso[testing]"' in printed


def test_the_daemon_gets_the_users_packages_and_none_of_their_settings(tmp_path, monkeypatch):
    for name in ("HOME", "SAYSO_HOME", "SLACK_BOT_TOKEN", "OPENAI_API_KEY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, "the user's own")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(["src", "/packages"]))
    monkeypatch.chdir(tmp_path)
    env = Daemon(tmp_path / "daemon", None).env
    assert "the user's own" not in env.values()
    assert env["PYTHONPATH"].split(os.pathsep) == [str(tmp_path / "src"), "/packages"]


def test_the_manual_names_every_ability_and_trait():
    declared = {name for name, value in vars(Platform).items() if isinstance(value, bool)}
    section = (ROOT / "docs/plugins.md").read_text().partition("| Ability |")[2].partition("| Fixture |")[0]
    assert set(re.findall(r"^\| `(\w+)`", section, re.M)) == declared
