"""Keeps a channel or a service running, so that one's trouble never stops the others."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial

from ...channels.protocol import ChannelError, Retry, SendError
from ...core.contracts.store import StoreError
from ...core.loop.hooks import Service
from ..health.faults import Fault, Faults, cause
from ..inbound.intake import Intake
from ..outbound.link import Link

log = logging.getLogger(__name__)

GRACE = 10.0
"""Seconds that running turns get when Sayso stops."""
FIRST_WAIT = 0.25
LONGEST_WAIT = 120.0  # Also keeps a failing Discord adapter under its limit of 1,000 log-ins a day.
STEADY = 30.0
"""Seconds that an adapter must run for its earlier failures to be forgotten."""
_SETTLED = 5.0
_STORE_WAIT = 5.0
"""The longest wait after a failure of the store, so that a service is back soon after the store is."""


@contextlib.asynccontextmanager
async def in_background(services: Iterable[Service], faults: Faults) -> AsyncIterator[None]:
    """Run each service until it returns or the block ends.

    One that fails is started again, and is a fault if it soon fails again.
    """
    tasks = [asyncio.create_task(_keep_running(service, faults)) for service in services]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _keep_running(service: Service, faults: Faults) -> None:
    delay = 0.0
    try:
        while True:
            began = time.monotonic()
            try:
                return await service()
            except Exception as error:  # The other parts go on.
                if (task := asyncio.current_task()) and task.cancelling():
                    return log.exception("The background service %s failed as it stopped", _name(service))
                lasted, of_store = time.monotonic() - began, isinstance(error, StoreError)
                again = delay > 0 and lasted <= LONGEST_WAIT
                delay = min(delay * 2, _STORE_WAIT if of_store else LONGEST_WAIT) if again else 0.5
                problem = f"The background service {_name(service)} stopped: {cause(error)}"
                log.error("%s (starting it again in %g s)", problem, delay, exc_info=not of_store)
                if again:
                    # It has recovered once it outlasts the run that failed, unless that only waited for the store.
                    proof = 0 if of_store else min(2 * lasted, LONGEST_WAIT)
                    faults.note(service, Fault("service", problem), delay + proof + _SETTLED)
                await asyncio.sleep(delay)
    finally:
        faults.clear(service)


def _name(service: Callable[..., object]) -> str:
    """A service such as `partial(repeat, sweep)` is named by all its functions."""
    if isinstance(service, partial):
        return " ".join(_name(part) for part in (service.func, *service.args) if callable(part))
    return getattr(service, "__name__", type(service).__name__)


async def supervise(link: Link, host: Intake, delay: float = FIRST_WAIT) -> None:
    name = link.channel.name
    while True:
        began = time.monotonic()
        try:
            return await link.channel.run(host)
        except ChannelError as error:
            link.error = str(error)
            link.ready.clear()
            return log.error("%s", error)
        except Exception as error:  # One adapter's trouble never stops the others.
            link.error = str(error) or type(error).__name__
            delay = 0.5 if time.monotonic() - began > STEADY else min(delay * 2, LONGEST_WAIT)
            if isinstance(error, Retry) and error.after:
                delay = error.after
            expected = isinstance(error, SendError | StoreError)
            log.error("%s: %s (trying again in %g s)", name.capitalize(), link.error, delay, exc_info=not expected)
            await asyncio.sleep(delay)
