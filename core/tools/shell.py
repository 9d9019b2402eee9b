"""The `shell` tool."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from ..contracts.tools import Assessment, Context, Output, Tool
from ..sandbox.command_call import CommandCall
from ..sandbox.commands import CommandRunner
from .declare import tool

FLOOD = 100_000_000
"""Bytes of output at which a command is stopped."""


@dataclass(frozen=True)
class Shell:
    """The `shell` tool: runs one command, and waits for its end."""

    commands: CommandRunner

    def tool(self) -> Tool:
        return tool("conditional", inspect=self._inspect)(self.shell)

    async def _inspect(
        self, context: Context, command: str, network: bool, host: bool, secrets: tuple[str, ...]
    ) -> Assessment:
        return await self.commands.assess(context, CommandCall(command, network, host, secrets))

    async def shell(
        self,
        context: Context,
        command: str,
        timeout: Annotated[int, Field(ge=1, le=3600)] = 120,
        network: bool = False,
        host: bool = False,
        secrets: tuple[str, ...] = (),
    ) -> Output:
        """Run bash in the workspace, sandboxed: no network or home, own /tmp. If needed, ask for network, host
        (no sandbox) or secrets (env var names).
        """
        notes: list[str] = []
        call = CommandCall(command, network, host, secrets)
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
        # `| tail` hides a failure's exit code, and git goes on after a file that it can't replace.
        if not running.stopped and (status or not (context.assessment and context.assessment.read_only)):
            notes.append(await self.commands.hint(context, call, output))
        return Output("\n".join(filter(None, [output.removesuffix("\n"), status, *notes])) or "(no output)", failed)
