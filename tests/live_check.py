"""What the tests of `sayso doctor --live` share: a model that can pass it, and reading what it leaves."""

import base64
import io
import re

from PIL import Image

from tests.standins.model import Answer, images_of, obedient, text_of

_COLOURS = {(0, 0, 0): "black", (0, 0, 1): "blue", (0, 1, 0): "green"}
_COLOURS |= {(1, 0, 0): "red", (1, 1, 1): "white", (1, 1, 0): "yellow"}


def capable(request):
    """Reads the ticket's code from the first call's result, and the stripes from the picture's pixels."""
    last = request["messages"][-1]
    if urls := images_of(last):
        image = Image.open(io.BytesIO(base64.b64decode(urls[0].partition(",")[2])))
        pixels = (image.getpixel((x, image.height // 2)) for x in range(image.width))
        return ", ".join(dict.fromkeys(_COLOURS[tuple(value // 128 for value in pixel)] for pixel in pixels))
    if not any(tool["function"]["name"] == "open_locker" for tool in request.get("tools", ())):
        return obedient(request)
    if last["role"] == "user":
        return Answer(calls=[("take_ticket", {})])
    if code := re.search(r"\d+", text_of(last)):
        return Answer(calls=[("open_locker", {"code": code[0]})])
    return "An umbrella."


def outcomes(report, subject):
    return {result["step"]: result["outcome"] for result in report["results"] if result["subject"] == subject}


def stored(daemon):
    """All that the database holds, but for the ids of events and how far each adapter has read."""
    plain = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    tables = {name for (name,) in daemon.query(plain)} - {"claims", "records"}
    counts = {name: daemon.query(f'SELECT count(*) FROM "{name}"') for name in tables}
    return counts, daemon.query("SELECT kind, key FROM records WHERE kind != 'memo' ORDER BY kind, key")
