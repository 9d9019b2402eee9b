"""What Prometheus is told. No label holds a person, a chat or anything that a model wrote."""

import asyncio
import time
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

from ...core.contracts.journal import Began, Ended, Reply, Result, Summary
from ...core.contracts.store import Op
from ...core.drafts.drafts import DRIVER
from ...core.loop.engine import LoopStep, Run
from ..daemon.app import App
from .verdict import platform_links, works

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900)
_MOST = 10_000


class Metrics:
    """The counters and gauges behind `/metrics`. The counters follow the loop through `Hooks.on_step`."""

    content_type = "text/plain; version=0.0.4; charset=utf-8"

    def __init__(self, app: App) -> None:
        self._app, self._registry = app, (registry := CollectorRegistry())
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"sayso_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"sayso_{name}", meaning, labels, registry=registry)

        def histogram(name: str, meaning: str) -> Histogram:
            return Histogram(f"sayso_{name}", meaning, buckets=_SECONDS, registry=registry)

        self._turns = counter("turns", "Turns that ended.", "agent", "ending")
        self._calls = counter("tool_calls", "Tool calls that got a result.", "tool", "status")
        self._tokens = counter("tokens", "Model tokens. Input includes the cached ones.", "kind")
        self._cost = counter("cost_usd", "What models cost, where a price is known.")
        self._model_seconds = histogram("model_seconds", "How long a model call took.")
        self._tool_seconds = histogram("tool_seconds", "How long a tool ran.")
        self._up = gauge("channel_up", "1 while the adapter works.", "channel")
        self._last = gauge("channel_last_good_timestamp_seconds", "The adapter's last good receive.", "channel")
        self._working = gauge("sessions_working", "Sessions that have work to do now.")
        self._cards = gauge("cards_waiting", "Cards that wait for a decision.")
        self._failed = gauge("sends_failed", "Messages that could not be delivered.")
        gauge("asyncio_tasks", "Tasks in the event loop.").set_function(lambda: len(asyncio.all_tasks()))
        app.hooks.on_step.add(self._observe)

    async def page(self) -> bytes:
        store = self._app.store
        for name, link in platform_links(self._app).items():
            self._up.labels(name).set(works(link))
            self._last.labels(name).set(link.last_good or 0)
        self._working.set(len(await store.due(None, time.time())))
        self._cards.set(await self._app.cards.count_waiting(_MOST))
        self._failed.set(len(await store.failed_sends(_MOST)))
        return generate_latest(self._registry)

    async def _observe(self, run: Run, step: LoopStep) -> Iterable[Op]:
        for entry in step.entries:
            match entry:
                case Began():
                    break  # What opens a turn was written earlier.
                case Ended(ending) if run.turn.driver != DRIVER:  # A draft's question is part of the turn before it.
                    self._turns.labels(run.session.agent, ending).inc()
                case Reply(usage=usage) | Summary(usage=usage):
                    for kind in ("input", "output", "cached"):
                        self._tokens.labels(kind).inc(max(0, getattr(usage, kind)))
                    self._cost.inc(max(0, usage.cost or 0))
                    if isinstance(entry, Reply):
                        self._model_seconds.observe(entry.took)
                case Result(call_id) if call := run.state.calls.get(call_id):
                    # A call that never reached the gate may have a name that the model made up.
                    real = call.started or call.wait or step.verdict
                    self._calls.labels(call.call.name if real else "invalid", entry.status).inc()
                    if call.started:
                        self._tool_seconds.observe(entry.took)
        return ()
