"""The faults of networks and services, and the moments at which a kill can strike."""

import asyncio
import contextlib
import time

from aiohttp import web

from tests.chaos.script import Script

_PLATFORM_FAULTS = {"429": 0.01, "5xx, not done": 0.01, "5xx, but done": 0.01, "answers cut off": 0.01}
_GUSTS = {"outages": 1, "dropped sockets": 4, "repeated events": 10, "reordered events": 10}
_MODEL_FAULTS = {"model 429": 0.02, "model 5xx": 0.02, "model streams cut": 0.03}


class _Cut:
    """In place of an `Answer`'s hold: the server closes the connection before the stream has ended."""

    async def wait(self):
        raise asyncio.CancelledError


class Weather:
    def __init__(self, story, model, rng):
        self._story, self._rng, self._script = story, rng, Script(story)
        self.stormy = False
        self._fuse, self._strike = 0, None
        self._down_until = {}
        model.script = self._complete
        for platform in story.platforms:
            platform.intercept = lambda _method, _arguments, perform, on=platform: self._call(on, perform)

    def after(self, moments, strike):
        """Await `strike()` just before or just after a coming call takes effect, with its answer still unsent."""
        self._fuse, self._strike = moments, strike

    async def _moment(self):
        self._fuse -= 1
        if self._fuse == 0:
            await asyncio.shield(self._strike())

    def _draw(self, faults):
        fault = self.stormy and next((name for name, chance in faults.items() if self._rng.random() < chance), None)
        if fault:
            self._story.faults[fault] += 1
        return fault

    async def _call(self, platform, perform):
        await self._moment()
        if self._down_until.get(platform, 0) > time.monotonic():
            return platform.server_error()
        fault = self._draw(_PLATFORM_FAULTS)
        if fault == "429":
            return platform.too_many(1)
        if fault == "5xx, not done":
            return platform.server_error()
        response = await perform()
        await self._moment()
        if fault and not platform.has_history:
            self._story.cuts.append([time.monotonic()] * 2)
        if fault == "answers cut off":
            raise asyncio.CancelledError  # The server closes the connection.
        return platform.server_error() if fault else response

    async def _complete(self, body):
        await self._moment()
        answer, fault = self._script(body), self._draw(_MODEL_FAULTS)
        if fault == "model streams cut":
            answer.hold = _Cut()
        elif fault:
            status = 429 if fault == "model 429" else 503
            return web.json_response({"error": {"message": "Try again later."}}, status=status)
        return answer

    async def gust(self):
        """One fault of a platform as a whole."""
        platform = self._rng.choice(self._story.platforms)
        (fault,) = self._rng.choices(list(_GUSTS), _GUSTS.values())
        if fault == "outages":
            self._down_until[platform] = time.monotonic() + self._rng.uniform(1, 10)
        elif fault == "dropped sockets":
            with contextlib.nullcontext() if platform.has_history else self._story.cutting():
                await platform.drop_connections()
        elif fault == "repeated events":
            await platform.repeat_events(self._rng.randint(1, 5))
        elif not platform.delay_next_event(self._rng.uniform(0.05, 1.0)):
            return
        self._story.faults[fault] += 1
