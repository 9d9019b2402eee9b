"""Keeps the HTTP token secret everywhere."""

from ..daemon.app import App
from ..http.endpoint import known_token


def install(app: App) -> None:
    app.engine.secrets.add("SAYSO_HTTP_TOKEN", known_token(app.config))
