"""Chooses the hint for a command that has ended. `shell` and `process` share it."""

import asyncio
import contextlib
from dataclasses import dataclass, replace

from ...contracts.tools import Context, ToolError
from ...workspace.workplace import Workplaces
from ..command_call import CommandCall
from ..host_view.look import HostLook
from ..lending import Lending
from ..sandbox import Sandbox
from .confinement import concerns_files, hint, hint_on_host
from .host_view import hint_in_look, hint_in_sandbox
from .network import NetworkHints


@dataclass(frozen=True)
class Hints:
    """Reads a command and its output for signs of the sandbox. Each method gives a hint for the model, or nothing."""

    sandbox: Sandbox
    workplaces: Workplaces

    async def about_host(self, call: CommandCall, output: str) -> str:
        """What to ask for, if the command asks about the host and can't have had the whole answer."""
        if call.host_view:
            return await asyncio.to_thread(hint_in_look, call.command, output)
        if call.host or self.sandbox.backend.kind == "none":
            return ""
        return hint_in_sandbox(call.command, can_look=not HostLook(self.sandbox).obstacle)

    async def about_obstacle(self, context: Context, call: CommandCall, output: str) -> str:
        """What to ask for, if the output shows that the sandbox or the draft stood in the way."""
        if self.sandbox.backend.kind == "none":
            return ""
        if call.host:
            return hint_on_host(call.command, output)
        place = await self.workplaces.of(context)
        write = not (context.assessment and context.assessment.read_only)
        view = await asyncio.to_thread(self.sandbox.commands, context, write=write, network=call.network)
        if hinted := place.hint(view, output):
            return hinted
        if hinted := await asyncio.to_thread(self._network_hints(context, call).hint, output):
            return hinted
        async with contextlib.AsyncExitStack() as stack:
            if concerns_files(output):  # To look at a draft takes a mount, which most outputs don't need.
                with contextlib.suppress(OSError, ToolError):
                    files = await stack.enter_async_context(place.files(context))
                    view = replace(view, layers=files.own_folders | view.layers, sources=files.sources)
            return await asyncio.to_thread(hint, call.command, output, view, self.sandbox.path)

    def _network_hints(self, context: Context, call: CommandCall) -> NetworkHints:
        settings, call = self.sandbox.config.settings, Lending(self.sandbox).completed(call)
        free_hosts = context.assessment.free_hosts if context.assessment else ()
        return NetworkHints(settings, call, free_hosts, lambda: self.sandbox.why_no_hosts)
