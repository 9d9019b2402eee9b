"""The benchmark of a draft's review still runs."""

import shutil
import subprocess
import sys

import pytest

from bench.daemons import ROOT
from tests.drafting import overlay_works


@pytest.mark.slow
def test_a_small_run_fills_the_table(needs):
    needs(shutil.which("chromium") and overlay_works(), "chromium, bubblewrap, and an overlay in a user namespace")
    command = [sys.executable, "-m", "bench.review", "--files", "60", "--cards", "60", "--tries", "1"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert len(run.stdout.split("\n\n")[1].splitlines()[2:]) == 9
