"""`nanobot gateway`, pointed at the local Bot API server, for which it has no setting."""

import importlib
import sys
from typing import NoReturn

from telegram.ext import Application, ApplicationBuilder


def _offline(name: str) -> NoReturn:
    raise OSError(f"{name} is not downloaded")


def main(url: str) -> None:
    setattr(Application, "builder", lambda: ApplicationBuilder().base_url(f"{url}/bot"))  # noqa: B010
    # It would try to fetch a vocabulary several times a turn. Failing at once leaves it its cheaper estimate.
    setattr(importlib.import_module("tiktoken"), "get_encoding", _offline)  # noqa: B010
    sys.argv = ["nanobot", "gateway", "--foreground"]
    importlib.import_module("nanobot.cli.entry").main()


if __name__ == "__main__":
    main(sys.argv[1])
