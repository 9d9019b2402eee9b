"""Serves HTTP on the configured port, and tells local commands where to find it."""

import logging
import os
import socket

from ...config.http import host_and_port
from ..console.greeting import greet
from ..daemon.app import App
from .endpoint import ENDPOINT_FILE, LocalEndpoint, announce, keep_token, known_token, new_token
from .server import serve

log = logging.getLogger(__name__)

_BACKLOG = 1024
_FROM_HERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


async def listen(app: App) -> None:
    """Serve until cancelled."""
    with _bind(app.settings.http.listen) as listener:
        host, port = listener.getsockname()[:2]
        host = _FROM_HERE.get(host, host)
        endpoint = LocalEndpoint(f"http://{f'[{host}]' if ':' in host else host}:{port}", new_token(), os.getpid())
        known = known_token(app.config)
        token = known or new_token()
        app.engine.secrets.add("SAYSO_HTTP_TOKEN", token)
        app.engine.secrets.add("SAYSO_LOCAL_TOKEN", endpoint.token)
        try:
            if not known:
                keep_token(app.home, token)
            announce(app.home, endpoint)
        except OSError as error:
            log.error("Can't write in %s (%s), so local commands won't find this daemon.", app.home, error.strerror)
        log.info("HTTP is on %s", endpoint.url)
        try:
            if app.settings.http.console:
                await greet(app, endpoint.url)
            await serve(app, listener, (token, endpoint.token), _BACKLOG)
        finally:
            (app.home / ENDPOINT_FILE).unlink(missing_ok=True)


def _bind(address: str) -> socket.socket:
    host, port = host_and_port(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        log.error("Can't listen on %s (%s), so HTTP takes a spare local port; set http.listen.", address, cause)
        return socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
