"""Finds the one process that may hold the platforms' connections, and has the live check run there.

A second connection would take some of a bot's messages away from the daemon. So a daemon that is running does the check
itself. Otherwise this process takes the home's lock, which keeps a daemon from starting, and connects.
"""

import asyncio
import time
from dataclasses import replace

import aiohttp

from ....channels.platforms import PLATFORMS
from ....config.load import Config
from ....core.store.codec import Codec
from ...daemon.lock import HomeBusy
from ...daemon.single_machine import SingleMachine
from ...daemon.start import Startup, start
from ...daemon.wiring import known_secrets, platforms
from ...http.endpoint import find_daemon, known_token
from .check import run_check
from .results import PATH, CantCheck, Report, Request, Tell, Update

_FOR_THE_HOME = 30.0
"""Seconds to wait for a daemon that is starting or stopping, or for another command that has the home."""
_CONNECTING = 15.0


class _NoTurns(SingleMachine):
    """Takes in and delivers as the daemon does, but runs no turn, which the end of the check would cut off.

    So what people write is stored before it is acknowledged, and is answered at the next start.
    """

    async def run_turns(self, startup: Startup) -> None:
        return None


async def live_check(
    config: Config, owners: tuple[str, ...], wait: int, gateway: str | None, tell: Tell, stop: asyncio.Event
) -> Report:
    """`gateway` is the URL of a daemon that can't be found by its home, as in a cluster. Raises `CantCheck`."""
    built_in = [name for name, platform in PLATFORMS.items() if platform.is_set(config)]
    request = Request((*built_in, *config.settings.channels), owners, wait)
    if gateway:
        return await _in_the_daemon(gateway, known_token(config), request, tell, stop)
    if config.settings.runtime.temporal:
        raise CantCheck("In a cluster, name the gateway that has the platforms, as in --gateway http://127.0.0.1:8642.")
    deadline, has_told = time.monotonic() + _FOR_THE_HOME, False
    while not (daemon := find_daemon(config.home)):
        try:
            return await _here(config, request, tell, stop)
        except HomeBusy as busy:
            if stop.is_set() or time.monotonic() > deadline:
                raise CantCheck(f"{busy} It takes no requests, so run this again once it has ended.") from None
            if not has_told:
                has_told = True
                tell(f"{busy} Waiting for it.")
            await asyncio.sleep(0.2)
    return await _in_the_daemon(daemon.url, daemon.token, request, tell, stop)


async def _here(config: Config, request: Request, tell: Tell, stop: asyncio.Event) -> Report:
    if config.settings.store.in_memory:
        raise CantCheck(
            "The store is in memory, so messages that came meanwhile would be lost. Start `sayso run` first."
        )
    async with start(config, known_secrets(config), platforms(config), _NoTurns(config, daemon=False)) as app:
        tell("Sayso is not running. What people write during the check is kept, and answered at its next start.")
        return _with_daemon("not running", await run_check(app, request, tell, stop))


async def _in_the_daemon(url: str, token: str, request: Request, tell: Tell, stop: asyncio.Event) -> Report:
    headers, query = {"Authorization": f"Bearer {token}"}, {"request": Codec[Request](Request).dump(request)}
    try:
        async with (  # No proxy may see the token.
            aiohttp.ClientSession(trust_env=False, timeout=aiohttp.ClientTimeout(total=_CONNECTING)) as http,
            http.ws_connect(url.rstrip("/") + PATH, params=query, headers=headers, heartbeat=30) as socket,
        ):
            tell("Sayso is running, so the check goes through its own connections.")
            return _with_daemon("running", await _follow(socket, tell, stop))
    except aiohttp.WSServerHandshakeError as refusal:
        fix = {401: "It takes another token than this home's.", 404: "If it is an earlier release, restart it."}
        raise CantCheck(f"The daemon answered {refusal.status}. {fix.get(refusal.status, '')}".strip()) from None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise CantCheck(f"The daemon can't be reached: {str(error) or 'it gave no answer'}") from None


async def _follow(socket: aiohttp.ClientWebSocketResponse, tell: Tell, stop: asyncio.Event) -> Report:
    async def pass_on_stop() -> None:
        await stop.wait()
        await socket.send_str("stop")

    stopping = asyncio.create_task(pass_on_stop())
    try:
        async for message in socket:
            if message.type is not aiohttp.WSMsgType.TEXT:
                break
            update = Codec[Update](Update).load(message.data)
            if update.report:
                return update.report
            if update.error:
                raise CantCheck(update.error)
            tell(update.progress)
    finally:
        stopping.cancel()
        await asyncio.gather(stopping, return_exceptions=True)
    raise CantCheck("The daemon stopped during the check. At its next start, it removes what the check had sent.")


def _with_daemon(state: str, report: Report) -> Report:
    return replace(report, facts=report.facts | {"daemon": state})
