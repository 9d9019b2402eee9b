"""Moves the wall clock of each Python process that has this folder on its path. See `Daemon.move_clock`."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["CLOCK_AHEAD"]), tick=True).start()
