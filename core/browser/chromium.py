"""One running browser as the daemon has it: the worker in its sandbox, the pipe to that, and its proxy."""

import asyncio
import contextlib
import json
import logging
import shlex
import socket
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from pydantic import ValidationError

from ...config.hosts import Host
from ..contracts.tools import Context, ToolError
from ..sandbox.bridge import Bridge
from ..sandbox.proxy.proxies import Proxies
from ..sandbox.running import RunningCommand, running
from ..text.markup import clip
from .machine import Machine
from .reach import REFUSAL, Reach, as_named
from .replies import Reply

if TYPE_CHECKING:
    from ..sandbox.proxy.connection import Proxy

log = logging.getLogger(__name__)

T = TypeVar("T")

_MAX_REPLY = 32 * 2**20
"""The most bytes of an answer, beside a download's."""
_SPARE_SECONDS = 60
"""What a request may take beyond twice `browser.timeout`, for starting, settling and taking the snapshot."""
_START_WITHIN, _DOWNLOAD_WITHIN = 30, 600


class Chromium:
    """The daemon's end of one worker. It takes one request at a time."""

    def __init__(
        self,
        machine: Machine,
        proxies: Proxies,
        process: RunningCommand,
        listener: socket.socket,
        pipe: tuple[asyncio.StreamReader, asyncio.StreamWriter],
    ) -> None:
        self._timeout = 2 * machine.sandbox.config.settings.browser.timeout + _SPARE_SECONDS
        self._proxies, self._listener, (self._reader, self._writer) = proxies, listener, pipe
        self._proxying = contextlib.AsyncExitStack()
        self._proxy: Proxy | None = None
        self.process = process

    async def ask(self, request: str, shape: type[T], /, **arguments: Any) -> T:
        """Raises `ToolError`. If the answer is not read, the browser is ended, so that it can't go on acting."""
        seconds = max(self._timeout, _DOWNLOAD_WITHIN) if request == "download" else self._timeout
        line = await self._exchange(json.dumps([request, arguments]).encode() + b"\n", seconds)
        try:
            reply: Reply[T] = await asyncio.to_thread(Reply[shape].model_validate_json, line)  # type: ignore[valid-type]
        except ValidationError:
            self.process.over.set()
            raise ToolError("The browser gave an answer that makes no sense, so it was stopped.") from None
        if reply.error or reply.value is None:
            raise ToolError(reply.error or "The browser gave no answer.")
        return reply.value

    async def limit_to(self, context: Context, reach: Reach) -> None:
        """End all the page's connections, and let it make new ones within `reach`. They are this call's traffic."""
        await self.disconnect()
        self._proxy = await self._proxying.enter_async_context(self._proxies.audited(context, reach))
        socket.send_fds(self._proxy.bridge.channel, [b"."], [self._listener.fileno()])

    async def disconnect(self) -> None:
        self._proxy = None
        await self._proxying.aclose()

    async def cut_off(self) -> None:
        """Disconnect, and drop the connections that still wait, so that they are not served with a wider reach."""
        await self.disconnect()
        self._listener.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                self._listener.accept()[0].close()

    @property
    def reach(self) -> Reach | None:
        permit = self._proxy.permit if self._proxy else None
        return permit if isinstance(permit, Reach) else None

    def reached(self) -> set[Host]:
        """The hosts that have answered since `limit_to`."""
        traffic = self._proxy.report.traffic if self._proxy else {}
        return {as_named(host) for host, counts in traffic.items() if counts.received}

    def take_remarks(self) -> list[str]:
        """What the proxy has to tell the model."""
        if not (self._proxy and self.reach):
            return []
        remarks = [remark for remark in self._proxy.report.remarks if REFUSAL not in remark]
        if refused := self.reach.refused:
            hosts = json.dumps(refused)
            remarks.append(
                f"[The page was kept from hosts={hosts}. Only if it doesn't work without them, "
                "open it again with all those that it needs, in one call.]"
            )
        self._proxy.report.remarks.clear()
        refused.clear()
        return remarks

    async def _exchange(self, request: bytes, seconds: float) -> bytes:
        try:
            async with asyncio.timeout(seconds):
                self._writer.write(request)
                await self._writer.drain()
                return await self._reader.readuntil()
        except BaseException as error:
            self.process.over.set()
            if isinstance(error, TimeoutError):
                raise ToolError(f"The browser was stopped, as it gave no answer in {seconds:g} seconds.") from None
            if isinstance(error, asyncio.LimitOverrunError):
                raise ToolError("The browser was stopped, as its answer was too large.") from None
            if isinstance(error, asyncio.IncompleteReadError | OSError):
                why = self.process.stopped
                raise ToolError(f"The browser was stopped {why}." if why else "The browser has ended.") from None
            raise


@contextlib.asynccontextmanager
async def started(machine: Machine, proxies: Proxies, context: Context) -> AsyncIterator[Chromium]:
    """A browser that reaches no host yet. It ends with the block, or with the daemon."""
    sandbox = machine.sandbox
    async with contextlib.AsyncExitStack() as stack:
        pipe, workers_end = map(stack.enter_context, socket.socketpair())
        channel, bridge_end = map(stack.enter_context, socket.socketpair())
        view = replace(await asyncio.to_thread(machine.view), bridge=Bridge(bridge_end, ()))
        launcher = sandbox.launcher(view, stack.enter_context(contextlib.ExitStack()), "bubblewrap")
        launcher = replace(launcher, descriptors=(*launcher.descriptors, workers_end.fileno()))
        command = f"exec {shlex.join(machine.command(workers_end.fileno()))}"
        env = {"PATH": sandbox.path, "LANG": "C.UTF-8"}
        process = await stack.enter_async_context(
            running(launcher, sandbox.bash, command, view.workspace, env, flood=None, stdin=False)
        )
        workers_end.close()
        largest = _MAX_REPLY + sandbox.config.settings.browser.max_download_megabytes * 2**20 * 4 // 3
        reader, writer = await asyncio.open_connection(sock=pipe, limit=largest)
        stack.callback(writer.close)
        try:
            listener = stack.enter_context(await _listener_from(channel))
            chromium = Chromium(machine, proxies, process, listener, (reader, writer))
            stack.push_async_callback(chromium.disconnect)
            roots = await asyncio.to_thread(lambda: machine.own_roots if machine.can_add_roots else [])
            await chromium.ask("start", bool, program=str(machine.program), roots=roots)
        except ToolError as error:
            printed = await process.take(context.mask, sandbox.overflow(context))
            log.error("The browser could not start: %s %s", error, clip(printed[-1000:], 1000))
            raise ToolError(f"The browser could not start. {error} An owner can find more in the log.") from None
        yield chromium


async def _listener_from(channel: socket.socket) -> socket.socket:
    """The proxy's port inside the sandbox. It is kept here, since one proxy after another serves it."""
    with anyio.move_on_after(_START_WITHIN):
        await anyio.wait_readable(channel)
        words, descriptors, _, _ = socket.recv_fds(channel, 1000, 1)
        if not descriptors:
            raise ToolError(f"Its proxy could not be set up: {words.decode(errors='replace')}.")
        listener = socket.socket(fileno=descriptors[0])
        listener.set_inheritable(False)
        return listener
    raise ToolError("Its sandbox did not come up.")
