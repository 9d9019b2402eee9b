"""Gives a command its proxy, and has what goes through that put on record."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from ...contracts.store import Op
from ...contracts.tools import Context
from ...contracts.traffic import HostTraffic
from ...loop.engine import Engine
from ...workspace.undo import remains
from ...workspace.undo.recorder import Recorder
from ..sandbox import Sandbox
from ..view import View
from .permit import Permit
from .recording import recorded
from .traffic import Report

if TYPE_CHECKING:
    from .connection import Proxy


@dataclass(frozen=True)
class Proxies:
    """Starts the proxies of commands, and tells the hooks and `/undo` of their traffic."""

    engine: Engine
    sandbox: Sandbox
    recorder: Recorder

    @contextlib.asynccontextmanager
    async def serving(self, context: Context, view: View, permit: Permit) -> AsyncIterator["Proxy"]:
        """The proxy of a command that sees this view."""
        async with contextlib.AsyncExitStack() as afterwards, self.audited(context, permit) as proxy:
            afterwards.push_async_callback(self._tell_undo, context, view, proxy.report)
            yield proxy

    @contextlib.asynccontextmanager
    async def audited(self, context: Context, permit: Permit) -> AsyncIterator["Proxy"]:
        """A proxy whose traffic is on record as this call's. However the block ends, the last totals are stored."""
        from .serving import proxy_for

        web, network = self.sandbox.config.settings.web, self.sandbox.config.network
        async with contextlib.AsyncExitStack() as afterwards, proxy_for(permit, web, network) as proxy:
            await afterwards.enter_async_context(recorded(proxy.report, partial(self._write, context)))
            yield proxy

    async def _tell_undo(self, context: Context, view: View, report: Report) -> None:
        """A call doesn't say beforehand whether it will use a free host."""
        if any(traffic.sent for traffic in report.traffic.values()):
            await self.recorder.note(context, view, [remains.NETWORK])

    async def _write(self, context: Context, traffic: Sequence[HostTraffic]) -> None:
        ops: list[Op] = []
        for see_traffic in self.engine.hooks.on_traffic:
            ops += await see_traffic(context, traffic)
        await self.engine.commit(ops)
