"""The `Deployment` of a cluster, in which many processes share one home, PostgreSQL and Temporal."""

import asyncio
import contextlib
import logging
import math
import os
import re
import socket
from collections.abc import Iterator, Sequence
from functools import partial

from ...channels.protocol import Channel
from ...config.http import host_and_port
from ...config.load import Config
from ...core.cluster import temporal
from ...core.cluster.events import Events
from ...core.cluster.lease import Lease, nodes, runs_turns
from ...core.cluster.runtime import ClusterRuntime
from ...core.contracts.ids import new_id
from ...core.contracts.runtime import Runtime
from ...core.contracts.store import Conflict, Store
from ...core.loop.hooks import Service
from ...core.sandbox.protection.guard import close_left_open
from ...core.store.file_lock import locked
from ...core.store.postgres import Postgres
from ...core.store.sql import SqlStore
from ..access.admission import PAIRING
from ..daemon.app import App
from ..daemon.lock import lock_home
from ..daemon.start import Role, Startup
from ..health.stuck import WatchedSessions
from ..http.endpoint import keep_token, known_token, new_token
from ..http.server import MONITORING, serve
from . import platforms as known_platforms
from .catching_up import end_stale_previews, find_unsent, in_one_worker, repeat
from .standby import Standby
from .volume import signed_in

log = logging.getLogger(__name__)

_TERMINAL = "local"


class ClusterNode:
    """One process of a cluster: a gateway, a worker, both, or a short-lived command."""

    survives_store_failure = False

    def __init__(self, config: Config, role: Role) -> None:
        self.role = role
        self._config = config
        host = re.sub(r"[^A-Za-z0-9.-]", "", socket.gethostname())[-28:]  # PostgreSQL keeps 63 bytes of a name.
        self._name = f"{role}@{host}.{os.getpid()}.{new_id()[-5:]}"

    @contextlib.contextmanager
    def hold_home(self) -> Iterator[None]:
        home = self._config.home
        with lock_home(home, shared=True), signed_in(home, self._name):
            with locked(home / "http-token.lock"):  # All must accept, and mask, the same one.
                if not known_token(self._config):
                    keep_token(home, new_token())
            yield

    async def open_runtime(self, store: Store, closing: contextlib.AsyncExitStack) -> Runtime:
        assert isinstance(store, SqlStore) and isinstance(store.database, Postgres)
        settings = self._config.settings.runtime
        client = await temporal.connect(settings, self._config.env, self._name)
        self._database = store.database
        self._lease = Lease(self._database.server, self._name)
        self._events = Events(self._database, self._name, previews=self.role != "worker")
        for part in (self._lease, self._events):
            await part.start()
            closing.push_async_callback(part.close)
        self._runtime = ClusterRuntime(self._name, settings, store, client, self._lease, self._events)
        return self._runtime

    async def agree_on_pairing_code(self, app: App) -> None:
        """Whichever gateway is active must know the pairing code that any of them printed."""
        while True:
            code, version = await PAIRING.versioned(app.store, "code")
            if code and not await app.store.claimed(f"pairing:{code}"):
                app.admission.code = code
                return
            with contextlib.suppress(Conflict):
                await app.store.commit([PAIRING.put("code", app.admission.code, expect=version)])

    async def connect(self, startup: Startup, platforms: Sequence[Channel]) -> None:
        if self.role == "worker":
            startup.services.append(partial(_serve_metrics, startup.app))
        else:
            await self._attach_terminal(startup)
        if self.role in ("gateway", "both"):
            await self._stand_by(startup, platforms)
        await known_platforms.learn(startup.app)

    async def run_turns(self, startup: Startup) -> None:
        if runs_turns(self._name):
            await self._work(startup)
        elif not any(runs_turns(node) for node in await nodes(self._database)):
            log.warning("No worker is running, so requests wait until one is: sayso run --role worker")
        log.info("This is %s in the cluster", self._name)

    async def _attach_terminal(self, startup: Startup) -> None:
        """The terminal needs no lock: each process delivers to the screens that are open on it."""
        app = startup.app
        terminal = next(channel for channel in app.channels if channel.name == _TERMINAL)
        delivery = await startup.attach(terminal)
        startup.services += [
            partial(find_unsent, app.store, terminal.name, delivery),
            partial(end_stale_previews, app.store, self._events),
            partial(repeat, partial(known_platforms.learn, app), known_platforms.RENEW),
        ]

    async def _stand_by(self, startup: Startup, platforms: Sequence[Channel]) -> None:
        """Waits for the lock of every other channel, because only one gateway at a time may deliver on it."""
        app = startup.app
        channels = [*platforms, *app.channels]
        announce = partial(known_platforms.announce, app, channels)
        await announce()
        startup.services.append(partial(repeat, announce, known_platforms.RENEW))
        for channel in channels:
            if channel.name != _TERMINAL:
                standby = Standby(app, self._lease, channel, bot=channel in platforms)
                startup.closing.push_async_callback(standby.close)
                startup.services.append(standby.run)

    async def _work(self, startup: Startup) -> None:
        """Runs turns, and the features' services too whenever this is the one worker that does the chores."""
        app = startup.app
        sessions = WatchedSessions(app)

        async def informed_advance(session: str) -> float | None:
            await known_platforms.learn(app)
            return await sessions.advance(session)

        app.hooks.on_step.add(self._runtime.worker.observe)
        await self._runtime.start(informed_advance)
        self._database.patience = math.inf  # Giving up on a read could lose a tool's result.
        startup.closing.callback(setattr, self._database, "patience", 0.0)
        close_guards = partial(asyncio.to_thread, close_left_open, app.home)
        finish_applying = partial(asyncio.to_thread, app.drafts.finish_applying)
        chores: list[Service] = [
            *app.hooks.services,
            partial(repeat, self._runtime.sweep),
            partial(repeat, close_guards, 1.0),
            partial(repeat, finish_applying, 1.0),
        ]
        startup.services.append(partial(in_one_worker, self._lease, chores, app.faults))


async def _serve_metrics(app: App) -> None:
    if not (address := app.settings.runtime.worker_listen):
        return
    host, port = host_and_port(address)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        return log.error("Can't listen on %s (%s), so this worker serves no metrics.", address, error.strerror)
    with listener:
        log.info("Health and metrics are on port %d", listener.getsockname()[1])
        await serve(app, listener, (known_token(app.config),), 16, MONITORING)
