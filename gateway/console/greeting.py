"""Prints the way into the console when the daemon starts, and says why there may be none."""

import contextlib
import os
import stat

from ...config.load import Config
from ...core.contracts.people import LOCAL_OWNER
from ...core.contracts.store import StoreError
from ..daemon.app import App
from ..http.endpoint import find_daemon
from .signins import SignIns


def why_no_link(config: Config) -> str:
    """Empty if a link would lead to a console."""
    settings = config.settings
    if not settings.http.console:
        return "The console is turned off: `http.console` is false."
    if settings.runtime.temporal:
        return "" if settings.http.public_url else "In a cluster, set `http.public_url` to the gateways' address."
    return "" if find_daemon(config.home) else "The console is served by `sayso run`, which isn't running."


async def greet(app: App, local_url: str) -> None:
    signins = SignIns(app.engine, app.settings.http)
    with contextlib.suppress(OSError, StoreError):  # Neither a closed pipe nor a full disk may stop HTTP.
        mode = os.fstat(1).st_mode
        if stat.S_ISREG(mode) or stat.S_ISSOCK(mode):  # A log file, or systemd's journal.
            line, ops = f"{signins.page(local_url)} (`sayso console` prints a sign-in link)", await signins.lapsed()
        else:
            line, ops = await signins.link(LOCAL_OWNER, local_url)
        if ops:
            await app.engine.commit(ops)
        print(f"Console: {line}", flush=True)
