"""Reads approval cards, and waits for one to close."""

import re

from tests.standins.server import until


def short_id(card):
    return re.search(r"· (\w{6})", card.text)[1]


async def closed(card, text):
    await until(lambda: text in card.text and not card.buttons, lambda: f"{text!r} in {card.text!r}")
