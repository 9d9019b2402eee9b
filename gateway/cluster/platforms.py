"""Tells every process which platforms the gateways have, so that a worker can address an owner's DM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from ...channels.protocol import Channel, Limits
from ..daemon.app import App
from ..outbound.link import PLATFORMS, Link

RENEW = 60.0
"""Seconds between a gateway's renewals of its platforms' records."""
_FORGOTTEN = 3600.0


@dataclass(frozen=True, slots=True)
class _Elsewhere:
    """All that is known of a channel that this process doesn't have. Nothing is ever sent through it."""

    name: str
    limits: Limits


async def announce(app: App, channels: Sequence[Channel]) -> None:
    await app.engine.commit([PLATFORMS.put(channel.name, channel.limits.file_out) for channel in channels])


async def learn(app: App) -> None:
    """A platform is forgotten only once gateways have long run without it, and not because all of them are down."""
    records = await app.store.records(PLATFORMS.kind)
    known = {r.key: PLATFORMS.load(app.store, r) or 0 for r in records if r.at > records[-1].at - _FORGOTTEN}
    for name, link in list(app.links.items()):
        if name not in known and isinstance(cast(object, link.channel), _Elsewhere):
            del app.links[name]
    for name in known.keys() - app.links.keys():
        elsewhere = _Elsewhere(name, Limits(0, lambda _: 0, file_out=known[name]))
        app.links[name] = Link(cast(Channel, elsewhere), standby=True)
