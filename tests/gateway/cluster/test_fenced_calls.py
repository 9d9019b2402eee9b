"""A gateway that is no longer the active one makes no call to a platform."""

import inspect

import pytest

from sayso.channels.protocol import Absent, Channel, Indicator, Uploader
from sayso.gateway.cluster.fence import Severable


@pytest.mark.parametrize("protocol", [Channel, Uploader, Indicator])
async def test_every_call_to_a_platform_is_severed(protocol):
    async def reaches_the_platform(*arguments):
        return None

    calls = {name for name, _ in inspect.getmembers(protocol, inspect.iscoroutinefunction)} - {"run", "close"}
    channel = Severable(type("Adapter", (), dict.fromkeys(calls, reaches_the_platform))())
    channel.sever()
    assert calls
    for name in calls:
        with pytest.raises(Absent):
            await getattr(channel, name)()
