"""The start and the end of a command, with no sandbox around it."""

import asyncio
import shutil
import time

from sayso.core.sandbox.running import Launcher, running
from tests.standins.server import PATIENCE


async def test_a_command_that_ends_while_the_daemon_is_busy_is_seen_to_end(tmp_path):
    asyncio.get_running_loop().call_soon(time.sleep, 1)  # This holds up the loop as soon as the command is started.
    async with running(Launcher(), shutil.which("bash"), "exit 3", tmp_path, {}, flood=None, stdin=True) as command:
        await asyncio.wait_for(command.over.wait(), PATIENCE)
        assert command.code == 3
