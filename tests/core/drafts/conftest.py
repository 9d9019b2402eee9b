"""The fixtures that several of the tests of drafts share."""

import contextlib
import subprocess
import sys

import pytest

from tests.chaos.disk import UNSHARE, Disk, in_namespace, namespace_env
from tests.daemon import ROOT


@pytest.fixture
def small_disk(request, drafting):
    """Puts a folder on a small disk. That takes a mount namespace, so outside one this runs the test again in one.

    It is then None, and the test has nothing left to do.
    """
    if not in_namespace():
        command = [*UNSHARE, sys.executable, "-m", "pytest", "-q", "-m", "slow", request.node.nodeid]
        ran = subprocess.run(command, cwd=ROOT, env=namespace_env(), capture_output=True, text=True)
        assert ran.returncode == 0 and "1 passed" in ran.stdout, ran.stdout + ran.stderr
        yield None
        return
    with contextlib.ExitStack() as stack:

        def mount(folder):
            folder.mkdir(exist_ok=True)
            disk = Disk(folder)
            stack.callback(disk.close)
            return disk

        yield mount
