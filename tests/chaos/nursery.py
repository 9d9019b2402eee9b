"""Runs `sayso run` in a new process for each line of its input, and prints that process's id and then its exit code.

The imports are done once, before the forks, or a thousand kills would be mostly a thousand imports.
"""

import importlib
import os
import select
import signal
import sys

from sayso.gateway.cli._main import main
from tests.chaos.sabotage import SABOTAGE

_HEAVY = ("gateway.cli.run", "gateway.http.server", "core.shell.judge", "core.providers.remote")


def serve(sabotage):
    adapters = (f"channels.{name}.adapter" for name in ("telegram", "slack", "discord"))
    for name in (*_HEAVY, *adapters, "gateway.daemon.wiring"):
        importlib.import_module(f"sayso.{name}")
    if sabotage:
        SABOTAGE[sabotage]()
    while os.read(0, 1):
        if not (child := os.fork()):
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(2, 1)
            main(["run"], prog_name="sayso")
        print(child, flush=True)
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            if select.select([0], [], [], 0.02)[0]:  # The driver is gone.
                return os.kill(child, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(ended[1]), flush=True)


if __name__ == "__main__":
    serve("".join(sys.argv[1:]))
