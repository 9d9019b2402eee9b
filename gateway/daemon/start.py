"""The one sequence that starts Sayso's parts, and stops them in the opposite order."""

import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, Protocol

from ...channels.protocol import Channel
from ...config.load import Config
from ...core.contracts.runtime import Runtime
from ...core.contracts.store import Store, StoreError
from ...core.loop.hooks import Service
from ...core.sandbox.protection.guard import close_left_open
from ...core.secrets.masking import Secrets
from ..health.alerts import Alerts
from ..http.listener import listen
from ..inbound.intake import Intake
from ..outbound.delivery import Delivery
from ..outbound.link import Link
from .app import App
from .storage import NOTHING_LASTS, open_store
from .supervision import GRACE, in_background, supervise
from .wiring import build

log = logging.getLogger(__name__)

Role = Literal["gateway", "worker", "both", "command"]
"""What a process is for. A gateway talks to the platforms and serves HTTP, a worker runs turns, and the daemon of a
single machine does both. A command, such as `sayso ask`, lasts only as long as its own work.
"""


@dataclass(slots=True)
class Startup:
    """A start in progress: the app, what must be closed when it stops, and what will run in its background."""

    app: App
    closing: contextlib.AsyncExitStack
    survives_store_failure: bool
    services: list[Service] = field(default_factory=list)

    async def attempt(self, step: Service) -> None:
        """Runs a step that needs the store. A process that starts without one tries again in the background."""
        try:
            await step()
        except StoreError:
            if not self.survives_store_failure:
                raise
            self.services.append(step)

    async def attach(self, channel: Channel) -> Delivery:
        """Has this process take the channel's messages and deliver its replies."""
        link = Link(channel, self.app.settings.delivery.pacing)
        self.app.links[channel.name] = link
        self.closing.push_async_callback(channel.close)
        delivery = Delivery(self.app, link)
        await self.attempt(delivery.start)
        self.closing.push_async_callback(delivery.close, GRACE / 2)
        self.services.append(partial(supervise, link, Intake(self.app, link)))
        return delivery


class Deployment(Protocol):
    """What differs between a single machine and a node of a cluster. `start` calls the methods in this order."""

    role: Role
    survives_store_failure: bool
    """Whether the process starts although its store is failing, so that it can say so."""

    def hold_home(self) -> contextlib.AbstractContextManager[None]:
        """Keeps out every process that may not share the home with this one."""

    async def open_runtime(self, store: Store, closing: contextlib.AsyncExitStack) -> Runtime:
        """Makes the runtime, but doesn't start it. `start` closes it, and `closing` whatever it rests on."""

    async def agree_on_pairing_code(self, app: App) -> None:
        """Makes `app.admission.code` one that works, whichever process receives it."""

    async def connect(self, startup: Startup, platforms: Sequence[Channel]) -> None:
        """Takes up the platforms, and the channels that features bring."""

    async def run_turns(self, startup: Startup) -> None:
        """Starts the runtime and the features' services, as far as this process runs them."""


@contextlib.asynccontextmanager
async def start(
    config: Config, secrets: Secrets, platforms: Sequence[Channel], deployment: Deployment, store: Store | None = None
) -> AsyncIterator[App]:
    """Runs Sayso on these platforms until the block ends. It opens and closes the store, unless it is given one."""
    is_gateway = deployment.role in ("gateway", "both")
    is_command = deployment.role == "command"
    secrets.add("PGPASSWORD", config.settings.store.password)
    async with contextlib.AsyncExitStack() as closing:
        closing.enter_context(deployment.hold_home())
        close_left_open(config.home)  # Before any agent.py is loaded.
        if store is None:
            store = await open_store(config)
            closing.push_async_callback(store.close)
        if config.settings.store.in_memory:
            log.warning(NOTHING_LASTS)
        runtime = await deployment.open_runtime(store, closing)
        app = build(config, secrets, store, runtime)
        closing.push_async_callback(app.close)

        startup = Startup(app, closing, deployment.survives_store_failure)
        if is_gateway and platforms:
            await startup.attempt(partial(_offer_pairing, app, deployment))
        for prepare in app.hooks.on_start:
            await startup.attempt(prepare)
        await deployment.connect(startup, platforms)
        await deployment.run_turns(startup)
        closing.push_async_callback(runtime.close, 0 if is_command else GRACE)

        if is_gateway:
            startup.services.append(partial(listen, app))
        if not is_command:
            startup.services.append(Alerts(app).watch)
        async with in_background(startup.services, app.faults):
            yield app


async def _offer_pairing(app: App, deployment: Deployment) -> None:
    if await app.people.owners():
        return
    await deployment.agree_on_pairing_code(app)
    print(f"No owner yet. Send this pairing code to the bot in a private chat: {app.admission.code}", flush=True)
