"""Scratch space is measured from outside a sandbox whose mounts change while it starts."""

import contextlib
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil

from sayso.core.sandbox.bubblewrap import launching as bubblewrap
from sayso.core.sandbox.resources.limits import CommandLimits
from sayso.core.sandbox.view import SYSTEM, View, real
from tests.workbench import backend_works


def test_the_hosts_files_are_never_taken_for_a_starting_commands(needs):
    needs(backend_works("bubblewrap"), "a working bubblewrap")
    view = View(Path("/"), {real(path): "read" for path in SYSTEM if Path(path).exists()})
    readings = set()
    for _ in range(150):
        with ExitStack() as stack:
            launcher = bubblewrap.launcher("bwrap", view, CommandLimits(100, 20), stack)
            started = subprocess.Popen([*launcher.argv, "sleep", "0.01"], pass_fds=launcher.descriptors)
            # Its children are found too slowly to catch their start, but their ids are usually the next ones.
            guessed = [started.pid + 1]
            while started.poll() is None:
                reading = launcher.measure_scratch(guessed)
                with contextlib.suppress(psutil.Error):
                    if reading and psutil.Process(guessed[0]).ppid() == started.pid:
                        readings.add(reading)
    assert 0 < max(readings) < 100_000
