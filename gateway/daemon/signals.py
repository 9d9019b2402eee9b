"""What SIGTERM, SIGINT and SIGHUP ask of the daemon."""

import asyncio
import contextlib
import logging
import os
import signal
import threading

log = logging.getLogger(__name__)

DEADLINE = 25.0
"""Seconds from a stop to the end of the process, whatever is stuck. Service files allow 30."""


class Signals:
    """Turns the process's signals into the events `stop` and `reload`."""

    def __init__(self) -> None:
        self.stop, self.reload = asyncio.Event(), asyncio.Event()
        self._terminal, self._stopping = os.isatty(2), False
        self._loop = asyncio.get_running_loop()
        self._loop.add_signal_handler(signal.SIGHUP, self._hung_up)

    def drain_on_stop(self) -> None:
        """Until this is called there is nothing to drain, and a stop ends the process as usual."""
        for number in (signal.SIGINT, signal.SIGTERM):
            # Not through the event loop, which an agent's own code may be blocking.
            signal.signal(number, lambda received, _: self._stopped(received))

    def _stopped(self, number: int) -> None:
        if not self._stopping:
            self._stopping = True
            _give_up_in(DEADLINE, f"Still not stopped after {DEADLINE:g} seconds")
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._drain)
        elif number == signal.SIGINT:
            _give_up_in(0, "Interrupted again")

    def _drain(self) -> None:
        log.info("Stopping: running turns get a few seconds, and go on at the next start")
        self.stop.set()

    def _hung_up(self) -> None:
        if self._terminal and not os.isatty(2):  # The terminal has closed, which is SIGHUP's older meaning.
            self._stopped(signal.SIGHUP)
        else:
            self.reload.set()


def _give_up_in(seconds: float, why: str) -> None:
    """As safe as any crash: all that was accepted is in the store."""

    def end() -> None:
        log.warning("%s, so Sayso ends now.", why)
        os._exit(1)

    timer = threading.Timer(seconds, end)
    timer.daemon = True
    timer.start()
