"""What goes wrong in the browser, in words for the model."""

import re

from playwright.async_api import Error

_COLOUR = re.compile(r"\x1b\[\d+m")
_OBSTACLE = re.compile(r"intercepts pointer events|element is not \w+|did not find some options")


class Failure(Exception):
    """A request can't be carried out. The message goes to the model."""


def cause_of(error: Error) -> str:
    """The first line of Playwright's error, and the last obstacle in its log. The rest of that quotes typed text."""
    first, *log = _COLOUR.sub("", error.message).splitlines() or [""]
    obstacles = [found[0] for line in log if (found := _OBSTACLE.search(line))]
    obstacle = obstacles[-1].replace("intercepts pointer events", "another element covers it") if obstacles else ""
    cause = re.sub(r"^\w+\.\w+: (Error: )?", "", first).removesuffix(".")
    return f"{cause} ({obstacle})" if obstacle else cause
