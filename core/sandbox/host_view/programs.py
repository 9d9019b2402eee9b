"""Runs one of the system's own programs on the host, for a command that looks at it."""

import asyncio
import contextlib
import shutil
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from ..resources.limits import MEGABYTE

SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/run/current-system/sw/bin"
"""Where these programs are looked for. They run outside the sandbox, so the user's `PATH` doesn't count."""
MAX_LINE = MEGABYTE
"""The most bytes in a line that is read by itself."""


class Refused(Exception):
    """The arguments ask for what a look at the host doesn't give. The message follows "in host_view,"."""


@dataclass(frozen=True, slots=True)
class Printed:
    """What a program answered."""

    code: int
    output: str
    errors: str


@contextlib.asynccontextmanager
async def started(name: str, arguments: Sequence[str]) -> AsyncIterator[asyncio.subprocess.Process]:
    """Run the program, with nothing of Sayso's environment, for as long as the block lasts at most."""
    program = shutil.which(name, path=SYSTEM_PATH)
    if not program:
        raise Refused("it can't be run, because the host doesn't have it")
    pipe, nothing, env = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL, {"LANG": "C.UTF-8"}
    process = await asyncio.create_subprocess_exec(
        name, *arguments, executable=program, stdin=nothing, stdout=pipe, stderr=pipe, env=env, cwd="/", limit=MAX_LINE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
        with contextlib.suppress(TimeoutError):  # One that waits for a dead mount may not even be killed.
            await asyncio.wait_for(process.communicate(), 1)


async def run(name: str, arguments: Sequence[str]) -> Printed:
    """For a program that prints little."""
    async with started(name, arguments) as process:
        output, errors = await process.communicate()
        return Printed(await process.wait(), output.decode(errors="replace"), errors.decode(errors="replace"))
