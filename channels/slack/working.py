"""Shows that the agent is working: a status under a thread, or a reaction on the latest message of a DM."""

import contextlib
import math
import time
import warnings
from dataclasses import dataclass, field

from ..protocol import SendError
from .allowance import Allowance
from .memos import Memos
from .web import Denied, WebApi

STATUS = "is working…"
REACTION = "hourglass_flowing_sand"
_RENEW = 60.0  # Slack drops a status after two minutes.


@dataclass(slots=True)
class _Sign:
    """The sign of one thread or DM."""

    ts: str
    """The message that it hangs on."""
    ways: list[str]
    """Of "status" and "reaction": the one in use, and then the one to try if Slack refuses that."""
    due: float = 0.0


@dataclass(slots=True)
class SlackSigns:
    """The signs that are up. Each is in the memos before it is in Slack, so that none outlasts a crash."""

    web: WebApi
    memos: Memos
    _up: dict[tuple[str, str], _Sign] = field(default_factory=dict)
    # Slack allows 600 calls a minute for statuses, half of which are left for clearing, and 20 to remove a reaction.
    _allowances: dict[str, Allowance] = field(
        default_factory=lambda: {"status": Allowance(280), "reaction": Allowance(18)}
    )

    def __post_init__(self) -> None:
        # Its successor serves only apps that are declared as agents. Once Slack refuses it, the reaction is used.
        warnings.filterwarnings("ignore", "assistant.threads.setStatus is deprecated", UserWarning)

    async def show(self, channel: str, thread: str, latest: str) -> None:
        """`latest` is the message that a sign outside a thread hangs on."""
        # Slack documents the status for threads only. It is reported to show in a DM too, and it needs no scope.
        ways = ["status", "reaction"] if thread else ["reaction", "status"]
        sign = self._up.setdefault((channel, thread), _Sign(thread or latest, ways))
        while sign.ways and time.monotonic() >= sign.due:
            way = sign.ways[0]
            if not self._allowances[way].take():
                if way == "status":
                    return
                await self._give_up(channel, sign)
                continue
            await self.memos.sign_up(way, channel, sign.ts)
            # Set before the call, so that a message which is posted meanwhile makes it due again.
            sign.due = time.monotonic() + _RENEW if way == "status" else math.inf
            try:
                return await self._set(way, channel, sign.ts, on=True)
            except SendError as problem:
                if isinstance(problem, Denied) and problem.code == "already_reacted":
                    return
                sign.due = 0.0
                if not isinstance(problem, Denied):
                    raise
                await self.memos.sign_down(way, channel, sign.ts)
                del sign.ways[0]

    def is_up(self, channel: str, thread: str) -> bool:
        return (channel, thread) in self._up

    def posted(self, channel: str, thread: str) -> None:
        """Slack drops a status when the bot writes in its thread."""
        sign = self._up.get((channel, thread))
        if sign and sign.ways[:1] == ["status"]:
            sign.due = 0.0

    async def clear(self, channel: str, thread: str) -> None:
        if sign := self._up.get((channel, thread)):
            sign.due = 0.0  # If this fails and a new turn begins, nobody knows whether the sign is up.
            if sign.ways:
                await self._take_down(sign.ways[0], channel, sign.ts)
            del self._up[channel, thread]
        await self.clear_leftovers()

    async def clear_leftovers(self) -> None:
        """Take down what an earlier process left. What Slack puts off stays in the memos for the next time."""
        with contextlib.suppress(SendError):
            for way, channel, ts in sorted(self.memos.signs):
                if not any(at == channel and sign.ts == ts for (at, _), sign in self._up.items()):
                    await self._take_down(way, channel, ts)

    async def _give_up(self, channel: str, sign: _Sign) -> None:
        await self._take_down(sign.ways[0], channel, sign.ts)
        del sign.ways[0]

    async def _take_down(self, way: str, channel: str, ts: str) -> None:
        if (way, channel, ts) in self.memos.signs:
            with contextlib.suppress(Denied):  # It is gone, or its message is.
                await self._set(way, channel, ts, on=False)
            await self.memos.sign_down(way, channel, ts)

    async def _set(self, way: str, channel: str, ts: str, *, on: bool) -> None:
        if way == "status":
            status = STATUS if on else ""
            await self.web.call("assistant.threads.setStatus", channel_id=channel, thread_ts=ts, status=status)
        else:
            await self.web.call(f"reactions.{'add' if on else 'remove'}", channel=channel, timestamp=ts, name=REACTION)
