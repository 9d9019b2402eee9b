"""Answers `df`, `findmnt`, `mount` and `journalctl` for a look at the host.

Inside the sandbox these would describe the sandbox, or need files that hold too much. So a script stands in for each.
It sends its arguments to the daemon, which checks them against a list and runs the real program.
"""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...contracts.tools import ToolError
from ..resources.limits import MEGABYTE
from .programs import Printed, Refused

MAX_ANSWERS = 128 * MEGABYTE
"""The most bytes in all the answers to one command."""
PATIENCE = 60
"""Seconds for one answer. A program that asks a dead network mount would wait for ever."""
_MOST_AT_ONCE = 8
"""How many requests of one command are answered at once, so that one which hangs doesn't hold up the next."""
_MAX_REQUEST = 4096
"""The most bytes that a pipe takes in one piece, so that requests which are made together can't mix."""

FOLDER = "/proc/.relay"
"""It has links to the three descriptors of a `Relay`."""
# A request is a line of words in hexadecimal: an id, the folder, the program's name and its arguments. The daemon
# appends the answer to one file, and then to the index a line that says where it is.
STAND_IN = rf"""#!/usr/bin/env bash
id=$$-$RANDOM$RANDOM
request=$(printf '%s\0' "$id" "$PWD" "${{0##*/}}" "$@" | od -An -v -tx1 | tr -d ' \n')
if ((${{#request}} >= {_MAX_REQUEST})); then
  echo "${{0##*/}}: its arguments are over the limit of about 2,000 bytes." >&2
  exit 2
fi
echo "$request" >{FOLDER}/requests || exit
until found=$(grep "^$id " {FOLDER}/index); do sleep 0.02; done
read -r _ code start output errors <<<"$found"
part() {{ tail -c "+$(($1 + 1))" {FOLDER}/answers 2>/dev/null | head -c "$2"; }}
part "$start" "$output"
part "$((start + output))" "$errors" >&2
exit "$code"
"""

Program = Callable[[list[str], Path], Awaitable[Printed]]
"""Takes the arguments, and the folder that the command is in."""


@dataclass
class Relay:
    """The daemon's end of one command's requests."""

    programs: Mapping[str, Program]
    mask: Callable[[str], str]
    descriptors: dict[str, int]
    """What the command is given, by the names that the stand-ins use."""
    _answered: int = 0
    _indexed: int = 0

    async def serve(self, requests: asyncio.StreamReader) -> None:
        """Answer requests until the command has had its fill."""
        room = asyncio.Semaphore(_MOST_AT_ONCE)
        async with asyncio.TaskGroup() as replies:
            while await room.acquire() and self._answered + self._indexed < 2 * MAX_ANSWERS:
                try:
                    words = os.fsdecode(bytes.fromhex((await requests.readline()).decode())).split("\0")
                    request_id, folder, name, *arguments = words[:-1]
                except ValueError:  # No stand-in sent this.
                    return
                reply = replies.create_task(self._reply(request_id, name, arguments, Path(folder)))
                reply.add_done_callback(lambda _: room.release())

    async def _reply(self, request_id: str, name: str, arguments: list[str], folder: Path) -> None:
        printed = await self._answer(name, arguments, folder)
        # Only the masking is left to a thread, which could outlast the descriptors.
        output, errors = [await asyncio.to_thread(self._masked, text) for text in (printed.output, printed.errors)]
        line = os.fsencode(f"{request_id} {printed.code} {self._answered} {len(output)} {len(errors)}\n")
        self._answered += os.pwrite(self.descriptors["answers"], output + errors, self._answered)
        self._indexed += os.pwrite(self.descriptors["index"], line, self._indexed)

    async def _answer(self, name: str, arguments: list[str], folder: Path) -> Printed:
        try:
            if name not in self.programs:
                raise Refused("there is no such program")
            async with asyncio.timeout(PATIENCE):
                printed = await self.programs[name](arguments, folder)
            if self._answered + len(printed.output) > MAX_ANSWERS:
                raise Refused(f"the answers to one command are over the limit of {MAX_ANSWERS // MEGABYTE} MB")
        except TimeoutError:
            advice = (
                "Use --since, -u or -n" if name == "journalctl" else "A mount may be hung, so name a path or a type"
            )
            return Printed(1, "", f"{name}: the host gave no answer in {PATIENCE} seconds. {advice}.\n")
        except ToolError as error:
            return Printed(1, "", f"{name}: {error}\n")
        except (Refused, OSError, ValueError) as error:
            return Printed(2, "", f"{name}: in host_view, {error}.\n")
        return printed

    def _masked(self, text: str) -> bytes:
        return self.mask(text).encode(errors="replace")


@contextlib.asynccontextmanager
async def relaying(programs: Mapping[str, Program], mask: Callable[[str], str]) -> AsyncIterator[Mapping[str, int]]:
    """Answer requests for as long as the block lasts. It gives the descriptors that the command needs, by name."""
    with contextlib.ExitStack() as stack:
        reading, writing = os.pipe()
        pipe = stack.enter_context(open(reading, "rb", buffering=0))
        descriptors = {"requests": writing, "answers": os.memfd_create("answers"), "index": os.memfd_create("index")}
        for descriptor in descriptors.values():
            stack.callback(os.close, descriptor)
        requests = asyncio.StreamReader(_MAX_REQUEST)
        loop = asyncio.get_running_loop()
        transport, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(requests), pipe)
        stack.callback(transport.close)
        serving = asyncio.create_task(Relay(programs, mask, descriptors).serve(requests))
        try:
            yield descriptors
        finally:
            serving.cancel()
            await asyncio.wait([serving])
