"""The lock on a home."""

import os
import signal

from sayso.gateway.daemon.lock import lock_home


def test_a_child_that_has_not_yet_run_its_program_keeps_no_lock(tmp_path):
    with lock_home(tmp_path):
        child = os.fork()
        while child == 0:
            signal.pause()
    try:
        with lock_home(tmp_path):
            assert (tmp_path / "sayso.lock").read_text() == str(os.getpid())
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
