"""Runs an adapter as another program would, with a `Host` that only keeps what it is given."""

import asyncio
import contextlib
import tempfile
from pathlib import Path

from sayso import Address
from sayso.channels.platforms import PLATFORMS
from sayso.config.load import Config
from sayso.config.settings import Settings
from sayso.gateway.testing.daemon import merged
from tests.standins.server import until


class KeepingHost:
    """Its messages and memos outlast each run of the adapter, as the store's do."""

    def __init__(self, platform):
        self.platform, self.messages, self.memos, self.is_alive = platform, {}, {}, False
        self._home = tempfile.TemporaryDirectory()

    @contextlib.asynccontextmanager
    async def running(self, **tables):
        """A new adapter, connected."""
        channel, self.is_alive = self._adapter(tables), False
        task = asyncio.create_task(channel.run(self))
        try:
            await until(lambda: self.is_alive and self.platform.listening, "the adapter to connect")
            yield channel
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task
            await channel.close()

    def _adapter(self, tables):
        settings = Settings.model_validate(merged(self.platform.config, tables))
        config = Config(Path(self._home.name), settings, self.platform.env, frozenset())
        return PLATFORMS[self.platform.name].adapter(config)

    def address_of(self, place):
        return Address(self.platform.name, place.chat, place.thread, private=place == self.platform.dm())

    async def received(self, containing):
        def found():
            return next((message for message in self.messages.values() if containing in message.text), None)

        return await until(found, lambda: f"{containing!r} in {[m.text for m in self.messages.values()]}")

    async def receive(self, message):
        self.messages.setdefault(message.key, message)

    async def recall(self):
        return dict(self.memos)

    async def remember(self, key, value):
        self.memos.pop(key, None)
        self.memos |= {} if value is None else {key: value}

    async def people(self):
        return []

    def alive(self):
        self.is_alive = True

    def commands(self):
        return []
