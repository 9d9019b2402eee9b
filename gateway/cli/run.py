"""`sayso run`: the daemon."""

import asyncio
import contextlib
import logging
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from ...config.load import Config, ConfigError, find_home
from ...core.contracts.store import StoreError
from ...core.providers.startup import prepare_model
from ..daemon.app import App
from ..daemon.logs import start_daemon_logging
from ..daemon.reload import next_config
from ..daemon.signals import Signals
from ..daemon.start import Role
from ..daemon.storage import KeptInMemory
from ..daemon.supervision import in_background
from ..daemon.tuning import allow_many_sockets, give_back_memory, settle
from ..daemon.wiring import known_secrets, platforms
from ..data.swap import is_staged, swap_in
from ..inbound.terminal import Seat
from ._running import running
from ._shared import asynchronous, load_with_flags, max_iterations_option, yolo_option

log = logging.getLogger(__name__)


@click.command("run")
@yolo_option
@max_iterations_option
@click.option(
    "--role",
    type=click.Choice(["gateway", "worker"]),
    help="In a cluster, only hold the platform connections and deliver, or only run turns. Left out, do both.",
)
@asynchronous
async def command(yolo: bool, max_iterations: int | None, role: Role | None) -> None:
    """Run the daemon, on every platform that has a token. With none, on a terminal, open the chat."""
    allow_many_sockets()
    read = partial(load_with_flags, yolo=yolo, max_iterations=max_iterations)
    async with contextlib.aclosing(KeptInMemory()) as memory:
        await _run_until_stopped(read, role, memory)


async def _run_until_stopped(read: Callable[[], Config], role: Role | None, memory: KeptInMemory) -> None:
    """Starts Sayso, and starts it over at each reload."""
    signals, home = Signals(), find_home()
    wanted: Config | None = None
    working: Config | None = None
    while not signals.stop.is_set():
        async with contextlib.AsyncExitStack() as stack:
            if is_staged(home):
                swap_in(home)
                wanted = None
            try:
                app, chatting = await _start(
                    stack, wanted or read(), signals, role, memory, prepared=wanted is not None
                )
            except (ConfigError, StoreError) as error:
                if working is None:
                    raise
                log.error("Kept the old config, because Sayso can't start with the new one. %s", error)
                wanted, working = working, None
                continue
            if chatting:
                return await _chat(app, signals)
            working, wanted = app.config, await _serve(app, signals, read)


async def _start(
    stack: contextlib.AsyncExitStack,
    config: Config,
    signals: Signals,
    role: Role | None,
    memory: KeptInMemory,
    *,
    prepared: bool,
) -> tuple[App, bool]:
    secrets = known_secrets(config)
    channels = [] if role == "worker" else platforms(config)
    chatting = not (role or channels or prepared) and sys.stdin.isatty() and sys.stdout.isatty()
    start_daemon_logging(config, secrets, quiet=chatting, to_file=not role)
    config = config if prepared else await prepare_model(config)
    signals.drain_on_stop()
    store = await memory.store_for(config)
    app = await stack.enter_async_context(running(config, secrets, channels, role or "both", store))
    log.info("Sayso is running on %s", ", ".join(channel.name for channel in channels) or "no chat platform")
    await stack.enter_async_context(in_background([give_back_memory], app.faults))
    settle()
    return app, chatting


async def _serve(app: App, signals: Signals, read: Callable[[], Config]) -> Config | None:
    """Until a stop, or a reload that finds a good config."""
    reloading, stopping = asyncio.create_task(next_config(app, signals, read)), asyncio.create_task(signals.stop.wait())
    await asyncio.wait([reloading, stopping], return_when=asyncio.FIRST_COMPLETED)
    stopping.cancel()
    return None if reloading.cancel() else reloading.result()


async def _chat(app: App, signals: Signals) -> None:
    from .chat import chat  # Only a chat needs prompt_toolkit, which is large.

    async def refuse_reloads() -> None:
        while await signals.reload.wait():
            signals.reload.clear()
            log.warning("This chat can't reload. Leave it, and start `sayso run` again.")

    click.secho("No bot token is set, so this is a chat in the terminal. `sayso setup` adds a platform.", dim=True)
    refusing = asyncio.create_task(refuse_reloads())
    await chat(app, Seat(str(Path.cwd())), signals.stop)
    refusing.cancel()
