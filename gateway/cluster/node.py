"""Starts one process of a cluster: a gateway, a worker, both, or a short-lived command."""

import asyncio
import contextlib
import logging
import math
import os
import re
import socket
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from ...channels.protocol import Channel
from ...config.http import host_and_port
from ...config.load import Config
from ...core.cluster import temporal
from ...core.cluster.events import Events
from ...core.cluster.lease import Lease, nodes, runs_turns
from ...core.cluster.runtime import ClusterRuntime
from ...core.contracts.ids import new_id
from ...core.contracts.store import Conflict
from ...core.loop.hooks import Service
from ...core.sandbox.guard import close_left_open
from ...core.schedules.mending import mend_masked_jobs
from ...core.secrets.masking import Secrets
from ...core.store.file_lock import locked
from ...core.store.postgres import Postgres, open_postgres
from ..access.admission import PAIRING, Admission
from ..daemon.app import App
from ..daemon.lock import lock_home
from ..daemon.start import print_pairing_code
from ..daemon.supervision import GRACE, in_background, supervise
from ..daemon.wiring import build
from ..health.alerts import Alerts
from ..health.stuck import WatchedSessions
from ..http.endpoint import keep_token, known_token, new_token
from ..http.listener import listen
from ..inbound.intake import Intake
from ..outbound.delivery import Delivery
from ..outbound.link import Link
from . import platforms
from .standby import Standby
from .upkeep import end_stale_previews, find_unsent, in_one_worker, repeat
from .volume import signed_in

log = logging.getLogger(__name__)

Part = Literal["gateway", "worker", "both", "command"]
_TERMINAL = "local"


@contextlib.asynccontextmanager
async def joined(config: Config, secrets: Secrets, channels: Sequence[Channel], part: Part) -> AsyncIterator[App]:
    host = re.sub(r"[^A-Za-z0-9.-]", "", socket.gethostname())[-28:]  # PostgreSQL keeps 63 bytes of a name.
    name = f"{part}@{host}.{os.getpid()}.{new_id()[-5:]}"
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(lock_home(config.home, shared=True))
        stack.enter_context(signed_in(config.home, name))
        close_left_open(config.home)  # Before any agent.py is loaded.
        with locked(config.home / "http-token.lock"):  # All must accept, and mask, the same one.
            if not known_token(config):
                keep_token(config.home, new_token())
        store = await open_postgres(config.settings.store.url, config.env)
        stack.push_async_callback(store.close)
        database = store.database
        assert isinstance(database, Postgres)
        client = await temporal.connect(config.settings.runtime, config.env, name)
        lease, events = Lease(database.server, name), Events(database, name, previews=part != "worker")
        for service in (lease, events):
            await service.start()
            stack.push_async_callback(service.close)
        runtime = ClusterRuntime(name, config.settings.runtime, store, client, lease, events)
        app = build(config, secrets, store, runtime)
        stack.push_async_callback(app.close)
        await mend_masked_jobs(app.jobs, config.env, secrets)
        node = _Node(app, Admission(app.people), runtime, lease, events, stack)
        app.hooks.tools.add(node.admission.tool())
        jobs: list[Service] = [partial(_serve_metrics, app)] if part == "worker" else await node.as_terminal()
        if part in ("gateway", "both"):
            jobs += await node.as_gateway(channels)
        await platforms.learn(app)
        if runs_turns(name):
            jobs += await node.as_worker()
            database.patience = math.inf  # Giving up on a read could lose a tool's result.
            stack.callback(setattr, database, "patience", 0.0)
        elif not any(map(runs_turns, await nodes(database))):
            log.warning("No worker is running, so requests wait until one is: sayso run --role worker")
        stack.push_async_callback(runtime.close, GRACE)
        if part != "command":
            jobs.append(Alerts(app).watch)
        await stack.enter_async_context(in_background(jobs, app.faults))
        log.info("This is %s in the cluster", name)
        yield app


async def _serve_metrics(app: App) -> None:
    if not (address := app.settings.runtime.worker_listen):
        return
    from ..http.server import MONITORING, serve

    host, port = host_and_port(address)
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        return log.error("Can't listen on %s (%s), so this worker serves no metrics.", address, error.strerror)
    with listener:
        log.info("Health and metrics are on port %d", listener.getsockname()[1])
        await serve(app, listener, (known_token(app.config),), 16, MONITORING)


@dataclass(slots=True)
class _Node:
    app: App
    admission: Admission
    runtime: ClusterRuntime
    lease: Lease
    events: Events
    stack: contextlib.AsyncExitStack

    async def as_terminal(self) -> list[Service]:
        """This channel needs no lock: each process delivers to the screens that are open on it."""
        app = self.app
        channel = next(channel for channel in app.channels if channel.name == _TERMINAL)
        link = app.links[channel.name] = Link(channel, app.settings.delivery.pacing)
        self.stack.push_async_callback(channel.close)
        await (delivery := Delivery(app, link)).start()
        self.stack.push_async_callback(delivery.close, GRACE / 2)
        return [
            partial(supervise, link, Intake(app, link, self.admission)),
            partial(find_unsent, app.store, channel.name, delivery),
            partial(end_stale_previews, app.store, self.events),
            partial(repeat, partial(platforms.learn, app), platforms.RENEW),
        ]

    async def as_gateway(self, bots: Sequence[Channel]) -> list[Service]:
        app = self.app
        if bots and not await app.people.owners():
            await self._share_code()
            print_pairing_code(self.admission)
        await (announce := partial(platforms.announce, app, [*bots, *app.channels]))()
        jobs: list[Service] = [partial(repeat, announce, platforms.RENEW), partial(listen, app)]
        for channel in (*bots, *app.channels):
            if channel.name != _TERMINAL:
                standby = Standby(app, self.admission, self.lease, channel, bot=channel in bots)
                self.stack.push_async_callback(standby.close)
                jobs.append(standby.run)
        return jobs

    async def as_worker(self) -> list[Service]:
        app, runtime, sessions = self.app, self.runtime, WatchedSessions(self.app)

        async def informed_advance(session: str) -> float | None:
            await platforms.learn(app)
            return await sessions.advance(session)

        app.hooks.on_step.add(runtime.worker.observe)
        await runtime.start(informed_advance)
        guards = partial(asyncio.to_thread, close_left_open, app.home)
        chores: list[Service] = [*app.hooks.services, partial(repeat, runtime.sweep), partial(repeat, guards, 1.0)]
        return [partial(in_one_worker, self.lease, chores, app.faults)]

    async def _share_code(self) -> None:
        """Whichever gateway is active must know the pairing code that any of them printed."""
        store = self.app.store
        while True:
            code, version = await PAIRING.versioned(store, "code")
            if code and not await store.claimed(f"pairing:{code}"):
                self.admission.code = code
                return
            with contextlib.suppress(Conflict):
                await store.commit([PAIRING.put("code", self.admission.code, expect=version)])
