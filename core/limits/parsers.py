"""Runs the parsers of strangers' files, each in a process of its own and only a few at once."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

from ..contracts.tool_error import ToolError
from .capped_process import CappedProcess, ChildError, TooCostly

T = TypeVar("T")

AT_ONCE = 2
SECONDS = 20
"""The processor time that one file may take."""
MEGABYTES = 1000


class Parsers:
    """A process sees one file only, so a file that takes it over learns nothing of anyone else's."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(AT_ONCE)

    async def run(self, name: str, function: Callable[..., T], *arguments: Any) -> T:
        """Like `CappedProcess.call`. Cancelling ends the process. Raises `ToolError`, which names the file."""
        async with self._places:
            process = CappedProcess(SECONDS, MEGABYTES)

            def parse() -> T:
                with process:
                    return process.call(function, *arguments)

            try:
                return await asyncio.to_thread(parse)
            except TooCostly as cap:
                raise ToolError(f"{name} is too large or complex: reading it takes over {cap}.") from None
            except ChildError as error:
                raise ToolError(f"{name} can't be read, and may be damaged ({error}).") from None
            finally:
                process.kill()
