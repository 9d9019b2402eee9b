"""Reads from the host in a thread that may never come back, as when it touches a dead network mount.

The daemon's pool has only a few threads, which every chat needs, and the daemon can't end before they have.
"""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from ...contracts.tools import ToolError

T = TypeVar("T")

PATIENCE = 30
"""Seconds for one reading."""


async def read_host(what: str, read: Callable[[], T], discard: Callable[[T], object] = lambda _: None) -> T:
    """What `read` gives. `what` names that in the error, and `discard` gets it if it comes too late."""
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            outcome.set_result(read())
        except Exception as error:
            outcome.set_exception(error)

    def discard_outcome(_: Future[T]) -> None:
        if not outcome.exception():
            discard(outcome.result())

    threading.Thread(target=work, name="host-view", daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(outcome), PATIENCE)
    except (TimeoutError, asyncio.CancelledError) as error:
        outcome.add_done_callback(discard_outcome)
        if isinstance(error, asyncio.CancelledError):
            raise
        raise ToolError(
            f"{what} could not be read in {PATIENCE} seconds. A mount may be hung, or the host overloaded."
        ) from None
