"""The `shell` tool."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from ..contracts.tools import Assessment, Context, Output, Tool
from ..sandbox.command_call import CommandCall, Hosts
from ..sandbox.commands import CommandRunner
from ..sandbox.hints.choosing import Hints
from .declare import tool

FLOOD = 100_000_000
"""Bytes of output at which a command is stopped."""


@dataclass(frozen=True)
class Shell:
    """The `shell` tool: runs one command, and waits for its end."""

    commands: CommandRunner
    hints: Hints

    def tool(self) -> Tool:
        declared = tool("conditional", inspect=self._inspect)(self.shell)
        return replace(declared, postscript=self.commands.lending.description)

    async def _inspect(
        self,
        context: Context,
        command: str,
        hosts: tuple[str, ...],
        network: bool,
        host_view: bool,
        host: bool,
        secrets: tuple[str, ...],
    ) -> Assessment:
        return await self.commands.assess(context, CommandCall(command, network, host, secrets, hosts, host_view))

    async def shell(
        self,
        context: Context,
        command: str,
        timeout: Annotated[int, Field(ge=1, le=3600)] = 120,
        hosts: Hosts = (),
        network: bool = False,
        host_view: bool = False,
        host: bool = False,
        secrets: tuple[str, ...] = (),
    ) -> Output:
        """Run bash in the workspace, sandboxed: no network or home, own /tmp. Ask for the least that will do: hosts
        (name or name:port, all that it connects to) before network (everything); host_view (this machine's processes,
        disks and logs, read-only) before host (no sandbox); secrets (env var names).
        """
        notes: list[str] = []
        call = CommandCall(command, network, host, secrets, hosts, host_view)
        async with self.commands.run(context, call, notes, FLOOD) as running:
            try:
                await asyncio.wait_for(running.over.wait(), timeout)
                status = f"[exit code {running.code}]" if running.code else ""
            except TimeoutError:
                status = f"[stopped after {timeout} seconds; raise timeout, or use the process tool]"
        output = await running.take(context.mask, await self.commands.overflow(context))
        if running.stopped:
            status = f"[stopped {running.stopped}]"
        failed = bool(status or notes)
        only_reads = bool(context.assessment and context.assessment.read_only)
        about_host = await self.hints.about_host(call, output)
        notes.append(about_host)
        # `| tail` hides a failure's exit code, and git goes on after a file that it can't replace.
        if not running.stopped and (not only_reads or (status and not about_host)):
            notes.append(await self.hints.about_obstacle(context, call, output))
        return Output("\n".join(filter(None, [output.removesuffix("\n"), status, *notes])) or "(no output)", failed)
