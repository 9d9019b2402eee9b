"""Starts Sayso's parts, and stops them in order."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Literal

from ...channels.protocol import Channel
from ...config.load import Config, ConfigError
from ...core.contracts.store import StoreError
from ...core.loop.hooks import Service
from ...core.loop.local_runtime import LocalRuntime
from ...core.sandbox.guard import close_left_open
from ...core.schedules.mending import mend_masked_jobs
from ...core.secrets.masking import Secrets
from ..access.admission import Admission
from ..health.alerts import Alerts
from ..health.stuck import WatchedSessions
from ..http.listener import listen
from ..inbound.intake import Intake
from ..outbound.delivery import Delivery
from ..outbound.link import Link
from .app import App
from .lock import lock_home
from .storage import open_store, require_cluster_extra
from .supervision import GRACE, in_background, supervise
from .wiring import build

Role = Literal["gateway", "worker"]


def running(
    config: Config, secrets: Secrets, channels: Sequence[Channel], *, daemon: bool, role: Role | None = None
) -> contextlib.AbstractAsyncContextManager[App]:
    """Sayso with these channels. Unless it is the `daemon`, it runs only the sessions that it wakes itself.

    In a cluster, workers run those too.
    """
    store, clustered = config.settings.store, bool(config.settings.runtime.temporal)
    secrets.add("PGPASSWORD", store.password)
    if not (role or clustered):
        return _alone(config, secrets, channels, daemon)
    if not (clustered and store.is_postgres):
        raise ConfigError('A cluster needs both [store] url = "postgresql://…" and [runtime] temporal in config.toml.')
    require_cluster_extra("asyncpg", "temporalio")
    from ..cluster.node import joined

    return joined(config, secrets, channels, role or ("both" if daemon else "command"))


def print_pairing_code(admission: Admission) -> None:
    print(f"No owner yet. Send this pairing code to the bot in a private chat: {admission.code}", flush=True)


@contextlib.asynccontextmanager
async def _alone(config: Config, secrets: Secrets, channels: Sequence[Channel], daemon: bool) -> AsyncIterator[App]:
    async with contextlib.AsyncExitStack() as stack:
        stack.enter_context(lock_home(config.home))
        close_left_open(config.home)  # Before any agent.py is loaded.
        store = await open_store(config)
        stack.push_async_callback(store.close)
        runtime = LocalRuntime(store, everyone=daemon)
        app = build(config, secrets, store, runtime)
        stack.push_async_callback(app.close)
        admission = Admission(app.people)
        app.hooks.tools.add(admission.tool())
        jobs: list[Service] = []

        async def begin(step: Service) -> None:
            """A daemon whose store is failing starts all the same, to say so. The step is then tried again."""
            try:
                await step()
            except StoreError:
                if not daemon:
                    raise
                jobs.append(step)

        async def offer_pairing() -> None:
            if daemon and channels and not await app.people.owners():
                print_pairing_code(admission)

        await begin(offer_pairing)
        await begin(partial(mend_masked_jobs, app.jobs, config.env, secrets))
        for channel in (*channels, *app.channels):
            link = app.links[channel.name] = Link(channel, config.settings.delivery.pacing)
            stack.push_async_callback(channel.close)
            delivery = Delivery(app, link)
            await begin(delivery.start)
            stack.push_async_callback(delivery.close, GRACE / 2)
        await runtime.start(WatchedSessions(app).advance)
        stack.push_async_callback(runtime.close, GRACE if daemon else 0)
        jobs += [partial(supervise, link, Intake(app, link, admission)) for link in app.links.values()]
        if daemon:
            jobs += [partial(listen, app), Alerts(app).watch, runtime.watch_timer, *app.hooks.services]
        await stack.enter_async_context(in_background(jobs, app.faults))
        yield app
