"""The files in home that hold the bearer token and tell local commands where the daemon listens."""

import json
import os
import secrets
from dataclasses import asdict, dataclass
from pathlib import Path

from ...config.load import Config

TOKEN_FILE = "http-token"
ENDPOINT_FILE = "daemon.json"


@dataclass(frozen=True, slots=True)
class LocalEndpoint:
    """How a local command reaches the running daemon."""

    url: str
    token: str
    """Good for this run of the daemon only, so a stale file gives nothing away."""
    pid: int

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.token}"}


def find_daemon(home: Path) -> LocalEndpoint | None:
    """Where this home's daemon listens. None if it isn't running, or isn't listening yet."""
    try:
        endpoint = LocalEndpoint(**json.loads((home / ENDPOINT_FILE).read_bytes()))
        if (home / "sayso.lock").read_text() != str(endpoint.pid):
            return None
        os.kill(endpoint.pid, 0)  # Signal 0 only asks whether the process exists.
    except (OSError, ValueError, TypeError):
        return None
    return endpoint


def announce(home: Path, endpoint: LocalEndpoint) -> None:
    _write_private(home / ENDPOINT_FILE, json.dumps(asdict(endpoint)))


def known_token(config: Config) -> str:
    """The bearer token, or "" if none has been generated yet."""
    if token := config.env.get("SAYSO_HTTP_TOKEN"):
        return token
    try:
        return (config.home / TOKEN_FILE).read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""


def new_token() -> str:
    return f"sayso_{secrets.token_urlsafe(32)}"


def keep_token(home: Path, token: str) -> None:
    _write_private(home / TOKEN_FILE, f"{token}\n")


def _write_private(path: Path, text: str) -> None:
    partial = path.with_name(f"{path.name}.new")
    partial.touch(0o600)
    partial.write_text(text)
    partial.replace(path)
