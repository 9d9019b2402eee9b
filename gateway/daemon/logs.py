"""Logging, with secrets masked and each line naming its session."""

import contextlib
import io
import json
import logging
import os
import re
import sys
from datetime import datetime
from logging.handlers import RotatingFileHandler
from pathlib import Path

from ...config.load import Config
from ...core.loop.advance import current_session
from ...core.secrets.masking import Secrets

LOG_FILE = Path("logs", "sayso.log")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029]")


def as_text(time: str, level: str, session: str, message: str) -> str:
    """Further lines are indented, so that no text in a message can pass for an entry."""
    line = " ".join(filter(None, (time, level.upper(), session and f"[{session}]", message)))
    return _CONTROL.sub(" ", line).replace("\n", "\n  ")


class _Masking(logging.Formatter):
    def __init__(self, secrets: Secrets, *, as_json: bool = False, dated: bool = False) -> None:
        super().__init__()
        self._secrets, self._as_json, self._dated = secrets, as_json, dated

    def format(self, record: logging.LogRecord) -> str:
        message, session = self._secrets.text(super().format(record)), current_session.get()
        when = datetime.fromtimestamp(record.created).astimezone()
        time = when.isoformat(timespec="milliseconds") if self._dated or self._as_json else f"{when:%H:%M:%S}"
        if self._as_json:
            return json.dumps({"time": time, "level": record.levelname.lower(), "session": session, "message": message})
        return as_text(time, record.levelname, session, message)


class _Stderr(logging.Handler):
    """Looks the stream up for each line, because the terminal chat replaces it to keep its prompt whole."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # A full disk or a closed pipe must not stop the daemon.
            print(self.format(record), file=sys.stderr, flush=True)


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> io.TextIOWrapper:
        Path(self.baseFilename).parent.mkdir(0o700, exist_ok=True)
        return open(self.baseFilename, "a", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600))

    def handleError(self, record: logging.LogRecord) -> None:
        """The disk is full, or home can't be written. Standard error still has the line."""


def start_logging(secrets: Secrets, level: int = logging.INFO) -> None:
    """For a short-lived command: standard error only."""
    handler = _Stderr()
    handler.setFormatter(_Masking(secrets))
    _install([handler], level)


def start_daemon_logging(config: Config, secrets: Secrets, *, quiet: bool, to_file: bool) -> None:
    """With `quiet`, standard error gets only warnings and errors."""
    settings, as_json = config.settings.logs, config.settings.logs.format == "json"
    handlers: list[logging.Handler] = [_Stderr(logging.WARNING if quiet else logging.NOTSET)]
    handlers[0].setFormatter(_Masking(secrets, as_json=as_json and not quiet))
    if to_file:
        size = max(1, int(settings.max_megabytes * 1_000_000))
        handlers.append(_PrivateFile(config.home / LOG_FILE, maxBytes=size, backupCount=settings.files, delay=True))
        handlers[1].setFormatter(_Masking(secrets, as_json=as_json, dated=True))
    _install(handlers, logging.getLevelNamesMapping()[settings.level.upper()])


def _install(handlers: list[logging.Handler], level: int) -> None:
    # Libraries stay at WARNING: httpx logs each URL at INFO, and Telegram's URLs hold the token.
    logging.basicConfig(level=max(level, logging.WARNING), handlers=handlers, force=True)
    logging.getLogger("sayso").setLevel(level)
