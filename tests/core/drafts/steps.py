"""Lets a test act while a command in a draft is under way. The two meet in the draft's `/tmp`."""

import asyncio
import contextlib

from tests.standins.server import until


def waiting_for(signal):
    """A command that lasts until the test gives this signal."""
    return f"touch /tmp/{signal}.waits; until [ -e /tmp/{signal} ]; do sleep 0.02; done"


async def reached(drafting, signal):
    """Wait until a command is waiting for the signal. Gives the function that sends it."""
    (waits,) = await until(lambda: list(drafting.daemon.home.glob(f"drafts/*/tmp/{signal}.waits")))
    return waits.with_suffix("").touch


@contextlib.asynccontextmanager
async def during(drafting, before, after="true", signal="go"):
    """The block runs in the middle of one command, between its parts `before` and `after`."""
    turn = asyncio.create_task(drafting.turn(f"{before}; {waiting_for(signal)}; {after}"))
    go_on = await reached(drafting, signal)
    yield
    go_on()
    await turn


def in_background(command):
    """The step that starts a background process."""
    return "process", {"action": "start", "command": command}
