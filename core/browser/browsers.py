"""Gives each session a browser of its own, and stops those that are idle or in the way."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from ..contracts.inbox import Stop
from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Op, StoreError
from ..contracts.tools import Context, ToolError
from ..loop.engine import Engine, Run
from ..sandbox.proxy.proxies import Proxies
from .chromium import Chromium, started
from .machine import Machine
from .tables import RUNNING
from .visit import Visit

NO_PAGE = (
    "No page is open, so nothing was done. A browser stops when it is idle, and with Sayso. "
    "Open the page again, and use its new refs."
)
_LOOK_EVERY = 2.0


@dataclass(eq=False)
class Browser:
    """One session's running browser."""

    session: Session
    person: Person
    """Who used it last."""
    chromium: Chromium = field(init=False)
    visit: Visit | None = None
    in_use: bool = True
    used: float = field(default_factory=time.monotonic)
    has_card: bool = False
    """A card waited for it at the last look."""
    life: asyncio.Task[None] = field(init=False)
    ready: asyncio.Future[None] = field(default_factory=asyncio.Future)

    @property
    def is_running(self) -> bool:
        return self.ready.done() and not self.life.done() and not self.chromium.process.over.is_set()

    async def stop(self) -> None:
        if self.ready.done() and not self.life.done():
            self.chromium.process.over.set()
        else:
            self.life.cancel()
        await asyncio.wait([self.life])


@dataclass
class Browsers:
    """The browsers that run in this process."""

    engine: Engine
    machine: Machine
    proxies: Proxies
    has_card: Callable[[Session], Awaitable[bool]]
    """Whether a call of this session's browser waits for a card."""
    _all: dict[str, Browser] = field(default_factory=dict)

    def visit_of(self, context: Context) -> Visit | None:
        browser = self._all.get(context.session.id)
        return browser.visit if browser and browser.is_running else None

    @contextlib.asynccontextmanager
    async def using(self, context: Context, *, may_start: bool = False) -> AsyncIterator[Browser]:
        """The session's browser, which nothing but a stop takes away during the block. Raises `ToolError`."""
        browser = self._all.get(context.session.id)
        if not (browser and browser.is_running):
            if not may_start:
                raise ToolError(NO_PAGE)
            browser = await self._start(context)
        browser.in_use, browser.person = True, context.person
        try:
            yield browser
        finally:
            browser.in_use, browser.used = False, time.monotonic()

    async def on_stop(self, run: Run, stop: Stop) -> list[Op]:
        def is_stopped(browser: Browser) -> bool:
            may_stop = stop.person.role == "owner" or stop.person.id == browser.person.id
            return may_stop and run.session.id in (browser.session.id, browser.session.root)

        await self.stop(is_stopped)
        return []

    async def stop(self, is_chosen: Callable[[Browser], bool] = lambda _: True) -> None:
        await asyncio.gather(*(browser.stop() for browser in self._all.values() if is_chosen(browser)))

    async def stop_everywhere(self, is_chosen: Callable[[Session], bool]) -> None:
        """Stops these sessions' browsers. One in another process stops at its next look, since its record is gone."""
        await self.stop(lambda browser: is_chosen(browser.session))
        store = self.engine.store
        sessions = [await store.session(session_id) for session_id in await RUNNING.find(store)]
        if ops := [RUNNING.delete(session.id) for session in sessions if session and is_chosen(session)]:
            await self.engine.commit(ops)

    async def _start(self, context: Context) -> Browser:
        await self.stop(lambda browser: browser.session.id == context.session.id)
        while len(self._all) >= self.machine.sandbox.config.settings.browser.max_running:
            await self._make_room()
        browser = self._all[context.session.id] = Browser(context.session, context.person)
        browser.life = asyncio.create_task(self._live(browser, context))
        browser.life.add_done_callback(lambda _: self._all.pop(context.session.id))
        try:
            await asyncio.wait([browser.ready, browser.life], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            await browser.stop()
            raise
        if browser.life.done():
            raise (not browser.life.cancelled() and browser.life.exception()) or ToolError("The browser was stopped.")
        return browser

    async def _make_room(self) -> None:
        """One whose turn is under way is left alone, or two sessions could stop each other's for ever."""
        at_rest = [one for one in list(self._all.values()) if not one.in_use and not await self._is_at_work(one)]
        if at_rest := [browser for browser in at_rest if not browser.in_use]:
            await min(at_rest, key=lambda browser: (browser.has_card, browser.used)).stop()
        else:
            await asyncio.sleep(_LOOK_EVERY / 4)

    async def _is_at_work(self, browser: Browser) -> bool:
        state = await self.engine.journals.state(self.engine.store, browser.session.id)
        return state.tally is not None and not any(call.wait for call in state.calls.values())

    async def _live(self, browser: Browser, context: Context) -> None:
        session = browser.session
        async with started(self.machine, self.proxies, context) as browser.chromium:
            await self.engine.commit(
                [RUNNING.put(session.id, True, scope=session.root_id, tag=self.engine.runtime.node)]
            )
            browser.ready.set_result(None)
            over = browser.chromium.process.over
            while not over.is_set():
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_LOOK_EVERY):
                        await over.wait()
                with contextlib.suppress(StoreError):
                    if not over.is_set() and await self._is_needless(browser):
                        over.set()
        with contextlib.suppress(StoreError):  # A record that stays is ignored once this process has gone.
            await self.engine.commit([RUNNING.delete(session.id)])

    async def _is_needless(self, browser: Browser) -> bool:
        """Whether it is idle, another process wants it stopped, or its session has been erased."""
        settings, store = self.machine.sandbox.config.settings.browser, self.engine.store
        if not (await store.session(browser.session.id) and await RUNNING.get(store, browser.session.id)):
            return True
        had_card, browser.has_card = browser.has_card, await self.has_card(browser.session)
        if had_card and not browser.has_card:  # The call that was approved is about to come.
            browser.used = time.monotonic()
        longest = max(settings.idle, settings.idle_with_card) if browser.has_card else settings.idle
        return not browser.in_use and time.monotonic() - browser.used > longest
